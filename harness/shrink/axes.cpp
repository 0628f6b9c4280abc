#include "harness/shrink/axes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/fixture/signature.hpp"
#include "harness/fixture/users_call.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

// A user's kernel may take a short inner axis for granted, as x, y and z.
constexpr int64_t kLongestFixedAxis = 16;

// The rest of each op's sizes are indexed by another input's values, or fixed by its params.
std::vector<std::string_view> free_sizes(const Fixture& fixture) {
  static const std::map<std::string, std::string_view> sizes{
      {"ms_deform_attn", "B Q M D L P"}, {"deform_conv2d", "B"},       {"box_iou3d", "N M"},
      {"linear_assignment", "N M"},      {"match_boxes", "Q G T"},     {"sparse_rulebook", "N"},
      {"sparse_tap_order", "N"},         {"sparse_invert_pairs", "N"}, {"sparse_conv", "Nout Cout Cin"},
      {"centerpoint_backbone", "N"},     {"mmcv_nms_rotated", "N"},    {"mmcv_dynamic_voxelize", "N"}};
  return split(sizes.at(fixture.op), ' ');
}

// Axes that should agree but do not may be the very fault, and so are cut apart.
CutAxis& axis_for(CutPlan& plan, const std::string& name, int64_t size) {
  for (CutAxis& axis : plan.axes) {
    if (axis.name == name && axis.size == size) return axis;
  }
  return plan.axes.emplace_back(CutAxis{name, size});
}

void add_by_pattern(CutPlan& plan, const std::string& input, const Shape& shape, std::string_view pattern,
                    const std::vector<std::string_view>& wanted) {
  const std::vector<std::string_view> words = split(pattern, ',');
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t axis = i + 1 == words.size() ? shape.size() - 1 : i;  // past any "..."
    if (std::ranges::count(wanted, words[i]) > 0)
      axis_for(plan, std::string(words[i]), shape[axis]).members.push_back({input, axis});
  }
}

void add_image_axes(const Fixture& fixture, CutPlan& plan) {
  const auto shape = [&](const char* name) { return fixture.inputs.at(name).shape; };
  const Shape stride = check_call(fixture).integers.at("stride");
  for (const std::size_t axis : {2, 3}) {
    CutAxis image{axis == 2 ? "Ho" : "Wo", shape("offset")[axis], {{"input", axis, stride[axis - 2]}}, true};
    for (const char* const name : {"offset", "mask", "grad_output"}) {
      if (fixture.inputs.contains(name)) image.members.push_back({name, axis});
    }
    plan.axes.push_back(image);
  }
}

void add_built_in_axes(const Fixture& fixture, const Signature& op, CutPlan& plan) {
  std::vector<std::string_view> wanted = free_sizes(fixture);
  const auto size = [&](const char* name, std::size_t axis) { return fixture.inputs.at(name).shape[axis]; };
  if (op.name == "deform_conv2d") {
    add_image_axes(fixture, plan);
    if (size("input", 1) == size("weight", 1)) {  // one group
      wanted.emplace_back("Co");
      plan.axes.push_back({"C", size("input", 1), {{"input", 1}, {"weight", 1}}});
    }
  }
  for (const Signature::Input& input : op.inputs) {
    if (!fixture.inputs.contains(input.name)) continue;
    Shape shape = fixture.inputs.at(input.name).shape;
    const bool folded = input.axes == "B,Q,M*D" && shape[2] == size("value", 2) * size("value", 3);
    if (folded) shape = plan.unfolded[input.name] = {shape[0], shape[1], size("value", 2), size("value", 3)};
    add_by_pattern(plan, input.name, shape, folded ? "B,Q,M,D" : input.axes, wanted);
  }
}

void add_guessed_axes(const Fixture& fixture, CutPlan& plan) {
  for (const auto& [name, tensor] : fixture.inputs) {
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      if (axis == 0 || tensor.shape[axis] > kLongestFixedAxis)
        axis_for(plan, "", tensor.shape[axis]).members.push_back({name, axis});
    }
  }
  const Json params = parse_params(fixture.params);
  for (CutAxis& axis : plan.axes) {
    axis.name = fmt::format("axis {} of {}", axis.members.front().axis, axis.members.front().input);
    for (const auto& [name, value] : params.items()) {
      if (value.is_number_integer() && value == axis.size) axis.params.push_back(name);
    }
  }
}

}  // namespace

CutPlan plan_cuts(const Fixture& fixture) {
  const Signature* const op = find_signature(fixture.op);
  CutPlan plan{.axes = {}, .unfolded = {}, .guessed = op == nullptr};
  op != nullptr ? add_built_in_axes(fixture, *op, plan) : add_guessed_axes(fixture, plan);
  std::erase_if(plan.axes, [](const CutAxis& axis) { return axis.size < 2; });
  // Indices come before what they may point into, whose cutting would put them all out of range.
  const auto urgency = [&](const CutAxis& axis) {
    const auto holds_indices = [&](const CutAxis::Member& member) {
      return !is_floating(fixture.inputs.at(member.input).dtype);
    };
    return std::tuple(axis.name == "B", plan.guessed && std::ranges::any_of(axis.members, holds_indices), axis.size);
  };
  std::ranges::stable_sort(plan.axes, std::greater(), urgency);
  return plan;
}

}  // namespace recrash
