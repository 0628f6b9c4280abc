// What a kernel needs of the card, and so how it may be launched.
#pragma once

#include "emulators/virtual/runtime/modules.hpp"

namespace recrash::vgpu {

struct KernelNeeds {
  KernelNeeds(CudaDriver& driver, DeviceKernel& kernel);

  // That fit on one SM.
  [[nodiscard]] int64_t resident_blocks(int64_t threads, int64_t dynamic_shared) const;
  // The error that CUDA gives such a launch, and why.
  [[nodiscard]] std::optional<std::pair<CudaError, std::string>> objection(Dim3 grid, Dim3 block,
                                                                           uint64_t dynamic_shared) const;

  const KernelProgram& program;
  int64_t registers = 0;  // a thread; 0 if that is not known
  int64_t local_bytes = 0, static_shared = 0, most_dynamic_shared = 0, most_threads = 0;
};

}  // namespace recrash::vgpu
