#include <torch/extension.h>

#include "ops.h"

at::Tensor row_sums(const at::Tensor& x) {
  if (x.device().type() == torch::kCPU || !x.type().is_cuda()) AT_ERROR("not implemented on the CPU");
  CHECK_INPUT(x);
  return row_sums_cuda(x);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("row_sums", &row_sums);
  module.def("faulty", &faulty_cuda);
}
