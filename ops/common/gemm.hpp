#pragma once

#include <ATen/core/Tensor.h>

namespace recrash::ops {

// out = a b, for batches of matrices of one type. What `out` held is ignored.
// It goes through the dispatcher, so that its scratch counts as a library's, like cuBLAS's.
void multiply_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b);

// out = beta out + alpha a b, on the CPU. Half types are multiplied in float32, a piece at a time,
// because ATen's own half product is a hundred times slower there.
void cpu_multiply_add(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, double beta, double alpha);

}  // namespace recrash::ops
