#include "harness/judge/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "harness/support/poison.hpp"
#include "harness/support/random.hpp"

namespace recrash {
namespace {

constexpr int64_t kTermBudget = 20'000'000;  // about a second of reference
constexpr int64_t kSmallestSample = 256;

bool holds_poison(const Array& array, int64_t index) {
  const int64_t bytes = info(array.dtype()).bytes;
  return is_poison(array.data() + index * bytes, bytes);
}

[[noreturn]] void fail(const std::string& name, const Array& output, int64_t index, const std::string& wanted) {
  const std::string element = name + to_text(unravel(index, output.shape()));
  if (holds_poison(output, index)) {
    throw Mismatch(fmt::format("{} was never written, or came from memory that never was; {}", element, wanted));
  }
  const std::string value =
      is_floating(output.dtype()) ? fmt::format("{:.7g}", output[index]) : std::to_string(output.integer(index));
  throw Mismatch(fmt::format("{} is {}, but {}", element, value, wanted));
}

// Which of NaN and infinity comes of non-finite input depends on the order of the sums, so either will do.
bool agrees(double found, reference::Value wanted, DType dtype) {
  if (!std::isfinite(wanted.value)) return !std::isfinite(found);
  if (std::isinf(found)) return std::copysign(1.0, found) * wanted.value + wanted.tolerance > info(dtype).largest;
  return std::abs(found - wanted.value) <= wanted.tolerance;
}

// Calls visit(index) for each NaN and infinity. By their bits, since converting gigabytes would be slow.
template <class Word, class Visit>
void scan_exponents(const Array& array, Word exponent, Visit visit) {
  const auto* const words = reinterpret_cast<const Word*>(array.data());
  for (int64_t index = 0, count = array.count(); index < count; ++index) {
    if ((words[index] & exponent) == exponent) visit(index);
  }
}

template <class Visit>
void for_each_non_finite(const Array& array, Visit visit) {
  if (array.dtype() == DType::float16) scan_exponents<std::uint16_t>(array, 0x7C00, visit);
  if (array.dtype() == DType::bfloat16) scan_exponents<std::uint16_t>(array, 0x7F80, visit);
  if (array.dtype() == DType::float32) scan_exponents<std::uint32_t>(array, 0x7F800000, visit);
  if (array.dtype() == DType::float64) scan_exponents<std::uint64_t>(array, 0x7FF0000000000000, visit);
}

}  // namespace

std::vector<int64_t> sample_of(const Shape& shape, int64_t wanted) {
  const int64_t count = element_count(shape);
  std::vector<int64_t> indices(count <= wanted ? count : 1);
  std::iota(indices.begin(), indices.end(), 0);
  if (count <= wanted) return indices;
  int64_t stride = count;
  for (const int64_t size : shape) {
    stride /= size;
    for (std::size_t i = 0, corners = indices.size(); i < corners; ++i)
      indices.push_back(indices[i] + (size - 1) * stride);
  }
  Random random(count);
  for (int64_t i = 0; i < wanted; ++i) indices.push_back(random.below(count));
  std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
  return indices;
}

void require_written(const std::string& name, const Array& output, bool finite_inputs) {
  const auto check = [&](int64_t index) {
    if (holds_poison(output, index)) fail(name, output, index, "there is no reference");
    if (finite_inputs && std::isnan(output[index])) fail(name, output, index, "every input is finite");
  };
  for_each_non_finite(output, check);
  const bool is_index = output.dtype() == DType::int32 || output.dtype() == DType::int64;
  for (int64_t index = 0; is_index && index < output.count(); ++index) check(index);
}

bool is_finite_throughout(const Array& array) {
  bool finite = true;
  for_each_non_finite(array, [&](int64_t /*index*/) { finite = false; });
  return finite;
}

void require_shape(const std::string& name, const Array& output, const Shape& wanted, const std::string& source) {
  if (output.shape() == wanted) return;
  throw Mismatch(
      fmt::format("{} has the shape {}, but {} has {}", name, to_text(output.shape()), source, to_text(wanted)));
}

Comparison compare_with_reference(const std::string& name, const Array& output, const reference::Result& reference) {
  require_shape(name, output, reference.shape, "the reference");
  Comparison comparison;
  const auto compare = [&](int64_t index) {
    const reference::Value wanted = reference.at(unravel(index, output.shape()));
    if (holds_poison(output, index) || !agrees(output[index], wanted, output.dtype())) {
      fail(name, output, index,
           fmt::format("the reference has {:.7g} (tolerance {:.2g})", wanted.value, wanted.tolerance));
    }
    if (std::isfinite(wanted.tolerance))
      comparison.widest_tolerance = std::max(comparison.widest_tolerance, wanted.tolerance);
  };
  constexpr int64_t kTermsOfOverhead = 16;
  const int64_t affordable = std::max(kSmallestSample, kTermBudget / (reference.terms_each + kTermsOfOverhead));
  // Past this many that the reference shares, only poison is looked for.
  int64_t non_finite = 0;
  for_each_non_finite(output, [&](int64_t index) {
    if (non_finite++ < affordable || holds_poison(output, index)) compare(index);
  });
  for (const int64_t index : sample_of(output.shape(), affordable)) {
    compare(index);
    ++comparison.compared;
  }
  return comparison;
}

void compare_within(const std::string& name, const Array& output, const Array& wanted, double tolerance,
                    const std::string& source) {
  require_shape(name, output, wanted.shape(), source);
  const bool whole = !is_floating(output.dtype()) && !is_floating(wanted.dtype());
  for (int64_t index = 0; index < output.count(); ++index) {
    if (whole) {
      if (output.integer(index) != wanted.integer(index))
        fail(name, output, index, fmt::format("{} has {}", source, wanted.integer(index)));
      continue;
    }
    const reference::Value value{wanted[index], tolerance + info(wanted.dtype()).roundoff * std::abs(wanted[index])};
    if (!agrees(output[index], value, output.dtype())) {
      fail(name, output, index, fmt::format("{} has {:.7g} (tolerance {:.2g})", source, value.value, value.tolerance));
    }
  }
}

}  // namespace recrash
