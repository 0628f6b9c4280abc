// Maps a fixture's named tensors to the arguments of each implementation.
#include "ops/attention/attention.hpp"
#include "ops/attention/original.hpp"
#include "ops/core/implementation.hpp"

namespace recrash {
namespace {

Tensors ms_deform_attn(const Call& call) {
  const auto run = [&](const auto&... inputs) -> Tensors {
    if (!call.is_backward()) {
      return {
          {"output", call.is_original() ? original::mmcv_ms_deform_attn(inputs...) : ops::ms_deform_attn(inputs...)}};
    }
    return gradients_of({"value", "sampling_locations", "attention_weights"},
                        call.is_original() ? original::mmcv_ms_deform_attn_backward(call["grad_output"], inputs...)
                                           : ops::ms_deform_attn_backward(call["grad_output"], inputs...));
  };
  return run(call["value"], call["spatial_shapes"], call["level_start_index"], call["sampling_locations"],
             call["attention_weights"]);
}

}  // namespace

void recrash_run(const Call& call, Tensors& results) { results = ms_deform_attn(call); }

}  // namespace recrash
