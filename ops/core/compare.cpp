#include "ops/core/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "harness/base/poison.hpp"
#include "harness/base/random.hpp"
#include "ops/core/in_parallel.hpp"

namespace recrash {
namespace {

// By their bits, since converting gigabytes would be slow.
template <class Word>
bool has_full_exponent(const Array& array, Word exponent) {
  const auto* const words = reinterpret_cast<const Word*>(array.data());
  return std::any_of(words, words + array.count(), [=](Word word) { return (word & exponent) == exponent; });
}

bool holds_non_finite(const Array& array) {
  if (array.dtype() == DType::float16) return has_full_exponent<std::uint16_t>(array, 0x7C00);
  if (array.dtype() == DType::bfloat16) return has_full_exponent<std::uint16_t>(array, 0x7F80);
  if (array.dtype() == DType::float32) return has_full_exponent<std::uint32_t>(array, 0x7F800000);
  return array.dtype() == DType::float64 && has_full_exponent<std::uint64_t>(array, 0x7FF0000000000000);
}

// The first, the last, and one from each stretch between. The draw is seeded, so that a verdict can be replayed.
std::vector<int64_t> sample_of(int64_t parts, int64_t wanted) {
  std::vector<int64_t> sample(std::min(parts, std::max<int64_t>(wanted, 2)));
  const int64_t count = std::ssize(sample);
  Random random(parts);
  for (int64_t i = 1; i < count; ++i) {
    const int64_t first = i * parts / count;
    sample[i] = i + 1 == count ? parts - 1 : first + random.below((i + 1) * parts / count - first);
  }
  return sample;
}

void require_admitted(const std::string& name, const Array& output, int64_t index, const reference::Value& wanted,
                      const std::string& source) {
  const double found = output[index];
  if (wanted.admits(found, output.dtype()) && !(std::isnan(found) && is_unwritten(output, index))) return;
  const std::string other = wanted.other_side ? fmt::format(" or {:.7g}", *wanted.other_side) : "";
  const std::string tolerance =
      std::isfinite(wanted.value) ? fmt::format(" (tolerance {:.2g})", wanted.tolerance) : std::string();
  fail_at(name, output, index, fmt::format("{} has {:.7g}{}{}", source, wanted.value, other, tolerance));
}

// A known result was rounded when it was stored, and a NaN or an infinity in it is meant.
reference::Value known_value(const Array& wanted, int64_t index, double tolerance) {
  const double value = wanted[index];
  return {value, std::isfinite(value) ? tolerance + info(wanted.dtype()).roundoff * std::abs(value) : 0};
}

}  // namespace

bool is_unwritten(const Array& array, int64_t index) {
  const int64_t bytes = info(array.dtype()).bytes;
  const std::byte* const element = array.data() + index * bytes;
  const bool poisoned = is_poison(element, bytes) || is_poison(element, bytes, kMarginPoison);
  if (array.dtype() == DType::boolean) return *element > std::byte{1} && poisoned;
  return (is_floating(array.dtype()) || bytes > 2) && poisoned;
}

void fail_at(const std::string& name, const Array& output, int64_t index, const std::string& wanted) {
  const std::string element = name + to_text(unravel(index, output.shape()));
  if (is_unwritten(output, index))
    throw Mismatch(fmt::format("{} was never written, or came from memory that never was; {}", element, wanted));
  const std::string value =
      is_floating(output.dtype()) ? fmt::format("{:.7g}", output[index]) : std::to_string(output.integer(index));
  throw Mismatch(fmt::format("{} is {}, but {}", element, value, wanted));
}

void require_shape(const std::string& name, const Array& output, const Shape& wanted, const std::string& source) {
  if (output.shape() == wanted) return;
  throw Mismatch(
      fmt::format("{} has the shape {}, but {} has {}", name, to_text(output.shape()), source, to_text(wanted)));
}

void require_dtype(const std::string& name, const Array& output, const std::vector<DType>& allowed,
                   const std::string& source) {
  if (std::ranges::count(allowed, output.dtype()) > 0) return;
  throw Mismatch(fmt::format("{} has the dtype {}, but {} has {}", name, info(output.dtype()).name, source,
                             info(allowed.front()).name));
}

int64_t compare_with_reference(const std::string& name, const Array& output, const reference::Result& reference,
                               int64_t largest_whole) {
  const std::string source = "the reference";
  require_shape(name, output, reference.shape, source);
  const bool whole = output.count() <= largest_whole || holds_non_finite(output);
  const std::vector<int64_t> parts =
      sample_of(reference.parts, whole ? reference.parts : largest_whole / 4 * reference.parts / output.count());
  std::atomic<int64_t> compared = 0;
  in_parallel(std::ssize(parts), [&](int64_t i) {
    int64_t count = 0;
    reference.work_out(parts[i], [&](int64_t index, const reference::Value& wanted) {
      require_admitted(name, output, index, wanted, source);
      ++count;
    });
    compared += count;
  });
  return compared;
}

void compare_with_known(const std::string& name, const Array& output, const Known& known,
                        const reference::Result& reference) {
  if (known.tolerance || !is_floating(output.dtype())) {
    compare_within(name, output, known.values, known.source, [&](int64_t) { return known.tolerance.value_or(0); });
    return;
  }
  require_shape(name, output, known.values.shape(), known.source);
  in_parallel(reference.parts, [&](int64_t part) {
    reference.work_out(part, [&](int64_t index, const reference::Value& exact) {
      if (exact.other_side && exact.admits(known.values[index], output.dtype())) return;
      require_admitted(name, output, index, known_value(known.values, index, 2 * exact.tolerance), known.source);
    });
  });
}

void compare_within(const std::string& name, const Array& output, const Array& wanted, const std::string& source,
                    const std::function<double(int64_t)>& tolerance) {
  require_shape(name, output, wanted.shape(), source);
  const bool whole = !is_floating(output.dtype()) && !is_floating(wanted.dtype());
  for (int64_t index = 0; index < output.count(); ++index) {
    if (whole && output.integer(index) != wanted.integer(index))
      fail_at(name, output, index, fmt::format("{} has {}", source, wanted.integer(index)));
    if (!whole && output[index] != wanted[index])
      require_admitted(name, output, index, known_value(wanted, index, tolerance(index)), source);
  }
}

void compare_exactly(const std::string& name, const Array& output, const Array& wanted) {
  compare_within(name, output, wanted, "the reference", [](int64_t) { return 0; });
}

}  // namespace recrash
