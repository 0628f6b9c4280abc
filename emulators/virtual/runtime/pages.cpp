// CUDA's virtual memory management, which guard pages and PyTorch's expandable segments use.
#include "emulators/virtual/runtime/libraries.hpp"
#include "emulators/virtual/runtime/memory.hpp"

namespace recrash::vgpu {
namespace {

// What cuMemCreate makes. It lasts until it is both released and unmapped.
struct PhysicalMemory {
  int gpu = 0;
  uint64_t bytes = 0, mapped_at = 0;
  bool is_released = false, was_mapped = false;
};

struct MemoryLocation {
  int type, gpu;
};

struct PageProperties {
  int type, handle_types;
  MemoryLocation location;
};

struct PageAccess {
  MemoryLocation location;
  int flags;
};

std::map<uint64_t, PhysicalMemory>& physical_memory() {
  static auto* const by_handle = new std::map<uint64_t, PhysicalMemory>;
  return *by_handle;
}

void drop_what_is_unused(CudaDriver& driver) {
  std::erase_if(physical_memory(), [&](const auto& entry) {
    const PhysicalMemory& memory = entry.second;
    if (!memory.is_released || memory.mapped_at != 0) return false;
    driver.gpus[memory.gpu].memory.reserved -= static_cast<int64_t>(memory.bytes);
    driver.log_memory(driver.gpus[memory.gpu]);
    return true;
  });
}

bool is_whole_pages(uint64_t bytes) { return bytes > 0 && bytes % DeviceMemory::kPage == 0; }

}  // namespace

RECRASH_EXPORT CudaError cuMemGetAllocationGranularity(std::size_t* bytes) { return give(bytes, DeviceMemory::kPage); }

RECRASH_EXPORT CudaError cuMemAddressReserve(uint64_t* start, std::size_t bytes, std::size_t alignment) {
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    return is_whole_pages(bytes) ? give(start, driver.memory.reserve(bytes, alignment)) : kInvalidValue;
  });
}

RECRASH_EXPORT CudaError cuMemAddressFree(uint64_t start) {
  return driver_call(CallKind::query,
                     [&](CudaDriver& driver) { return driver.memory.release(start) ? kSuccess : kInvalidValue; });
}

RECRASH_EXPORT CudaError cuMemCreate(uint64_t* handle, std::size_t bytes, const PageProperties* properties) {
  const void* const caller = __builtin_return_address(0);
  follow_pytorchs_allocator();
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    const int gpu = properties->location.gpu;
    if (!is_whole_pages(bytes) || bytes > INT64_MAX || !driver.has_gpu(gpu)) return kInvalidValue;
    if (const CudaError error = take_room(driver.gpus[gpu], static_cast<int64_t>(bytes), caller)) return error;
    physical_memory()[++driver.handles] = {gpu, bytes};
    return give(handle, driver.handles);
  });
}

RECRASH_EXPORT CudaError cuMemRelease(uint64_t handle) {
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    if (!physical_memory().contains(handle)) return kInvalidValue;
    physical_memory().at(handle).is_released = true;
    drop_what_is_unused(driver);
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cuMemMap(uint64_t start, std::size_t bytes, std::size_t offset, uint64_t handle) {
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    const auto found = physical_memory().find(handle);
    if (found == physical_memory().end() || offset != 0 || bytes != found->second.bytes || !is_whole_pages(start) ||
        !driver.memory.is_device_address(start) || driver.memory.mapping_at(start) != nullptr)
      return kInvalidValue;
    PhysicalMemory& memory = found->second;
    if (std::exchange(memory.was_mapped, true))
      throw Unrunnable("the virtual GPU cannot cuMemMap the same memory twice");
    memory.mapped_at = start;
    driver.memory.map({{start, bytes}, DeviceBuffer::Kind::pages, memory.gpu});
    driver.gpus[memory.gpu].memory.allocated += static_cast<int64_t>(bytes);
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cuMemSetAccess(uint64_t start, std::size_t /*bytes*/, const PageAccess* accesses,
                                        std::size_t count) {
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    const DeviceBuffer* const pages = driver.memory.mapping_at(start);
    if (pages == nullptr) return kInvalidValue;
    for (const PageAccess& access : std::span(accesses, count))
      driver.memory.set_peer_access(access.location.gpu, pages->gpu, true);
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cuMemUnmap(uint64_t start, std::size_t bytes) {
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    CudaError error = kInvalidValue;
    for (auto& [handle, memory] : physical_memory()) {
      if (memory.mapped_at == 0 || !AddressRange{start, bytes}.holds(memory.mapped_at)) continue;
      const bool was_pool = driver.memory.unmap(std::exchange(memory.mapped_at, 0))->is_pool;
      driver.gpus[memory.gpu].memory.allocated -= was_pool ? 0 : static_cast<int64_t>(memory.bytes);
      error = kSuccess;
    }
    drop_what_is_unused(driver);
    return error;
  });
}

}  // namespace recrash::vgpu
