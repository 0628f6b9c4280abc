// Runs a CPU kernel in float32 on 16-bit arguments: where CUDA accumulates so, or the CPU has no 16-bit kernel.
#pragma once

#include <unordered_map>

#include "emulators/virtual/aten/op_call.hpp"

namespace recrash::vgpu {

enum class Widening {
  kNone,
  kAllResults,     // Every result has the arguments' type.
  kStatistics,     // The results after the first are statistics, and stay float32.
  kNormGradients,  // The results after the first have the type of the weight or bias.
};

inline Widening widening_of(std::string_view name) {
  if (is_among(name,
               {"native_layer_norm", "native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update"})) {
    return Widening::kStatistics;
  }
  if (is_among(name, {"native_layer_norm_backward", "native_batch_norm_backward", "batch_norm_backward"})) {
    return Widening::kNormGradients;
  }
  const bool is_product =
      name.starts_with("slow_conv") || name.starts_with("_slow_conv") ||
      is_among(name, {"mm", "bmm", "addmm", "addbmm", "baddbmm", "addmv", "dot", "vdot", "_addmm_activation",
                      "convolution_backward", "_native_multi_head_attention", "_transformer_encoder_layer_fwd"});
  const bool lacks_cpu_kernel = name.starts_with("_fft_") || name.starts_with("avg_pool3d") ||
                                name.starts_with("multi_margin_loss") || name.starts_with("multilabel_margin_loss") ||
                                name.find("2d_aa") != std::string_view::npos ||
                                is_among(name, {"rrelu_with_noise", "round", "polygamma", "trace"});
  return is_product || lacks_cpu_kernel ? Widening::kAllResults : Widening::kNone;
}

inline bool is_narrow(const Tensor& tensor) {
  if (!tensor.defined()) return false;
  const at::ScalarType type = tensor.scalar_type();
  return type == at::kHalf || type == at::kBFloat16 || type == at::kComplexHalf;
}

// Returns a tensor of any other type, or an undefined one, as it is.
inline Tensor widen(const Tensor& tensor) {
  return is_narrow(tensor) ? tensor.to(tensor.is_complex() ? at::kComplexFloat : at::kFloat) : tensor;
}

inline Tensor narrow_to(const Tensor& tensor, at::ScalarType real_type) {
  if (tensor.scalar_type() == at::kComplexFloat) return tensor.to(c10::toComplexType(real_type));
  return tensor.scalar_type() == at::kFloat ? tensor.to(real_type) : tensor;
}

struct FloatingTypes {
  std::optional<at::ScalarType> narrow;  // the real type of the first 16-bit tensor
  bool mixed = false;
};

inline FloatingTypes floating_types(const OpCall& call) {
  FloatingTypes types;
  std::optional<at::ScalarType> first;
  for (const IValue& argument : call.arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      const at::ScalarType type = c10::toRealValueType(tensor.scalar_type());
      if (!c10::isFloatingType(type) || tensor.unsafeGetTensorImpl()->is_wrapped_number()) return;
      if (is_narrow(tensor) && !types.narrow) types.narrow = type;
      if (!first) first = type;
      types.mixed |= type != *first;
    });
  }
  return types;
}

inline IValues run_widened(const OpCall& call, Widening widening) {
  if (widening == Widening::kNone) return call.run_cpu_kernel();
  const FloatingTypes types = floating_types(call);
  // Widening must not hide the error in a product of two types.
  if (!types.narrow || (types.mixed && widening == Widening::kAllResults)) return call.run_cpu_kernel();

  OpCall wide{call.op, {}};
  for (const IValue& argument : call.arguments) wide.arguments.push_back(map_tensors(argument, widen));
  IValues results = wide.run_cpu_kernel();

  std::unordered_map<const c10::TensorImpl*, Tensor> written;
  for (size_t index = 0; index < call.arguments.size(); ++index) {
    // Batch norm's schema does not say that it updates its running statistics.
    const bool changed = is_written(call.parameter(index)) || call.parameter(index).name().starts_with("running_");
    if (!changed || !call.arguments[index].isTensor() || !call.arguments[index].toTensor().defined()) continue;
    const Tensor &original = call.arguments[index].toTensor(), &copy = wide.arguments[index].toTensor();
    if (!original.is_same(copy)) original.resize_(copy.sizes()).copy_(copy);
    written[copy.unsafeGetTensorImpl()] = original;
  }

  const bool narrow_parameters = is_narrow(call.tensor("weight")) || is_narrow(call.tensor("bias"));
  const bool narrow_all =
      widening == Widening::kAllResults || (widening == Widening::kNormGradients && narrow_parameters);
  for (size_t index = 0; index < results.size(); ++index) {
    results[index] = map_tensors(results[index], [&](const Tensor& result) {
      if (const auto found = written.find(result.unsafeGetTensorImpl()); found != written.end()) return found->second;
      return index == 0 || narrow_all ? narrow_to(result, *types.narrow) : result;
    });
  }
  return results;
}

}  // namespace recrash::vgpu
