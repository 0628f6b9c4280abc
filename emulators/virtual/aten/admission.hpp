// Which calls a CPU kernel would accept although CUDA's would not. Such a call is handed to PyTorch's own CUDA kernel,
// which raises its usual error before it launches anything.
#pragma once

#include "emulators/virtual/aten/op_call.hpp"
#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu {

// Whether CUDA's kernel reads this argument on the host if it is a CPU tensor with no dimensions.
inline bool takes_cpu_scalar(const c10::OperatorHandle& op, std::string_view parameter) {
  const std::string_view name = base_name(op);
  if (is_among(name, {"masked_fill", "index_fill"})) return parameter == "value";
  if (name == "_index_put_impl") return parameter == "values";
  if (name == "addcmul") return parameter == "tensor2";
  if (name == "clamp_min" || name == "clamp_max") return op.operator_name().overload_name == "Tensor_out";
  if (name == "lerp") return parameter == "weight";
  if (name.starts_with("_fused_")) return parameter == "lr";
  if (is_among(name, {"floor_divide", "rsub", "heaviside", "copysign", "__irshift__", "where"})) return true;
  if (is_among(name, {"eq", "ne", "lt", "le", "gt", "ge"})) return true;
  return op.hasTag(at::Tag::pointwise) && !name.ends_with("_backward") &&
         !is_among(name, {"addcdiv", "clamp", "equal", "gcd", "lcm", "logaddexp", "logaddexp2", "igamma", "igammac",
                          "nextafter"});
}

// Whether CUDA's kernel takes this argument from the host, whatever its shape.
inline bool takes_cpu_tensor(std::string_view name, std::string_view parameter) {
  if (is_among(name, {"index", "_index_put_impl"})) return parameter == "indices";
  return name == "_nested_from_padded" && parameter == "cpu_nested_shape_example";
}

// Whether CUDA's kernel copies this argument from whichever device has it.
inline bool takes_any_device(const c10::OperatorHandle& op, const c10::Argument& parameter) {
  return is_among(base_name(op), {"fill", "bernoulli"}) && !is_written(parameter);
}

inline bool cuda_accepts_devices(const OpCall& call, c10::Device device) {
  bool accepted = true, has_cpu_scalar = false, has_gpu_input = false;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const c10::Argument& parameter = call.parameter(index);
    for_each_tensor(call.arguments[index], [&](const Tensor& tensor) {
      has_gpu_input |= tensor.is_cuda() && !parameter.is_out();
      if (tensor.device() == device || takes_any_device(call.op, parameter)) return;
      const bool read_on_host = tensor.is_cpu() && !is_written(parameter);
      if (read_on_host && takes_cpu_tensor(base_name(call.op), parameter.name())) return;
      has_cpu_scalar = true;
      accepted &= read_on_host && tensor.dim() == 0 && takes_cpu_scalar(call.op, parameter.name());
    });
  }
  return accepted && (has_gpu_input || !has_cpu_scalar);
}

enum class TypeRule { kAny, kNoIntegers, kCublasProduct, kOneFloatingType };

inline TypeRule type_rule_of(std::string_view name) {
  if (name == "native_layer_norm" || name == "native_group_norm") return TypeRule::kOneFloatingType;
  if (is_among(name, {"mm", "bmm", "addmm", "addbmm", "baddbmm", "addmv"})) return TypeRule::kCublasProduct;
  const bool no_integers = name.starts_with("avg_pool") || name.starts_with("max_pool") ||
                           name.find("upsample_bi") != std::string_view::npos ||
                           name.find("slow_conv") != std::string_view::npos || name == "dot" || name == "vdot";
  return no_integers ? TypeRule::kNoIntegers : TypeRule::kAny;
}

inline bool cuda_accepts_types(const OpCall& call, TypeRule rule) {
  if (rule == TypeRule::kAny) return true;
  if (rule == TypeRule::kOneFloatingType) return !floating_types(call).mixed;
  const at::ScalarType type = call.arguments[0].toTensor().scalar_type();
  if (!c10::isIntegralType(type, true)) return true;
  if (rule == TypeRule::kNoIntegers) return false;
  // CUDA's products may launch a copy before they look at the type, so their error is raised here.
  const std::string_view name = base_name(call.op);
  const char* kernel = name == "addmv" ? "addmv_impl" : name == "bmm" || name == "baddbmm" ? "baddbmm" : "addmm";
  const bool empty = std::any_of(call.arguments.begin(), call.arguments.begin() + (call.has("beta") ? 3 : 2),
                                 [](const IValue& operand) { return operand.toTensor().numel() == 0; });
  TORCH_CHECK_NOT_IMPLEMENTED(empty, '"', kernel, "_cuda\" not implemented for '", type, "'");
  return true;
}

}  // namespace recrash::vgpu
