#include "harness/judge/judge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/fixture/backbone.hpp"
#include "harness/judge/compare.hpp"
#include "harness/judge/detection.hpp"
#include "harness/judge/discrete.hpp"
#include "ops/attention/reference.hpp"
#include "ops/boxes/reference.hpp"
#include "ops/deform_conv/reference.hpp"
#include "ops/sparse/reference.hpp"

namespace recrash {
namespace {

using Results = std::map<std::string, reference::Result>;

std::optional<Array> optional_input(const Arrays& inputs, const std::string& name) {
  return inputs.contains(name) ? std::optional(inputs.at(name)) : std::nullopt;
}

// Cheap enough to be compared whole.
reference::Result exactly(const Array& values) {
  return {values.shape(), 0, [values](const Shape& p) { return reference::Value{values.at(p[0], p[1]), 0}; }};
}

// Each layer may add the rounding error of its longest sum, relative to the size of the site's features.
Results backbone_results(const Arrays& inputs, const Params& params) {
  Array sites = inputs.at("indices");
  Array features = inputs.at("features");
  const DType dtype = features.dtype();
  double relative = 0;
  int layer = 0;
  for (const BackboneStage& stage :
       backbone_stages(params.integers.at("batch_size").front(), params.integers.at("spatial_shape"))) {
    const reference::Rulebook book = reference::sparse_rulebook(sites, stage.rulebook);
    sites = book.out_indices;
    for (std::size_t i = 0; i < stage.out_channels.size(); ++i) {
      const auto terms = static_cast<double>(book.pairs.size(0) * features.size(1));
      relative += 2 * info(dtype).roundoff + 4 * std::sqrt(terms) * reference::working_roundoff(dtype);
      features = reference::sparse_conv_whole(features, inputs.at(backbone_weight(layer++)), book.pairs);
    }
  }
  const auto element = [=](const Shape& p) {
    double largest = 0;
    for (int64_t channel = 0; channel < features.size(1); ++channel)
      largest = std::max(largest, std::abs(features.at(p[0], channel)));
    return reference::Value{features.at(p[0], p[1]), relative * largest + kBackboneLayers * info(dtype).smallest};
  };
  return {{"out_indices", exactly(sites)}, {"output", {features.shape(), features.size(1), element}}};
}

Results reference_results(const std::string& op, const Params& params, const Arrays& in) {
  if (op == "deform_conv2d") {
    const reference::DeformConvCall call{in.at("input"),
                                         in.at("offset"),
                                         in.at("weight"),
                                         optional_input(in, "bias"),
                                         optional_input(in, "mask"),
                                         params.integers.at("stride"),
                                         params.integers.at("padding"),
                                         params.integers.at("dilation")};
    if (in.contains("grad_output")) return reference::deform_conv2d_backward(call, in.at("grad_output"));
    return {{"output", reference::deform_conv2d(call)}};
  }
  if (op == "ms_deform_attn") {
    const reference::AttentionCall call{in.at("value"), in.at("spatial_shapes"), in.at("level_start_index"),
                                        in.at("sampling_locations"), in.at("attention_weights")};
    if (in.contains("grad_output")) return reference::ms_deform_attn_backward(call, in.at("grad_output"));
    return {{"output", reference::ms_deform_attn(call)}};
  }
  if (op == "box_iou3d") {
    const auto [volume, iou] = reference::box_iou3d(in.at("corners1"), in.at("corners2"));
    return {{"volume", volume}, {"iou", iou}};
  }
  if (op == "sparse_invert_pairs") {
    return {{"output", exactly(reference::sparse_invert_pairs(in.at("pairs"), params.integers.at("rows").front()))}};
  }
  if (op == "sparse_conv" && in.contains("grad_output")) {
    return reference::sparse_conv_backward(in.at("features"), in.at("weight"), in.at("pairs"),
                                           optional_input(in, "bias"), in.at("grad_output"));
  }
  if (op == "sparse_conv") {
    return {{"output",
             reference::sparse_conv(in.at("features"), in.at("weight"), in.at("pairs"), optional_input(in, "bias"))}};
  }
  return backbone_results(in, params);
}

// Empty if the op's results are floating point.
std::optional<std::string> check_discrete(const std::string& op, const Params& params, const Arrays& in,
                                          const Arrays& out) {
  if (op == "linear_assignment") return check_linear_assignment(in, out);
  if (op == "match_boxes") return check_match(in, out);
  if (op == "sparse_rulebook") return check_rulebook(in, out, params.rulebook());
  if (op == "mmcv_nms_rotated") return check_nms_rotated(in, out, params);
  if (op == "mmcv_dynamic_voxelize") return check_dynamic_voxelize(in, out, params);
  if (op != "sparse_tap_order") return std::nullopt;
  const auto [masks, order] = reference::sparse_tap_order(in.at("pairs"));
  compare_within("masks", out.at("masks"), masks, 0, "the reference");
  compare_within("order", out.at("order"), order, 0, "the reference");
  return fmt::format("all {} masks and their order", masks.count());
}

// The outputs are known to be right by now. The known results agree with them if they are right too.
void check_known_discrete(const Fixture& fixture, const Params& params, const Arrays& inputs, Arrays results) {
  for (const auto& [name, stored] : fixture.expected) results.insert_or_assign(name, fixture.read(stored));
  try {
    check_discrete(fixture.op, params, inputs, results);
  } catch (const Mismatch& error) {
    throw Mismatch(fmt::format("the result matches the reference, but /expected does not: {}", error.what()));
  }
}

std::string check(const Fixture& fixture, const Params& params, const Arrays& inputs, const Arrays& outputs) {
  if (const auto compared = check_discrete(fixture.op, params, inputs, outputs)) {
    if (!fixture.expected.empty()) check_known_discrete(fixture, params, inputs, outputs);
    return *compared;
  }
  std::vector<std::string> compared;
  for (const auto& [name, result] : reference_results(fixture.op, params, inputs)) {
    if (!outputs.contains(name)) throw Mismatch("the implementation returned no " + name);
    const Array& output = outputs.at(name);
    const Comparison comparison = compare_with_reference(name, output, result);
    const std::string share =
        comparison.compared == output.count() ? "all" : fmt::format("{} of the", comparison.compared);
    compared.push_back(fmt::format("{} {} values of {}", share, output.count(), name));
    if (const auto known = fixture.expected.find(name); known != fixture.expected.end()) {
      const double tolerance = known->second.tolerance.value_or(2 * comparison.widest_tolerance);
      compare_within(name, output, fixture.read(known->second), tolerance, known->second.location);
    }
  }
  return fmt::to_string(fmt::join(compared, ", "));
}

}  // namespace

Verdict judge(const Fixture& fixture, const Params& params, const Arrays& inputs, const Arrays& outputs) {
  try {
    const std::string compared = check(fixture, params, inputs, outputs);
    return {Outcome::ok,
            fmt::format("matches the reference{}: {}", fixture.expected.empty() ? "" : " and /expected", compared)};
  } catch (const Mismatch& error) {
    return {Outcome::mismatch, error.what()};
  } catch (const reference::Undefined& error) {
    return {Outcome::mismatch, fmt::format("returned a result for input that has none: {}", error.what())};
  }
}

}  // namespace recrash
