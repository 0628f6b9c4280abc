// A user's own op is held to the fixture's known results, and otherwise to what any result must satisfy.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "harness/base/poison.hpp"
#include "harness/base/text.hpp"
#include "harness/events/protocol.hpp"
#include "harness/fixture/users_call.hpp"
#include "harness/worker/judge/judge.hpp"
#include "harness/worker/judge/known_tolerance.hpp"
#include "ops/core/compare.hpp"

namespace recrash {
namespace {

template <class Predicate>
int64_t count_in(const Array& array, Predicate predicate) {
  int64_t count = 0;
  for (int64_t index = 0; index < array.count(); ++index) count += predicate(index) ? 1 : 0;
  return count;
}

int64_t nans_in(const Array& array) {
  return count_in(array, [&](int64_t index) { return std::isnan(array[index]); });
}

bool looks_poisoned(const Array& array, int64_t index, std::uint16_t pattern) {
  const int64_t bytes = info(array.dtype()).bytes;
  const std::byte* const element = array.data() + index * bytes;
  return is_poison(element, bytes, pattern) || (pattern == kPoison && is_poison(element, bytes, kMarginPoison));
}

class UsersJudge {
 public:
  UsersJudge(const Fixture& fixture, const Arrays& inputs, const Returned& returned, const SecondRun& again)
      : fixture_(fixture), call_(read_users_call(fixture)), inputs_(inputs), returned_(returned), again_(again) {}

  std::string check() {
    for (const auto& [name, stored] : fixture_.expected) check_known(name, stored);
    std::size_t others = 0;
    for (const auto& [name, result] : returned_.results) {
      if (known_.contains(&result)) continue;
      check_unknown(name, result, &Returned::results);
      ++others;
    }
    for (const auto& [name, input] : returned_.changed_inputs) {
      const bool is_scratch = std::ranges::count(call_.scratch, name) > 0;
      if (known_.contains(&input) || is_scratch || returned_.returned_inputs.contains(name)) continue;
      if (!fixture_.expected.empty()) {
        throw Mismatch(fmt::format(
            "the op changed its input {0}. If it is meant to, put what {0} becomes in /expected/{0}, or list it under "
            "`scratch` in the attribute 'call'",
            name));
      }
      check_unknown(name, input, &Returned::changed_inputs);
      ++others;
    }
    return summary(others);
  }

 private:
  [[nodiscard]] std::string summary(std::size_t others) const {
    const std::string unknown =
        fmt::format("with no reference, {} had only to be written and free of new NaN", counted(others, "result"));
    if (!fixture_.expected.empty()) {
      return fmt::format("matches /expected: {}{}", fmt::join(names_in(fixture_.expected), ", "),
                         others > 0 ? "; " + unknown : "");
    }
    if (others > 0) return "ran to its end; " + unknown;
    if (std::ranges::any_of(inputs_, [](const auto& input) { return input.second.count() == 0; }))
      return "ran to its end on empty input, and returned no tensor";
    throw Mismatch(fmt::format(
        "{}, so nothing shows that it worked. If that is right, put an input under /expected as it should stay",
        kNoEffect));
  }

  // A known result that has an input's name is what that input must become.
  [[nodiscard]] const Array& found_for(const std::string& name) const {
    const std::string other_name = name == "output" ? "output0" : name;
    for (const Arrays* const arrays : {&returned_.results, &returned_.changed_inputs, &inputs_}) {
      if (arrays->contains(name)) return arrays->at(name);
      if (arrays == &returned_.results && arrays->contains(other_name)) return arrays->at(other_name);
    }
    throw Mismatch(fmt::format("the implementation returned no {}: it gave ({}), of ({})", name,
                               fmt::join(names_in(returned_.results), ", "),
                               fmt::join(names_in(fixture_.expected), ", ")));
  }

  // A result that has an input's dtype keeps that input's precision, however coarse the others are.
  [[nodiscard]] DType precision_of(const Array& found) const {
    DType precision = is_floating(found.dtype()) ? found.dtype() : DType::float64;
    const auto coarsen = [&](DType dtype) {
      if (info(dtype).roundoff > info(precision).roundoff) precision = dtype;
    };
    if (std::ranges::none_of(inputs_, [&](const auto& input) { return input.second.dtype() == precision; })) {
      for (const auto& [name, input] : inputs_) coarsen(input.dtype());
    }
    if (const std::optional<DType> autocast = dtype_named(call_.autocast.value_or(""))) coarsen(*autocast);
    return precision;
  }

