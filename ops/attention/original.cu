#include "ops/attention/original.hpp"

// Upstream's source file, from the installed package.
#include <pytorch/cuda/ms_deform_attn_cuda.cu>  // NOLINT(bugprone-suspicious-include)

namespace recrash::original {

at::Tensor mmcv_ms_deform_attn(const at::Tensor& value, const at::Tensor& shapes, const at::Tensor& starts,
                               const at::Tensor& locations, const at::Tensor& weights) {
  constexpr int kDefaultIm2colStep = 64;
  return ms_deform_attn_cuda_forward(value, shapes.to(at::kLong), starts.to(at::kLong), locations, weights,
                                     kDefaultIm2colStep);
}

}  // namespace recrash::original
