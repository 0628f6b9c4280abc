// cuDNN's batch norm, the steps of synchronised batch norm, and the gradient of the fused RMS norm.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/native_batch_norm_backward.h>

#include <numeric>

#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

// PyTorch chooses cuDNN only where the parameters and statistics have at least 32 bits.
inline IValues cudnn_batch_norm(const OpCall& call) {
  const Tensor input = call.tensor("input");
  const auto [output, mean, inverse_deviation] = at::native_batch_norm(
      widen(input), call.tensor("weight"), call.tensor("bias"), call.tensor("running_mean"), call.tensor("running_var"),
      call["training"].toBool(), call["exponential_average_factor"].toDouble(), call["epsilon"].toDouble());
  return {output.to(input.dtype()), mean, inverse_deviation, at::empty({0}, at::kByte)};
}

inline IValues cudnn_batch_norm_backward(const OpCall& call) {
  const Tensor input = call.tensor("input");
  const auto [of_input, of_weight, of_bias] = at::native_batch_norm_backward(
      widen(call.tensor("grad_output")), widen(input), call.tensor("weight"), {}, {}, call.tensor("save_mean"),
      call.tensor("save_var"), true, call["epsilon"].toDouble(), {true, true, true});
  return {of_input.to(input.dtype()), of_weight, of_bias};
}

inline std::vector<int64_t> axes_between(int64_t first, int64_t end) {
  std::vector<int64_t> axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

inline std::vector<int64_t> all_but_channels(const Tensor& input) {
  std::vector<int64_t> axes = axes_between(1, input.dim());
  axes[0] = 0;
  return axes;
}

// The argument, which has one value a channel, shaped to broadcast over the input.
inline Tensor per_channel(const OpCall& call, std::string_view name) {
  std::vector<int64_t> shape(call.tensor("input").dim(), 1);
  shape[1] = -1;
  return widen(call.tensor(name)).reshape(shape);
}

inline Tensor centred_input(const OpCall& call) { return widen(call.tensor("input")) - per_channel(call, "mean"); }

inline IValues batch_norm_stats(const OpCall& call) {
  const Tensor input = widen(call.tensor("input"));
  const std::vector<int64_t> axes = all_but_channels(input);
  return {input.mean(axes), input.var(axes, false).add(call["eps"].toDouble()).rsqrt()};
}

inline IValues batch_norm_elemt(const OpCall& call) {
  const Tensor output = centred_input(call) * per_channel(call, "invstd");
  if (call.tensor("weight").defined()) output.mul_(per_channel(call, "weight"));
  if (call.tensor("bias").defined()) output.add_(per_channel(call, "bias"));
  return {output.to(call.tensor("input").dtype())};
}

// Pools the statistics of several processes, each of which gives a row.
inline IValues batch_norm_gather_stats(const OpCall& call) {
  const Tensor means = call.tensor("mean").to(at::kDouble);
  const double epsilon = call["eps"].toDouble(), momentum = call["momentum"].toDouble();
  const Tensor counts = call.has("counts") ? call.tensor("counts").to(at::kDouble).unsqueeze(1)
                                           : at::full({means.size(0), 1}, call["count"].toInt(), at::kDouble);
  const Tensor variances = call.tensor("invstd").to(at::kDouble).pow(-2).sub(epsilon);
  const Tensor total = counts.sum(), mean = (means * counts).sum(0) / total;
  const Tensor squares = ((variances + (means - mean).square()) * counts).masked_fill(counts.eq(0), 0).sum(0);
  const auto update = [&](const Tensor& running, const Tensor& value) {
    if (running.defined()) running.copy_(running.to(at::kDouble).lerp(value, momentum));
  };
  update(call.tensor("running_mean"), mean);
  update(call.tensor("running_var"), squares / total.sub(1));
  const at::ScalarType type = call.tensor("mean").scalar_type();
  return {mean.to(type), (squares / total).add(epsilon).rsqrt().to(type)};
}

inline IValues batch_norm_backward_reduce(const OpCall& call) {
  const Tensor gradient = widen(call.tensor("grad_out")), weight = call.tensor("weight");
  const std::vector<int64_t> axes = all_but_channels(gradient);
  const Tensor sum = gradient.sum(axes), centred_sum = (gradient * centred_input(call)).sum(axes);
  const at::ScalarType type = (weight.defined() ? weight : sum).scalar_type();
  const auto if_asked = [&](std::string_view flag, const Tensor& value) {
    return call[flag].toBool() ? value : Tensor();
  };
  return {if_asked("input_g", sum), if_asked("input_g", centred_sum),
          if_asked("weight_g", (centred_sum * call.tensor("invstd")).to(type)), if_asked("bias_g", sum.to(type))};
}

inline IValues batch_norm_backward_elemt(const OpCall& call) {
  const Tensor scale = per_channel(call, "invstd");
  const Tensor through_statistics =
      per_channel(call, "sum_dy") + centred_input(call) * scale.square() * per_channel(call, "sum_dy_xmu");
  const Tensor result = (widen(call.tensor("grad_out")) - through_statistics / call.tensor("count").sum()) * scale;
  if (call.tensor("weight").defined()) result.mul_(per_channel(call, "weight"));
  return {result.to(call.tensor("input").dtype())};
}

inline IValues rms_norm_backward(const OpCall& call) {
  const Tensor input = call.tensor("input"), weight = call.tensor("weight"), gradient = widen(call.tensor("grad_out"));
  const auto rank = static_cast<int64_t>(call["normalized_shape"].toListRef().size());
  const Tensor scale = call.tensor("rstd"), normalized = widen(input) * scale;
  const Tensor weighted = weight.defined() ? gradient * widen(weight) : gradient;
  const Tensor projection = (weighted * normalized).mean(axes_between(input.dim() - rank, input.dim()), true);
  const c10::List<bool> wanted = call["output_mask"].toBoolList();
  Tensor of_input, of_weight;
  if (wanted.get(0)) of_input = ((weighted - normalized * projection) * scale).to(input.dtype()).contiguous();
  if (wanted.get(1) && weight.defined()) {
    of_weight = (gradient * normalized).sum_to_size(weight.sizes()).to(weight.dtype());
  }
  return {of_input, of_weight};
}

}  // namespace recrash::vgpu::substitutes
