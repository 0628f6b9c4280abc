// The ops that are computed here, from other CPU ops, since no CPU kernel does what CUDA's does.
#pragma once

#include <string>

#include "emulators/virtual/aten/substitutes/attention.hpp"
#include "emulators/virtual/aten/substitutes/convolution.hpp"
#include "emulators/virtual/aten/substitutes/dropout.hpp"
#include "emulators/virtual/aten/substitutes/normalization.hpp"
#include "emulators/virtual/aten/substitutes/recurrent.hpp"
#include "emulators/virtual/aten/substitutes/result_types.hpp"

namespace recrash::vgpu {

// Takes and returns CPU tensors.
using SubstituteKernel = IValues (*)(const OpCall&);

// Returns null if the overload has none.
inline SubstituteKernel substitute_for(const c10::OperatorName& op) {
  using namespace substitutes;
  struct Row {
    std::string_view overload;
    SubstituteKernel kernel;
  };
  static constexpr Row kRows[] = {
      {"cudnn_convolution", convolution},
      {"cudnn_convolution_transpose", convolution},
      {"cudnn_convolution_relu", convolution},
      {"cudnn_convolution_add_relu", convolution},
      {"_conv_depthwise2d", convolution},
      {"conv_depthwise3d", convolution},
      {"convolution_backward", convolution_backward},
      {"cudnn_grid_sampler", grid_sampler},
      {"cudnn_grid_sampler_backward", grid_sampler_backward},
      {"cudnn_affine_grid_generator", affine_grid},
      {"cudnn_affine_grid_generator_backward", affine_grid},
      {"cudnn_batch_norm", cudnn_batch_norm},
      {"cudnn_batch_norm_backward", cudnn_batch_norm_backward},
      {"batch_norm_stats", batch_norm_stats},
      {"batch_norm_elemt", batch_norm_elemt},
      {"batch_norm_gather_stats", batch_norm_gather_stats},
      {"batch_norm_gather_stats_with_counts", batch_norm_gather_stats},
      {"batch_norm_backward_reduce", batch_norm_backward_reduce},
      {"batch_norm_backward_elemt", batch_norm_backward_elemt},
      {"_fused_rms_norm_backward", rms_norm_backward},
      {"_thnn_fused_lstm_cell", lstm_cell},
      {"_thnn_fused_lstm_cell_backward_impl", lstm_cell_backward},
      {"_thnn_fused_gru_cell", gru_cell},
      {"_thnn_fused_gru_cell_backward", gru_cell_backward},
      {"_scaled_dot_product_flash_attention", attention},
      {"_scaled_dot_product_efficient_attention", attention},
      {"_scaled_dot_product_cudnn_attention", attention},
      {"_scaled_dot_product_flash_attention_backward", attention_backward},
      {"_scaled_dot_product_efficient_attention_backward", attention_backward},
      {"_scaled_dot_product_cudnn_attention_backward", attention_backward},
      {"native_dropout", native_dropout},
      {"_fused_dropout", fused_dropout},
      {"_masked_scale", masked_scale},
      {"_softmax", softmax},
      {"_log_softmax", softmax},
      {"_softmax_backward_data", softmax_backward},
      {"_log_softmax_backward_data", softmax_backward},
      {"histc", histc},
      {"mm.dtype", typed_product},
      {"bmm.dtype", typed_product},
      {"addmm.dtype", typed_product},
      {"baddbmm.dtype", typed_product},
  };
  const std::string overload =
      op.name.substr(op.name.find("::") + 2) + (op.overload_name.empty() ? "" : "." + op.overload_name);
  const Row* row = std::ranges::find(kRows, overload, &Row::overload);
  return row == std::end(kRows) ? nullptr : row->kernel;
}

}  // namespace recrash::vgpu
