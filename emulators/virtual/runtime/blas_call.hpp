// A call of cuBLAS as its caller made it: validated as cuBLAS would, checked against the device's buffers, and run.
#pragma once

#include <optional>
#include <string>

#include "emulators/virtual/runtime/blas_product.hpp"

namespace recrash::vgpu {

// The values are cublasStatus_t's.
enum class BlasStatus : int {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kExecutionFailed = 13,
  kNotSupported = 15
};

struct BlasHandle {
  void* stream = nullptr;
  int math_mode = 0, atomics_mode = 0;
  int pointer_mode = 0;  // 1 if alpha and beta are on the device
};

struct BlasOperand {
  const void* address;  // of the matrix, or of a device array with a pointer to each matrix
  BlasType type;
  int leading;              // a matrix's leading dimension, or a vector's increment
  std::int64_t stride = 0;  // in elements, from one matrix of a batch to the next
};

struct BlasScalars {
  const void *alpha, *beta;
  std::optional<BlasType> type;  // none if the call computes in a type that is not supported
};

struct GemmCall {
  const char* name;
  const BlasHandle* handle;
  int transpose_a, transpose_b, m, n, k;
  BlasScalars scalars;
  BlasOperand a, b, c;
  int batch = 1;
  bool pointer_arrays = false;
};

struct GemvCall {
  const char* name;
  const BlasHandle* handle;
  int transpose, m, n;
  BlasScalars scalars;
  BlasOperand a, x, y;
};

BlasStatus run_gemm(const GemmCall& call);
BlasStatus run_gemv(const GemvCall& call);
BlasStatus refuse_blas(const std::string& what);

}  // namespace recrash::vgpu
