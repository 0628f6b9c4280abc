#pragma once

#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {

struct LibraryAccess {
  std::string call, operand;
  bool write = false;
  bool by_a_kernel = false;  // and not by a copy engine, which can reach every GPU
};

// Where the CPU finds a range of device memory. If that is out of bounds, it is a finding and the result is null.
std::byte* checked_view(CudaDriver& driver, AddressRange range, const LibraryAccess& access);

// `caller` is the program's return address.
CudaError take_room(GpuState& gpu, int64_t bytes, const void* caller);

uint64_t map_host_memory(CudaDriver& driver, uint64_t bytes, const std::string& name);

RECRASH_EXPORT CudaError cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, const void* stream);
RECRASH_EXPORT CudaError cudaMemcpy(void* to, const void* from, std::size_t bytes, int kind);

}  // namespace recrash::vgpu
