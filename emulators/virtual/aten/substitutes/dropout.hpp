// Fused dropout. The CPU has a kernel for it, but that draws from the CPU's default generator.
#pragma once

#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones_like.h>

#include "emulators/virtual/aten/generators.hpp"
#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

inline Tensor scale_kept(const Tensor& input, const Tensor& mask, double scale) {
  return widen(input).mul(mask).mul_(scale).to(input.dtype());
}

inline IValues drop(const Tensor& input, double keep, at::ScalarType mask_type, const at::Generator& generator) {
  const Tensor mask = at::empty_like(input, mask_type).bernoulli_(keep, generator);
  return {scale_kept(input, mask, keep > 0 ? 1 / keep : 0), mask};
}

inline IValues native_dropout(const OpCall& call) {
  const Tensor input = call.tensor("input");
  if (call["train"].isBool() && !call["train"].toBool()) return {input.clone(), at::ones_like(input, at::kBool)};
  return drop(input, 1 - call["p"].toDouble(), at::kBool, host_generator(next_seed()));
}

// Here `p` is the probability of keeping an element.
inline IValues fused_dropout(const OpCall& call) {
  return drop(call.tensor("self"), call["p"].toDouble(), at::kByte, call["generator"].toGenerator());
}

inline IValues masked_scale(const OpCall& call) {
  return {scale_kept(call.tensor("self"), call.tensor("mask"), call["scale"].toDouble())};
}

}  // namespace recrash::vgpu::substitutes
