#include "ops/voxels/original.hpp"

// Upstream's source file, from the installed package. The linker drops the hard voxelization that it also holds.
#include <pytorch/cuda/voxelization_cuda.cu>  // NOLINT(bugprone-suspicious-include)

namespace recrash::original {

at::Tensor mmcv_dynamic_voxelize(const at::Tensor& points, const std::vector<double>& voxel_size,
                                 const std::vector<double>& coors_range) {
  at::Tensor coors = points.new_zeros({points.size(0), 3}, at::kInt);
  DynamicVoxelizeForwardCUDAKernelLauncher(points, coors, {voxel_size.begin(), voxel_size.end()},
                                           {coors_range.begin(), coors_range.end()});
  return coors;
}

}  // namespace recrash::original
