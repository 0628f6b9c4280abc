// Which calls a CPU kernel would accept although CUDA's would not. Such a call is handed to PyTorch's own CUDA kernel,
// which raises its usual error before it launches anything.
#pragma once

#include "emulators/virtual/aten/op_call.hpp"
#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu {

// Whether CUDA's kernel reads this argument on the host if it is a CPU tensor with no dimensions.
inline bool takes_cpu_scalar(const c10::OperatorHandle& op, std::string_view parameter) {
  const std::string_view name = base_name(op);
  if (is_among(name, {"fill", "masked_fill", "index_fill"})) return parameter == "value";
  if (name == "_index_put_impl") return parameter == "values";
  if (name == "addcmul") return parameter == "tensor2";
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
  if (name == "bernoulli") return parameter == "p";
  return name == "_nested_from_padded" && parameter == "cpu_nested_shape_example";
}

inline bool cuda_accepts_devices(const OpCall& call, c10::Device device) {
  bool accepted = true;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    const c10::Argument& parameter = call.parameter(index);
    for_each_tensor(call.arguments[index], [&](const Tensor& tensor) {
      if (tensor.device() == device) return;
      const std::string_view name = base_name(call.op);
      // These two copy the argument from wherever it is.
      if ((name == "fill" && parameter.name() == "value") || (name == "bernoulli" && parameter.name() == "p")) return;
      accepted &= tensor.is_cpu() && !is_written(parameter) &&
                  (takes_cpu_tensor(name, parameter.name()) ||
                   (tensor.dim() == 0 && takes_cpu_scalar(call.op, parameter.name())));
    });
  }
  return accepted;
}

enum class TypeRule { kAny, kNoIntegers, kOneFloatingType };

inline TypeRule type_rule_of(std::string_view name) {
  if (name == "native_layer_norm" || name == "native_group_norm") return TypeRule::kOneFloatingType;
  const bool no_integers =
      name.starts_with("slow_conv") || name.starts_with("avg_pool") || name.starts_with("max_pool") ||
      name.find("upsample_bi") != std::string_view::npos ||
      is_among(name, {"mm", "bmm", "addmm", "addbmm", "baddbmm", "addmv", "dot", "vdot", "_slow_conv2d_forward"});
  return no_integers ? TypeRule::kNoIntegers : TypeRule::kAny;
}

inline bool cuda_accepts_types(const OpCall& call, TypeRule rule) {
  if (rule == TypeRule::kAny) return true;
  if (rule == TypeRule::kOneFloatingType) return !floating_types(call).mixed;
  return !c10::isIntegralType(call.arguments[0].toTensor().scalar_type(), true);
}

}  // namespace recrash::vgpu
