// What becomes of each of ATen's ops on the virtual GPU.
#pragma once

#include "emulators/virtual/aten/op_call.hpp"
#include "emulators/virtual/aten/substitutes/table.hpp"

namespace recrash::vgpu {

enum class OpRoute {
  kUntouched,  // It launches nothing, or only through other ops.
  kHost,       // A CPU kernel or a substitute runs on views of its tensors.
  kComposite,  // PyTorch's portable version, made of other ops, replaces a fused kernel.
  kDeclined,   // It asks whether to use cuDNN, and the answer is no.
  kRefused,
};

inline bool launches_nothing(std::string_view name) {
  return is_among(
      name, {"empty", "empty_strided", "_efficientzerotensor", "resize", "set", "is_set_to", "as_strided", "view",
             "view_as_real", "view_as_complex", "unfold", "_reshape_alias", "_local_scalar_dense", "record_stream",
             "_fused_sdp_choice", "_nested_view_from_buffer", "_nested_compute_contiguous_strides_offsets"});
}

// These have no CUDA kernel in the dispatcher, yet launch one.
inline bool bypasses_dispatcher(const c10::OperatorName& op) {
  const std::string overload = c10::toString(op);
  return is_among(overload, {"aten::copy_", "aten::conj_physical_", "aten::mode.values", "aten::kaiser_window",
                             "aten::kaiser_window.periodic", "aten::kaiser_window.beta"});
}

inline OpRoute dense_route(const c10::OperatorHandle& op) {
  using c10::DispatchKey;
  const std::string_view name = base_name(op);
  if (is_among(name, {"_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"})) return OpRoute::kDeclined;
  if (bypasses_dispatcher(op.operator_name())) return OpRoute::kHost;
  if (!op.hasKernelForDispatchKey(DispatchKey::CUDA) || launches_nothing(name)) return OpRoute::kUntouched;
  if (name.starts_with("quantize_per_") || name.ends_with("_quantized_tensor")) return OpRoute::kRefused;
  if (op.hasKernelForDispatchKey(DispatchKey::CPU) || substitute_for(op.operator_name()) != nullptr ||
      name == "_fused_rms_norm") {
    return OpRoute::kHost;
  }
  return op.hasKernelForDispatchKey(DispatchKey::CompositeExplicitAutograd) ? OpRoute::kComposite : OpRoute::kRefused;
}

// Most sparse and nested ops only call dense ones. The rest run on copies of their tensors.
inline bool launches_for_layout(std::string_view name, c10::DispatchKey key) {
  if (key == c10::DispatchKey::NestedTensorCUDA) {
    return name.starts_with("_scaled_dot_product") ||
           is_among(name, {"bmm", "to_padded_tensor", "_native_multi_head_attention", "_transform_bias_rescale_qkv",
                           "_nested_tensor_softmax_with_shape", "_transformer_encoder_layer_fwd", "native_layer_norm",
                           "native_layer_norm_backward"});
  }
  return name.starts_with("_to_sparse") || name.starts_with("_sparse_softmax") ||
         name.starts_with("_sparse_log_softmax") ||
         is_among(name,
                  {"add", "mul", "addmm", "addmv", "bmm", "baddbmm", "hspmm", "sspaddmm", "index_select", "sparse_mask",
                   "sparse_sampled_addmm", "triangular_solve", "_coalesce", "_sparse_csr_prod", "_sparse_csr_sum",
                   "_sparse_mask_projection", "_sparse_sparse_matmul", "_sparse_sum_backward", "_spsolve"});
}

// `key` is SparseCUDA, SparseCsrCUDA or NestedTensorCUDA.
inline OpRoute layout_route(const c10::OperatorHandle& op, c10::DispatchKey key) {
  if (!op.hasKernelForDispatchKey(key) || !launches_for_layout(base_name(op), key)) return OpRoute::kUntouched;
  const auto cpu_key =
      c10::toRuntimePerBackendFunctionalityKey(c10::toFunctionalityKey(key), c10::BackendComponent::CPUBit);
  return op.hasKernelForDispatchKey(cpu_key) ? OpRoute::kHost : OpRoute::kRefused;
}

}  // namespace recrash::vgpu
