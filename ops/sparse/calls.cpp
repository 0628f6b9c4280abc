// Maps a fixture's named tensors to the arguments of each implementation.
#include "ops/core/implementation.hpp"
#include "ops/sparse/backbone.hpp"
#include "ops/sparse/original.hpp"
#include "ops/sparse/sparse.hpp"

namespace recrash {
namespace {

Tensors sparse_conv(const Call& call) {
  if (!call.is_backward()) {
    return {{"output", ops::sparse_conv(call["features"], call["weight"], call["pairs"], call["bias"])}};
  }
  return gradients_of(
      {"features", "weight", "bias"},
      ops::sparse_conv_backward(call["grad_output"], call["features"], call["weight"], call["pairs"], call["bias"]));
}

std::tuple<at::Tensor, at::Tensor> fixed_rulebook(const at::Tensor& indices, const RulebookSettings& s) {
  return ops::sparse_rulebook(indices, s.batch_size, s.spatial_shape, s.kernel_size, s.stride, s.padding, s.dilation,
                              s.mode);
}

Tensors sparse_rulebook(const Call& call) {
  const RulebookSettings settings = rulebook_settings(call.params);
  if (!call.is_original()) return named("out_indices", "pairs", fixed_rulebook(call["indices"], settings));
  if (call.original == "spconv1")
    return named("out_indices", "pairs", original::spconv1_rulebook(call["indices"], settings));
  const auto type = call.captured.find("batch_size_type");
  const bool is_int32 = type == call.captured.end() || type->second == "int32";
  return named("out_indices", "pairs", original::spconv2_rulebook(call["indices"], settings, is_int32));
}

Tensors centerpoint_backbone(const Call& call) {
  at::Tensor indices = call["indices"];
  at::Tensor features = call["features"];
  int layer = 0;
  const auto& integers = call.params.integers;
  for (const BackboneStage& stage : backbone_stages(integers.at("batch_size").front(), integers.at("spatial_shape"))) {
    at::Tensor pairs;
    std::tie(indices, pairs) = fixed_rulebook(indices, stage.rulebook);
    for (std::size_t i = 0; i < stage.out_channels.size(); ++i) {
      features = ops::sparse_conv(features, call[backbone_weight(layer++)], pairs, std::nullopt);
    }
  }
  return {{"out_indices", indices}, {"output", features}};
}

}  // namespace

void recrash_run(const Call& call, Tensors& results) {
  if (call.op == "sparse_rulebook") results = sparse_rulebook(call);
  if (call.op == "sparse_tap_order") results = named("masks", "order", ops::sparse_tap_order(call["pairs"]));
  if (call.op == "sparse_invert_pairs")
    results["output"] = ops::sparse_invert_pairs(call["pairs"], call.params.integers.at("rows").front());
  if (call.op == "sparse_conv") results = sparse_conv(call);
  if (call.op == "centerpoint_backbone") results = centerpoint_backbone(call);
}

}  // namespace recrash
