// A function's per-thread arrays share one variable, its depot. The compiler makes the address of each as
// `add.u64 r, %SP, offset`, which is all that tells them apart.
#pragma once

#include "emulators/virtual/machine/device_memory.hpp"

namespace recrash::vgpu {

// The offset, if the instruction is one of those.
std::optional<uint64_t> local_array_offset(const Instruction& instruction);

// Moves the arrays apart, so that an overrun lands in a gap even if nothing is known of its pointer. Returns where they
// then are in the depot; or the whole of it, if it is not used in the compiler's usual way.
std::vector<AddressRange> spread_local_arrays(FunctionBody& body, Variable& depot);

}  // namespace recrash::vgpu
