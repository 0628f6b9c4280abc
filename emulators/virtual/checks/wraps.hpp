#pragma once

#include "emulators/virtual/machine/execute.hpp"

namespace recrash::vgpu {

// The 32-bit arithmetic that wrapped on the way to a stray access's address, if any did. PTX has the same instructions
// for `int` and `unsigned`, and much right code wraps, so this is asked only after a fault, of that one thread.
std::optional<std::string> wrap_behind(const KernelRun& run, const Trap& trap);

}  // namespace recrash::vgpu
