#include "harness/commands/shrink/nearest.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "harness/fixture/users_call.hpp"

namespace recrash {
namespace {

constexpr int64_t kMostNudged = 16;  // whole numbers in one tensor
constexpr int64_t kMostShifted = 4096;
constexpr int64_t kColumnsShifted = 3;

Array copy_of(const Array& array) {
  Array copy(array.dtype(), array.shape());
  std::memcpy(copy.data(), array.data(), array.bytes());
  return copy;
}

class Neighbourhood {
 public:
  Neighbourhood(Cutter& cutter, const Search& search, const Passes& passes)
      : cutter_(cutter), search_(search), passes_(passes), failing_(cutter.apply(search.best())) {}

  std::optional<Neighbour> nearest() {
    if (with_fewer(false) || as_dense() || with_other_integer() || with_other_param() || with_shift() ||
        with_witness() || with_fewer(true))
      return found_;
    return std::nullopt;
  }

 private:
  bool offer(const std::string& change, const FixtureContents& contents) {
    if (!passes_(contents)) return false;
    found_ = {change, contents};
    return true;
  }

  bool offer_input(const std::string& change, const std::string& name, const Array& values) {
    FixtureContents contents = failing_;
    contents.inputs.insert_or_assign(name, values);
    return offer(change, contents);
  }

  bool with_fewer(bool to_none) {
    for (std::size_t axis = 0; axis < cutter_.plan().axes.size(); ++axis) {
      Cut cut = search_.best();
      Places& kept = cut.kept[axis];
      if ((kept.size() == 1) != to_none) continue;
      kept.pop_back();
      const std::string& name = cutter_.plan().axes[axis].name;
      if (offer(fmt::format("with {} at {}, not {}", name, kept.size(), kept.size() + 1), cutter_.apply(cut)))
        return true;
    }
    return false;
  }

  bool as_dense() {
    FixtureContents contents = failing_;
    contents.layouts.clear();
    return !search_.best().dense && offer("with every tensor contiguous", contents);
  }

  bool with_other_integer() {
    return std::ranges::any_of(failing_.inputs, [&](const auto& input) {
      const std::optional<Repair> repair = find_repair(failing_, input.first, passes_);
      if (repair) found_ = repaired(failing_, *repair);
      return repair.has_value();
    });
  }

  bool with_other_param() {
    const Json params = parse_params(failing_.params);
    for (const auto& [name, value] : params.items()) {
      if (!value.is_number_integer() || std::abs(value.get<double>()) > 0x1p53) continue;
      for (const int change : {-1, 1}) {
        Json changed = params;
        changed[name] = value.get<int64_t>() + change;
        FixtureContents contents = failing_;
        contents.params = dump(changed);
        if (offer(fmt::format("with {} = {}, not {}", name, dump(changed[name]), dump(value)), contents)) return true;
      }
    }
    return false;
  }

  // A whole column moves at once, so that a box stays a box.
  bool shift_passes(const std::string& name, const Array& values, int64_t column, double by) {
    Array shifted = copy_of(values);
    for (int64_t index = column; index < values.count(); index += values.shape().back())
      shifted.set(index, values[index] + by);
    if (std::memcmp(shifted.data(), values.data(), values.bytes()) == 0) return false;
    return offer_input(fmt::format("with {:g} added to {}[...,{}]", by, name, column), name, shifted);
  }

  bool with_shift() {
    for (const auto& [name, input] : failing_.inputs) {
      const auto* const values = std::get_if<Array>(&input);
      if (values == nullptr || !is_floating(values->dtype()) || values->shape().empty()) continue;
      if (values->count() == 0 || values->count() > kMostShifted) continue;
      for (int64_t column = 0; column < std::min(values->shape().back(), kColumnsShifted); ++column) {
        for (const double first : {0.1, -0.1}) {
          if (!shift_passes(name, *values, column, first)) continue;
          for (int power = -2; power >= -8; --power)
            shift_passes(name, *values, column, std::copysign(std::pow(10, power), first));
          return true;
        }
      }
    }
    return false;
  }

  bool with_witness() {
    const auto witness = search_.witness();
    if (!witness) return false;
    const auto& [cut, axis] = *witness;
    return offer(
        fmt::format("with {} cut to {} instead", cutter_.plan().axes[axis].name, describe_places(cut.kept[axis])),
        cutter_.apply(cut));
  }

  Cutter& cutter_;
  const Search& search_;
  const Passes& passes_;
  FixtureContents failing_;
  std::optional<Neighbour> found_;
};

}  // namespace

Neighbour repaired(FixtureContents contents, const Repair& repair) {
  contents.inputs.insert_or_assign(repair.input, repair.values);
  return {repair.change, contents};
}

std::optional<Repair> find_repair(const FixtureContents& failing, const std::string& input, const Passes& passes) {
  const auto* const values = std::get_if<Array>(&failing.inputs.at(input));
  if (values == nullptr || values->count() > kMostNudged) return std::nullopt;
  const DType dtype = values->dtype();
  if (dtype != DType::int32 && dtype != DType::int64 && !is_floating(dtype)) return std::nullopt;
  for (const bool at_zero : {false, true}) {
    for (int64_t index = values->count(); index-- > 0;) {
      const double value = (*values)[index];
      if (value != std::trunc(value) || (is_floating(dtype) && (value == 0 || std::abs(value) > 0x1p53))) continue;
      for (const double wanted : at_zero ? std::vector{0.0} : std::vector{value + 1, value - 1}) {
        if (std::abs(wanted) >= std::min(info(dtype).largest, 0x1p53) || (at_zero && std::abs(value) < 2)) continue;
        Array nudged = copy_of(*values);
        nudged.set(index, wanted);
        const std::string was =
            is_floating(dtype) ? fmt::format("{:.0f}", value) : std::to_string(values->integer(index));
        const std::string element = input + to_text(unravel(index, values->shape()));
        Repair repair{fmt::format("with {} = {:.0f}, not {}", element, nudged[index], was), input, nudged};
        if (passes(repaired(failing, repair).contents)) return repair;
      }
    }
  }
  return std::nullopt;
}

std::optional<Neighbour> nearest_passing(Cutter& cutter, const Search& search, const Passes& passes) {
  return Neighbourhood(cutter, search, passes).nearest();
}

std::string describe_places(const Places& places) {
  if (places.size() == 1) return fmt::format("index {}", places.front());
  if (places.back() - places.front() + 1 == std::ssize(places))
    return fmt::format("indices {} to {}", places.front(), places.back());
  if (places.size() <= 12) return fmt::format("indices {}", fmt::join(places, ", "));
  return fmt::format("{} indices from {} to {}", places.size(), places.front(), places.back());
}

}  // namespace recrash
