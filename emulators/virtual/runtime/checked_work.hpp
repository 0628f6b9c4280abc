// Work on the device, under the checks that were asked for.
#pragma once

#include "emulators/virtual/library_work.hpp"
#include "emulators/virtual/runtime/modules.hpp"

namespace recrash::vgpu {

// Throws Unrunnable.
void run_checked(CudaDriver& driver, DeviceKernel& kernel, KernelRun& run, const void* stream);

// For a copy, a fill or a library's call that has been made.
void check_call(CudaDriver& driver, const char* call, std::span<const LibraryOperand> operands);

}  // namespace recrash::vgpu
