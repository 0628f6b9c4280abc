// What the CUDA runtime sees of an op: a launch, a wait or a refusal. Each throws as PyTorch's own checks would.
#pragma once

#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include <string>

#include "emulators/virtual/library_work.hpp"

// Its header needs the CUDA toolkit.
struct cublasContext;
namespace at::cuda {
C10_IMPORT cublasContext* getCurrentCUDABlasHandle();
}

namespace recrash::vgpu {

inline void count_launch() { C10_CUDA_CHECK(static_cast<cudaError_t>(recrash_begin_library_work())); }

// With a thread's first product on a stream, PyTorch takes a lasting workspace for cuBLAS from the caching allocator.
inline void reserve_blas_workspace() { at::cuda::getCurrentCUDABlasHandle(); }

inline void wait_for_stream() { c10::cuda::stream_synchronize(c10::cuda::getCurrentCUDAStream()); }

[[noreturn]] inline void refuse_op(const std::string& op, const std::string& way_out) {
  const std::string message = op + " has no CPU kernel that could stand in for it on the virtual GPU. " + way_out;
  recrash_refuse(message.c_str());
  C10_THROW_ERROR(NotImplementedError, message);
}

}  // namespace recrash::vgpu
