// Stands in for PyTorch's streams, device guards and error checks: the host has one device and one stream.
#pragma once

#include <c10/core/Device.h>
#include <cuda_runtime.h>

#define AT_CUDA_CHECK(call) static_cast<void>(call)

namespace at::cuda {

struct CUDAStream {
  operator cudaStream_t() const { return nullptr; }
};

inline CUDAStream getCurrentCUDAStream() { return {}; }

struct CUDAGuard {
  explicit CUDAGuard(c10::Device /*device*/) {}
};

}  // namespace at::cuda
