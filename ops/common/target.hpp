// Kernels and the code that launches them are compiled once for each target, in a namespace named after it.
#pragma once

#include <cstdint>

#ifdef RECRASH_FOR_CUDA
#define RECRASH_TARGET cuda
#else
#define RECRASH_TARGET host
#endif

struct CUstream_st;

namespace recrash::ops {

using std::int32_t;
using std::int64_t;
using Stream = CUstream_st*;

// A strided tensor, as a kernel sees it.
template <class T, int Rank>
struct View {
  T* data;  // null for an optional tensor that is absent
  int64_t stride[Rank];
};

}  // namespace recrash::ops
