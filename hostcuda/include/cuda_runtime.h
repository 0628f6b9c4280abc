// Stands in for CUDA's runtime header when kernel source is compiled for the host.
#pragma once

#include <math.h>
#include <stdlib.h>

#include <cmath>
#include <type_traits>

#include "hostcuda/atomics.hpp"
#include "hostcuda/launch.hpp"

#define __host__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)

// The rewriter puts HOSTCUDA_KERNEL_ENTRY first in each kernel. A checked kernel keeps a frame of its own,
// from which its local memory is estimated. A local type's name spells out the kernel's template arguments.
#ifdef HOSTCUDA_CHECKED
#define __global__ __attribute__((noinline))
#define HOSTCUDA_KERNEL_ENTRY                                                             \
  if (::hostcuda::backend::awaiting_first_thread) {                                       \
    struct Entry {};                                                                      \
    ::hostcuda::backend::first_thread_entered(__builtin_frame_address(0), typeid(Entry)); \
  }
#else
#define __global__
#define HOSTCUDA_KERNEL_ENTRY
#endif

inline void __syncthreads() { hostcuda::barrier(); }

template <class A, class B, class Common = std::common_type_t<A, B>>
  requires std::is_arithmetic_v<Common>
constexpr Common min(A a, B b) {
  return b < a || std::isnan(static_cast<double>(a)) ? b : a;  // like fmin, prefers a number to NaN
}

template <class A, class B, class Common = std::common_type_t<A, B>>
  requires std::is_arithmetic_v<Common>
constexpr Common max(A a, B b) {
  return a < b || std::isnan(static_cast<double>(a)) ? b : a;
}

// A back end reports a failed launch as it happens, so no error is ever pending.
using cudaStream_t = struct CUstream_st*;
enum cudaError_t { cudaSuccess = 0 };
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t /*error*/) { return "no error"; }
