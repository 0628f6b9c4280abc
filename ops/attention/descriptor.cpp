#include "ops/attention/reference.hpp"
#include "ops/core/op.hpp"

namespace recrash::attention_family {
namespace {

using Is = Op::Input::Kind;
using StandIn = Op::Input::StandIn;

reference::Results results(const Arrays& in, const Params& /*params*/) {
  const reference::AttentionCall call{in.at("value"), in.at("spatial_shapes"), in.at("level_start_index"),
                                      in.at("sampling_locations"), in.at("attention_weights")};
  if (in.contains("grad_output")) return reference::ms_deform_attn_backward(call, in.at("grad_output"));
  return {{"output", reference::ms_deform_attn(call)}};
}

Cuts cuts(const InputShapes& shapes, const Params& /*params*/) {
  Cuts plan{{"B", "Q", "M", "D", "L", "P"}};
  const Shape& value = shapes.at("value");
  if (const auto gradient = shapes.find("grad_output");
      gradient != shapes.end() && gradient->second[2] == value[2] * value[3])
    plan.unfolded["grad_output"] = {gradient->second[0], gradient->second[1], value[2], value[3]};
  return plan;
}

Settings derived_arguments(const InputShapes& shapes, const Params& /*params*/) {
  return {{"im2col_step", std::max<int64_t>(shapes.at("value")[0], 1)}};
}

// The levels follow one another in `value`.
Arrays levels_from(const Array& sizes) {
  if (!fits(sizes.shape(), "L,2")) return {};
  Array starts(DType::float64, {sizes.size(0)});
  for (int64_t level = 1; level < sizes.size(0); ++level)
    starts.set(level, starts[level - 1] + sizes.at(level - 1, 0) * sizes.at(level - 1, 1));
  return {{"spatial_shapes", sizes}, {"level_start_index", starts}};
}

std::vector<EntryPoint> entry_points() {
  return {{.function = "mmcv.ops.multi_scale_deform_attn:MultiScaleDeformableAttnFunction",
           .type_from = "value",
           .made_contiguous = {"grad_output"}},
          // mmcv calls this where it has no GPU.
          {.function = "mmcv.ops.multi_scale_deform_attn:multi_scale_deformable_attn_pytorch",
           .type_from = "value",
           .made_contiguous = {"value", "sampling_locations", "attention_weights", "grad_output"},
           .implied = EntryPoint::Implied{"value_spatial_shapes", levels_from}},
          {"mmcv._ext:ms_deform_attn_forward"},
          {"mmcv._ext:ms_deform_attn_backward"}};
}

}  // namespace

std::vector<Op> describe() {
  return {{.name = "ms_deform_attn",
           .inputs =
               {{"value", "B,S,M,D"},
                {.name = "spatial_shapes", .axes = "L,2", .kind = Is::integer, .aliases = {"value_spatial_shapes"}},
                {.name = "level_start_index", .axes = "L", .kind = Is::integer, .aliases = {"value_level_start_index"}},
                {.name = "sampling_locations",
                 .axes = "B,Q,M,L,P,2",
                 .aliases = {"sampling_loc"},
                 .is_position = true,
                 .stand_in = StandIn::from_0_to_1},
                {.name = "attention_weights",
                 .axes = "B,Q,M,L,P",
                 .aliases = {"attn_weight", "attn_weights"},
                 .stand_in = StandIn::from_0_to_1},
                gradient_input("B,Q,M*D")},
           .params = {},
           .outputs = {"output"},
           .originals = {{"mmcv", "mmcv's own source"}, {"mmcv1.4", "", {{"mmcv-full", "1.4.7", "ms_deform_attn"}}}},
           .has_fixed = true,
           .judge = results,
           .batch = {"B"},
           .cuts = cuts,
           .entry_points = entry_points(),
           .derived_arguments = derived_arguments}};
}

}  // namespace recrash::attention_family
