// Unwritten memory in copies, and in the calls of cuBLAS and ATen.
#pragma once

#include "emulators/virtual/checks/library_operands.hpp"
#include "emulators/virtual/checks/unwritten/written_memory.hpp"

namespace recrash::vgpu {

// Marks what the call wrote. A copy passes marks on. It is a finding only if it gives the host what a kernel had
// copied from unwritten memory, since programs often fetch more of a buffer than they have filled.
std::optional<Diagnosis> follow_library_call(WrittenMemory& written, const DeviceMemory& memory, const char* call,
                                             std::span<const LibraryOperand> operands);

}  // namespace recrash::vgpu
