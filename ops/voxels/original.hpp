// mmcv's dynamic voxelization. There is no fixed op.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace recrash::original {

at::Tensor mmcv_dynamic_voxelize(const at::Tensor& points, const std::vector<double>& voxel_size,
                                 const std::vector<double>& coors_range);

}  // namespace recrash::original
