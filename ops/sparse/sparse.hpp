// Sparse convolution whose memory grows with the number of sites, never with the grid.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>
#include <tuple>

#include "ops/common/target.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

// Returns the output sites, and int32 pairs [taps, sites].
std::tuple<at::Tensor, at::Tensor> sparse_rulebook(const at::Tensor& indices, int64_t batch_size,
                                                   at::IntArrayRef spatial_shape, at::IntArrayRef kernel_size,
                                                   at::IntArrayRef stride, at::IntArrayRef padding,
                                                   at::IntArrayRef dilation, std::string_view mode);

// Returns int64 masks, and the order that sorts them.
std::tuple<at::Tensor, at::Tensor> sparse_tap_order(const at::Tensor& pairs);

at::Tensor sparse_conv(const at::Tensor& features, const at::Tensor& weight, const at::Tensor& pairs,
                       const std::optional<at::Tensor>& bias);

}  // namespace recrash::ops::inline RECRASH_TARGET
