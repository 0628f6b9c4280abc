// The copies and fills that go through the CUDA runtime, which checks them and can clear memory without touching it.
// Each function returns false if it leaves the call to a CPU kernel.
#pragma once

#include "emulators/virtual/aten/device_work.hpp"
#include "emulators/virtual/aten/op_call.hpp"

namespace recrash::vgpu {

inline bool try_memcpy(const Tensor& to, const Tensor& from) {
  const bool same_bytes = to.dtype() == from.dtype() && to.is_conj() == from.is_conj() &&
                          to.is_neg() == from.is_neg() && to.sizes() == from.sizes() &&
                          ((to.is_contiguous() && from.is_contiguous()) ||
                           (to.strides() == from.strides() && to.is_non_overlapping_and_dense()));
  if (!same_bytes || to.numel() == 0 || to.has_names() || from.has_names() || to.is_alias_of(from)) return false;
  if (to.is_cuda() && from.is_cuda() && to.device() != from.device()) return false;
  const cudaMemcpyKind kind = from.is_cpu() ? cudaMemcpyHostToDevice
                              : to.is_cpu() ? cudaMemcpyDeviceToHost
                                            : cudaMemcpyDeviceToDevice;
  C10_CUDA_CHECK(cudaMemcpyAsync(to.mutable_data_ptr(), from.const_data_ptr(), to.nbytes(), kind,
                                 c10::cuda::getCurrentCUDAStream()));
  return true;
}

inline bool try_memset(const Tensor& tensor) {
  constexpr size_t kLeastBytes = size_t{1} << 20;
  if (tensor.nbytes() < kLeastBytes || !tensor.is_non_overlapping_and_dense()) return false;
  count_launch();
  C10_CUDA_CHECK(cudaMemsetAsync(tensor.mutable_data_ptr(), 0, tensor.nbytes(), c10::cuda::getCurrentCUDAStream()));
  return true;
}

}  // namespace recrash::vgpu
