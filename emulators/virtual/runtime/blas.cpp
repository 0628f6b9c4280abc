// The entry points of cuBLAS that the virtual GPU runs. Their parameters are cuBLAS's own, in its order.
#include <dlfcn.h>

#include "emulators/virtual/runtime/blas_call.hpp"

namespace recrash::vgpu {
namespace {

// The type of alpha and beta for a cublasComputeType_t, or for the cudaDataType that older callers pass instead.
std::optional<BlasType> scalar_type(int compute_type) {
  switch (compute_type) {
    case static_cast<int>(BlasType::kHalf):
    case 64:  // CUBLAS_COMPUTE_16F, and its pedantic form
    case 65:
      return BlasType::kHalf;
    case static_cast<int>(BlasType::kFloat):
    case 68:  // CUBLAS_COMPUTE_32F, and its pedantic, fast and emulated forms
    case 69:
    case 74:
    case 75:
    case 77:
    case 78:
      return BlasType::kFloat;
    case static_cast<int>(BlasType::kDouble):
    case 70:  // CUBLAS_COMPUTE_64F, and its pedantic form
    case 71:
      return BlasType::kDouble;
    default:
      return std::nullopt;
  }
}

template <class Value>
BlasStatus set(BlasHandle* handle, Value BlasHandle::* setting, Value value) {
  if (handle == nullptr) return BlasStatus::kNotInitialized;
  handle->*setting = value;
  return BlasStatus::kSuccess;
}

template <class Value>
BlasStatus get(const BlasHandle* handle, Value BlasHandle::* setting, Value* value) {
  if (handle == nullptr) return BlasStatus::kNotInitialized;
  if (value == nullptr) return BlasStatus::kInvalidValue;
  *value = handle->*setting;
  return BlasStatus::kSuccess;
}

BlasStatus create(BlasHandle** handle) {
  if (handle == nullptr) return BlasStatus::kInvalidValue;
  *handle = new BlasHandle;
  return BlasStatus::kSuccess;
}

BlasStatus destroy(const BlasHandle* handle) {
  if (handle == nullptr) return BlasStatus::kNotInitialized;
  delete handle;
  return BlasStatus::kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

BlasStatus cublasCreate_v2(BlasHandle** handle) { return create(handle); }
BlasStatus cublasLtCreate(BlasHandle** handle) { return create(handle); }
BlasStatus cublasDestroy_v2(BlasHandle* handle) { return destroy(handle); }
BlasStatus cublasLtDestroy(BlasHandle* handle) { return destroy(handle); }

BlasStatus cublasSetStream_v2(BlasHandle* handle, void* stream) { return set(handle, &BlasHandle::stream, stream); }
BlasStatus cublasGetStream_v2(BlasHandle* handle, void** stream) { return get(handle, &BlasHandle::stream, stream); }
BlasStatus cublasSetMathMode(BlasHandle* handle, int mode) { return set(handle, &BlasHandle::math_mode, mode); }
BlasStatus cublasGetMathMode(BlasHandle* handle, int* mode) { return get(handle, &BlasHandle::math_mode, mode); }
BlasStatus cublasSetAtomicsMode(BlasHandle* handle, int mode) { return set(handle, &BlasHandle::atomics_mode, mode); }
BlasStatus cublasGetAtomicsMode(BlasHandle* handle, int* mode) { return get(handle, &BlasHandle::atomics_mode, mode); }

BlasStatus cublasSetPointerMode_v2(BlasHandle* handle, int mode) {
  return mode == 0 || mode == 1 ? set(handle, &BlasHandle::pointer_mode, mode) : BlasStatus::kInvalidValue;
}

BlasStatus cublasGetPointerMode_v2(BlasHandle* handle, int* mode) {
  return get(handle, &BlasHandle::pointer_mode, mode);
}

BlasStatus cublasSetWorkspace_v2(BlasHandle* handle, void* workspace, std::size_t /*bytes*/) {
  if (handle == nullptr) return BlasStatus::kNotInitialized;
  return reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0 ? BlasStatus::kSuccess : BlasStatus::kInvalidValue;
}

// The real library answers this without a handle.
BlasStatus cublasGetVersion_v2(BlasHandle* /*handle*/, int* version) {
  const auto real = reinterpret_cast<decltype(&cublasGetVersion_v2)>(dlsym(RTLD_NEXT, __func__));
  return real != nullptr ? real(nullptr, version) : refuse_blas(__func__);
}

#define RECRASH_GEMM_HEAD BlasHandle *handle, int transa, int transb, int m, int n, int k, const void *alpha

// clang-format off
#define RECRASH_GEMMS(LETTER, PLAIN_SUFFIX, TYPE)                                                                     \
  BlasStatus cublas##LETTER##gemm##PLAIN_SUFFIX(RECRASH_GEMM_HEAD, const void* a, int lda, const void* b, int ldb,    \
                                                const void* beta, void* c, int ldc) {                                 \
    return run_gemm({"cublas" #LETTER "gemm", handle, transa, transb, m, n, k, {alpha, beta, TYPE},                   \
                     {a, TYPE, lda}, {b, TYPE, ldb}, {c, TYPE, ldc}});                                                \
  }                                                                                                                   \
  BlasStatus cublas##LETTER##gemmBatched(RECRASH_GEMM_HEAD, const void* a, int lda, const void* b, int ldb,           \
                                         const void* beta, void* c, int ldc, int batch) {                             \
    return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, TYPE},                                  \
                     {a, TYPE, lda}, {b, TYPE, ldb}, {c, TYPE, ldc}, batch, true});                                   \
  }                                                                                                                   \
  BlasStatus cublas##LETTER##gemmStridedBatched(RECRASH_GEMM_HEAD, const void* a, int lda, std::int64_t stride_a,     \
                                                const void* b, int ldb, std::int64_t stride_b, const void* beta,      \
                                                void* c, int ldc, std::int64_t stride_c, int batch) {                 \
    return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, TYPE},                                  \
                     {a, TYPE, lda, stride_a}, {b, TYPE, ldb, stride_b}, {c, TYPE, ldc, stride_c}, batch});           \
  }

