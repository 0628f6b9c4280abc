// An extension as users write them, for the tests of `recrash build`.
#pragma once

#include <ATen/ATen.h>

#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda() && x.is_contiguous(), #x " must be a contiguous CUDA tensor")

at::Tensor row_sums_cuda(const at::Tensor& x);
at::Tensor faulty_cuda(const at::Tensor& x, const std::string& defect);
