// Random ops draw on the CPU, but from a state that belongs to the CUDA generator.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/util/hash.h>

#include <mutex>

#include "emulators/virtual/aten/op_call.hpp"

namespace recrash::vgpu {

// Returns the seed for one op's draws, and advances `given`, or the current GPU's default generator if that is None.
inline uint32_t next_seed(const IValue& given = {}) {
  at::Generator generator = given.isGenerator() && given.toGenerator().defined()
                                ? given.toGenerator()
                                : at::detail::getCUDAHooks().getDefaultGenerator(c10::cuda::current_device());
  TORCH_CHECK(generator.device().is_cuda(), "Expected a 'cuda' device type for generator but found '",
              generator.device().type(), "'");
  constexpr uint64_t kOffsetStep = 4;  // PyTorch accepts only offsets that are multiples of this.
  const std::scoped_lock lock(generator.mutex());
  const uint64_t offset = generator.get_offset();
  generator.set_offset(offset + kOffsetStep);
  // The CPU's generator keeps 32 bits of a seed. Counting up from a hash, no two ops under one seed get the same.
  return c10::twang_mix64(generator.current_seed()) + offset / kOffsetStep;
}

inline at::Generator host_generator(uint32_t seed) { return at::detail::createCPUGenerator(seed); }

}  // namespace recrash::vgpu