#define RECRASH_GEMV(LETTER, TYPE)                                                                                    \
  BlasStatus cublas##LETTER##gemv_v2(BlasHandle* handle, int trans, int m, int n, const void* alpha, const void* a,   \
                                     int lda, const void* x, int incx, const void* beta, void* y, int incy) {         \
    return run_gemv({"cublas" #LETTER "gemv", handle, trans, m, n, {alpha, beta, TYPE},                               \
                     {a, TYPE, lda}, {x, TYPE, incx}, {y, TYPE, incy}});                                              \
  }

RECRASH_GEMMS(S, _v2, BlasType::kFloat)
RECRASH_GEMMS(D, _v2, BlasType::kDouble)
RECRASH_GEMMS(H, , BlasType::kHalf)
RECRASH_GEMV(S, BlasType::kFloat)
RECRASH_GEMV(D, BlasType::kDouble)

BlasStatus cublasSgemmEx(RECRASH_GEMM_HEAD, const void* a, BlasType a_type, int lda, const void* b, BlasType b_type,
                         int ldb, const void* beta, void* c, BlasType c_type, int ldc) {
  return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, BlasType::kFloat},
                   {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc}});
}

BlasStatus cublasGemmEx(RECRASH_GEMM_HEAD, const void* a, BlasType a_type, int lda, const void* b, BlasType b_type,
                        int ldb, const void* beta, void* c, BlasType c_type, int ldc, int compute_type,
                        int /*algorithm*/) {
  return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, scalar_type(compute_type)},
                   {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc}});
}

BlasStatus cublasGemmBatchedEx(RECRASH_GEMM_HEAD, const void* a, BlasType a_type, int lda, const void* b,
                               BlasType b_type, int ldb, const void* beta, void* c, BlasType c_type, int ldc,
                               int batch, int compute_type, int /*algorithm*/) {
  return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, scalar_type(compute_type)},
                   {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc}, batch, true});
}

BlasStatus cublasGemmStridedBatchedEx(RECRASH_GEMM_HEAD, const void* a, BlasType a_type, int lda,
                                      std::int64_t stride_a, const void* b, BlasType b_type, int ldb,
                                      std::int64_t stride_b, const void* beta, void* c, BlasType c_type, int ldc,
                                      std::int64_t stride_c, int batch, int compute_type, int /*algorithm*/) {
  return run_gemm({__func__, handle, transa, transb, m, n, k, {alpha, beta, scalar_type(compute_type)},
                   {a, a_type, lda, stride_a}, {b, b_type, ldb, stride_b}, {c, c_type, ldc, stride_c}, batch});
}
// clang-format on
}
#pragma GCC visibility pop

}  // namespace recrash::vgpu
