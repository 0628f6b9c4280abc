// A reconstruction of pytorch3d's box3d_overlap, which works in float32.
#pragma once

#include <ATen/core/Tensor.h>

#include <tuple>

namespace recrash::original {

// With `checked`, an overflow of a per-thread list throws LocalOverflow instead of happening.
std::tuple<at::Tensor, at::Tensor> pytorch3d_box_iou3d(const at::Tensor& corners1, const at::Tensor& corners2,
                                                       bool checked);

}  // namespace recrash::original
