// Says what went wrong, of a trap or of a library's access.
#pragma once

#include "emulators/virtual/checks/places.hpp"

namespace recrash::vgpu {

struct Diagnosis {
  Verdict verdict;
  uint64_t buffer_address = 0;
  bool is_note = false;
};

// Where an access that is within bounds falls. The outcome and the message are left to the caller.
Diagnosis describe_access(const KernelRun& run, const MemoryAccess& access, const ThreadPlace& place);
// The same, where `fault` says who made it, and may have a name for a buffer that has none.
Diagnosis describe_device_access(const DeviceMemory& memory, Fault fault, uint64_t address);

Diagnosis diagnose(const KernelRun& run, const Trap& trap);

// `fault` says who made the access. It was meant for the buffer that one of `pointers` is in, if any is in one.
Diagnosis diagnose_device_access(const DeviceMemory& memory, int gpu, Fault fault, AddressRange access,
                                 const std::vector<std::pair<uint64_t, std::string>>& pointers);

}  // namespace recrash::vgpu
