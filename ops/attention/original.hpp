// mmcv's multi-scale deformable attention.
#pragma once

#include <ATen/core/Tensor.h>

namespace recrash::original {

at::Tensor mmcv_ms_deform_attn(const at::Tensor& value, const at::Tensor& shapes, const at::Tensor& starts,
                               const at::Tensor& locations, const at::Tensor& weights);

std::tuple<at::Tensor, at::Tensor, at::Tensor> mmcv_ms_deform_attn_backward(
    const at::Tensor& grad_output, const at::Tensor& value, const at::Tensor& shapes, const at::Tensor& starts,
    const at::Tensor& locations, const at::Tensor& weights);

}  // namespace recrash::original
