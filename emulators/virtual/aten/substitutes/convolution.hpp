// cuDNN's and the depthwise convolutions, and cuDNN's spatial transformer. PyTorch's own code still checks the
// arguments and chooses among them.
#pragma once

#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/affine_grid_generator_backward.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/grid_sampler_2d.h>
#include <ATen/ops/grid_sampler_2d_backward.h>

#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

// cuDNN works with the channels last if either operand has them so, except in float64.
inline at::MemoryFormat cudnn_format(const Tensor& input, const Tensor& weight) {
  if (input.scalar_type() == at::kDouble || weight.dim() < 4) return at::MemoryFormat::Contiguous;
  const at::MemoryFormat format = input.suggest_memory_format();
  return format == at::MemoryFormat::Contiguous ? weight.suggest_memory_format() : format;
}

inline IValues convolution(const OpCall& call) {
  const std::string_view name = base_name(call.op);
  const Tensor input = call.tensor("self"), weight = call.tensor("weight");
  TORCH_CHECK(input.is_floating_point(), name, " is not implemented for '", input.scalar_type(), "' on CUDA");
  const bool depthwise = !call.has("groups"), transposed = call.has("output_padding");
  const std::vector<int64_t> output_padding =
      transposed ? call["output_padding"].toIntVector() : std::vector<int64_t>(input.dim() - 2);
  Tensor output = at::convolution(widen(input), widen(weight), widen(call.tensor("bias")), call["stride"].toIntVector(),
                                  call["padding"].toIntVector(), call["dilation"].toIntVector(), transposed,
                                  output_padding, depthwise ? input.size(1) : call["groups"].toInt());
  if (call.has("z")) output.add_(call.tensor("z"), call["alpha"].isNone() ? 1 : call["alpha"].toScalar());
  if (name.ends_with("relu")) output.relu_();
  const at::MemoryFormat format = depthwise ? at::MemoryFormat::Contiguous : cudnn_format(input, weight);
  return {output.to(input.scalar_type()).contiguous(format)};
}

inline IValues convolution_backward(const OpCall& call) {
  IValues gradients = run_widened(call, Widening::kAllResults);
  const at::MemoryFormat format = cudnn_format(call.tensor("input"), call.tensor("weight"));
  for (const size_t index : {0, 1}) {
    gradients[index] = map_tensors(gradients[index], [&](const Tensor& tensor) { return tensor.contiguous(format); });
  }
  return gradients;
}

// cuDNN's sampler is bilinear, pads with zeros and aligns the corners.
constexpr int64_t kBilinear = 0, kZeroPadding = 0;

inline IValues grid_sampler(const OpCall& call) {
  const Tensor input = call.tensor("self");
  return {
      at::grid_sampler_2d(widen(input), widen(call.tensor("grid")), kBilinear, kZeroPadding, true).to(input.dtype())};
}

inline IValues grid_sampler_backward(const OpCall& call) {
  const Tensor input = call.tensor("self");
  const auto [of_input, of_grid] =
      at::grid_sampler_2d_backward(widen(call.tensor("grad_output")), widen(input), widen(call.tensor("grid")),
                                   kBilinear, kZeroPadding, true, {true, true});
  return {of_input.to(input.dtype()), of_grid.to(input.dtype())};
}

inline IValues affine_grid(const OpCall& call) {
  const Tensor& operand = call.arguments[0].toTensor();
  const std::array size{call["N"].toInt(), call["C"].toInt(), call["H"].toInt(), call["W"].toInt()};
  const Tensor result = call.has("theta") ? at::affine_grid_generator(widen(operand), size, true)
                                          : at::affine_grid_generator_backward(widen(operand), size, true);
  return {result.to(operand.dtype()).contiguous()};
}

}  // namespace recrash::vgpu::substitutes
