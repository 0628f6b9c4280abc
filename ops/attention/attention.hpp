// Multi-scale deformable attention that checks every shape before it reads.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/common/target.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

at::Tensor ms_deform_attn(const at::Tensor& value, const at::Tensor& spatial_shapes,
                          const at::Tensor& level_start_index, const at::Tensor& sampling_locations,
                          const at::Tensor& attention_weights);

}  // namespace recrash::ops::inline RECRASH_TARGET