  void check_known(const std::string& name, const StoredTensor& stored) {
    const Array& found = found_for(name);
    const Array wanted = fixture_.read(stored);
    known_.insert(&found);
    // h5py saves Python's numbers in 64 bits, and a reference is often computed in them.
    std::vector<DType> allowed{wanted.dtype()};
    for (const auto& [input_name, input] : inputs_) {
      if (info(wanted.dtype()).bytes == 8 && is_floating(input.dtype()) == is_floating(wanted.dtype()))
        allowed.push_back(input.dtype());
    }
    require_dtype(name, found, allowed, stored.location);
    std::optional<KnownTolerance> by_element;
    bool is_near_miss = false;
    try {
      compare_within(name, found, wanted, stored.location, [&](int64_t index) {
        if (stored.tolerance) return *stored.tolerance;
        const double tolerance = (by_element ? *by_element : by_element.emplace(wanted, precision_of(found)))(index);
        is_near_miss = std::abs(found[index] - wanted[index]) < 1000 * tolerance;
        return tolerance;
      });
    } catch (const Mismatch& error) {
      if (!is_near_miss) throw;
      throw Mismatch(fmt::format("{}. If the op may round that much, give {} the attribute 'tolerance'", error.what(),
                                 stored.location));
    }
  }

  void check_unknown(const std::string& name, const Array& found, Arrays Returned::* kind) {
    for (int64_t index = 0; index < found.count(); ++index) {
      if (is_unwritten(found, index)) fail_at(name, found, index, "there is no reference");
    }
    if (is_floating(found.dtype())) return require_no_new_nan(name, found);
    if (count_in(found, [&](int64_t index) { return looks_poisoned(found, index, kPoison); }) == 0) return;
    if (!second_) second_ = again_().value_or(Returned{});
    const auto other = ((*second_).*kind).find(name);
    if (other == ((*second_).*kind).end() || other->second.bytes() != found.bytes()) return;
    require_same_under_other_poison(name, found, other->second);
  }

  // An infinity can turn into one NaN, and a NaN can spread. A result that is nothing else needs as many NaNs given.
  void require_no_new_nan(const std::string& name, const Array& found) const {
    const int64_t nans = nans_in(found);
    // A NaN that is given as a number, as in x[mask] = nan, may go anywhere.
    if (nans == 0 || dump(call_.values).find(R"({"float":"nan"})") != std::string::npos) return;
    int64_t given_nans = 0;
    int64_t given = 0;
    for (const auto& [input_name, input] : inputs_) {
      given_nans += nans_in(input);
      given += count_in(input, [&](int64_t index) { return !std::isfinite(input[index]); });
    }
    if (nans < found.count() ? nans <= given || given_nans > 0 : nans <= given_nans) return;
    int64_t first = 0;
    while (!std::isnan(found[first])) ++first;
    fail_at(name, found, first,
            given == 0 ? "every input is finite"
                       : fmt::format("{} of its values are NaN, where the inputs have {} NaN and {} infinite", nans,
                                     given_nans, given - given_nans));
  }

  // A result that is random differs in many other ways, and now and then goes from one poison to the other by chance.
  static void require_same_under_other_poison(const std::string& name, const Array& found, const Array& other) {
    const auto follows_poison = [&](int64_t index) {
      return looks_poisoned(found, index, kPoison) && looks_poisoned(other, index, kOtherPoison);
    };
    const int64_t differing = count_in(found, [&](int64_t index) { return found[index] != other[index]; });
    if (100 * count_in(found, follows_poison) <= differing) return;
    int64_t first = 0;
    while (!follows_poison(first)) ++first;
    throw Mismatch(fmt::format("{}{} was never written: in two runs it held whatever its memory had been filled with",
                               name, to_text(unravel(first, found.shape()))));
  }

  const Fixture& fixture_;
  UsersCall call_;
  const Arrays& inputs_;
  const Returned& returned_;
  const SecondRun& again_;
  std::set<const Array*> known_;
  std::optional<Returned> second_;
};

}  // namespace

Verdict judge_users_op(const Fixture& fixture, const Arrays& inputs, const Returned& returned,
                       const SecondRun& again) try {
  return {Outcome::ok, UsersJudge(fixture, inputs, returned, again).check()};
} catch (const Mismatch& error) {
  return {Outcome::mismatch, error.what()};
}

}  // namespace recrash
