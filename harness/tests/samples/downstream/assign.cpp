// Calls a fixed op from another project.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/eye.h>

int main() {
  torch::jit::Stack stack{at::eye(2)};
  c10::Dispatcher::singleton().findSchemaOrThrow("recrash::linear_assignment", "").callBoxed(stack);
  return stack.at(1).toTensor()[0].item<int64_t>() == 1 ? 0 : 1;
}
