// The matrix product behind every cuBLAS call that the virtual GPU runs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace recrash::vgpu {

// The values are cudaDataType's.
enum class BlasType : int { kFloat = 0, kDouble = 1, kHalf = 2, kBfloat16 = 14 };

constexpr std::size_t size_of(BlasType type) {
  return type == BlasType::kDouble ? 8 : type == BlasType::kFloat ? 4 : 2;
}

// A matrix in the host's view. `first` is its element (0, 0), and the steps are in elements.
struct BlasMatrix {
  void* first = nullptr;
  BlasType type = BlasType::kFloat;
  std::int64_t row_step = 0, column_step = 0;
};

// c = alpha a b + beta c, where a is m by k and b is k by n. If beta is 0, c is not read.
struct BlasProduct {
  std::int64_t m = 0, n = 0, k = 0;
  double alpha = 1, beta = 0;
  BlasMatrix a, b, c;
};

double read_blas_scalar(const void* address, BlasType type);

// Sums in double if c is double, and otherwise in float.
void compute_product(const BlasProduct& product);

}  // namespace recrash::vgpu
