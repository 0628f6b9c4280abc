// The fused LSTM and GRU cells. A workspace holds what a cell's backward pass needs, and is as large as CUDA's.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/sigmoid_backward.h>
#include <ATen/ops/tanh_backward.h>
#include <ATen/ops/zeros_like.h>

#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

inline Tensor biased_gates(const OpCall& call, const std::string& side) {
  const Tensor gates = widen(call.tensor(side + "_gates")), bias = call.tensor(side + "_bias");
  return bias.defined() ? gates + widen(bias) : gates;
}

inline IValues results_as(at::ScalarType type, std::initializer_list<Tensor> tensors) {
  IValues results;
  for (const Tensor& tensor : tensors) results.emplace_back(tensor.defined() ? tensor.to(type).contiguous() : tensor);
  return results;
}

inline Tensor bias_gradient(const OpCall& call, const Tensor& of_gates) {
  return call["has_bias"].toBool() ? of_gates.sum(0) : Tensor();
}

inline IValues lstm_cell(const OpCall& call) {
  const std::vector<Tensor> gates = (biased_gates(call, "input") + biased_gates(call, "hidden")).chunk(4, 1);
  const Tensor in = gates[0].sigmoid(), forget = gates[1].sigmoid(), candidate = gates[2].tanh();
  const Tensor out = gates[3].sigmoid(), cell = forget * widen(call.tensor("cx")) + in * candidate;
  return results_as(call.tensor("cx").scalar_type(),
                    {out * cell.tanh(), cell, at::cat({in, forget, candidate, out}, 1)});
}

inline IValues lstm_cell_backward(const OpCall& call) {
  if (!call.tensor("grad_hy").defined() && !call.tensor("grad_cy").defined()) return {Tensor(), Tensor(), Tensor()};
  const std::vector<Tensor> gates = widen(call.tensor("workspace")).chunk(4, 1);
  const Tensor &in = gates[0], &forget = gates[1], &candidate = gates[2], &out = gates[3];
  const Tensor squashed = widen(call.tensor("cy")).tanh();
  const auto or_zeros = [&](const Tensor& given) { return given.defined() ? widen(given) : at::zeros_like(squashed); };
  const Tensor of_hidden = or_zeros(call.tensor("grad_hy"));
  const Tensor of_cell = or_zeros(call.tensor("grad_cy")) + at::tanh_backward(of_hidden * out, squashed);
  const Tensor of_gates = at::cat(
      {at::sigmoid_backward(of_cell * candidate, in), at::sigmoid_backward(of_cell * widen(call.tensor("cx")), forget),
       at::tanh_backward(of_cell * in, candidate), at::sigmoid_backward(of_hidden * squashed, out)},
      1);
  return results_as(call.tensor("cx").scalar_type(), {of_gates, of_cell * forget, bias_gradient(call, of_gates)});
}

inline IValues gru_cell(const OpCall& call) {
  const std::vector<Tensor> input = biased_gates(call, "input").chunk(3, 1);
  const std::vector<Tensor> hidden = biased_gates(call, "hidden").chunk(3, 1);
  const Tensor reset = (input[0] + hidden[0]).sigmoid(), update = (input[1] + hidden[1]).sigmoid();
  const Tensor candidate = (input[2] + reset * hidden[2]).tanh(), state = widen(call.tensor("hx"));
  return results_as(call.tensor("hx").scalar_type(), {candidate + update * (state - candidate),
                                                      at::cat({reset, update, candidate, state, hidden[2]}, 1)});
}

inline IValues gru_cell_backward(const OpCall& call) {
  const std::vector<Tensor> saved = widen(call.tensor("workspace")).chunk(5, 1);
  const Tensor &reset = saved[0], &update = saved[1], &candidate = saved[2], &state = saved[3], &recurrent = saved[4];
  const Tensor gradient = widen(call.tensor("grad_hy")), of_state = gradient * update;
  const Tensor of_candidate = at::tanh_backward(gradient - of_state, candidate);
  const Tensor of_reset = at::sigmoid_backward(of_candidate * recurrent, reset);
  const Tensor of_update = at::sigmoid_backward(gradient * (state - candidate), update);
  const Tensor of_input = at::cat({of_reset, of_update, of_candidate}, 1);
  const Tensor of_hidden = at::cat({of_reset, of_update, of_candidate * reset}, 1);
  return results_as(call.tensor("workspace").scalar_type(),
                    {of_input, of_hidden, of_state, bias_gradient(call, of_input), bias_gradient(call, of_hidden)});
}

}  // namespace recrash::vgpu::substitutes
