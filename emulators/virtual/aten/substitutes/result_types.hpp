// Ops that only on CUDA take these types, or give a result of another type than their operands'.
#pragma once

#include <ATen/ops/addmm.h>
#include <ATen/ops/baddbmm.h>

#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

inline IValues softmax(const OpCall& call) {
  if (!call["half_to_float"].toBool()) return call.run_cpu_kernel();
  TORCH_CHECK(call.tensor("self").scalar_type() == at::kHalf, "conversion is supported for Half type only");
  return OpCall{call.op, {widen(call.tensor("self")), call["dim"], false}}.run_cpu_kernel();
}

inline IValues softmax_backward(const OpCall& call) {
  OpCall same_types = call;
  same_types.arguments[call.index_of("input_dtype")] = call.tensor("grad_output").scalar_type();
  return {same_types.run_cpu_kernel()[0].toTensor().to(call["input_dtype"].toScalarType())};
}

inline IValues histc(const OpCall& call) {
  const Tensor input = call.tensor("self");
  if (input.is_floating_point()) return call.run_cpu_kernel();
  OpCall real = call;
  real.arguments[0] = input.to(at::kDouble);
  return {real.run_cpu_kernel()[0].toTensor().to(input.dtype())};
}

// The overloads of mm, bmm, addmm and baddbmm that take an `out_dtype`.
inline IValues typed_product(const OpCall& call) {
  const size_t first = call.has("beta") ? 1 : 0;
  const Tensor &left = call.arguments[first].toTensor(), &right = call.arguments[first + 1].toTensor();
  const at::ScalarType type = call["out_dtype"].toScalarType();
  TORCH_CHECK(left.dtype() == right.dtype(), "input dtypes must be the same");
  TORCH_CHECK(type == left.scalar_type() || (type == at::kFloat && is_narrow(left)),
              "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs");
  const std::string_view name = base_name(call.op);
  if (first == 0) return {(name == "mm" ? widen(left).mm(widen(right)) : widen(left).bmm(widen(right))).to(type)};
  const Tensor addend = widen(call.tensor("self"));
  const at::Scalar beta = call["beta"].toScalar(), alpha = call["alpha"].toScalar();
  return {(name == "addmm" ? at::addmm(addend, widen(left), widen(right), beta, alpha)
                           : at::baddbmm(addend, widen(left), widen(right), beta, alpha))
              .to(type)};
}

}  // namespace recrash::vgpu::substitutes
