// Allocating and freeing.
#include "emulators/virtual/runtime/memory.hpp"

#include <sys/mman.h>

#include "emulators/virtual/runtime/libraries.hpp"
#include "harness/base/sizes.hpp"

namespace recrash::vgpu {
namespace {

constexpr const char* kManaged = "managed memory";
constexpr const char* kPinned = "pinned memory";
constexpr const char* kRegistered = "registered host memory";

// A card gives large allocations whole pages, and packs small ones together.
int64_t room_for(uint64_t bytes) { return round_up(static_cast<int64_t>(bytes), bytes > 1_MiB ? 2_MiB : 512); }

CudaError allocate_on_device(void** out, std::size_t bytes, const void* caller) {
  follow_pytorchs_allocator();
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    if (give(out, nullptr) != kSuccess) return kInvalidValue;
    if (driver.surfaced_error() != kSuccess || bytes == 0) return driver.surfaced_error();
    GpuState& gpu = driver.gpu();
    const CudaError error = take_room(gpu, room_for(std::min<uint64_t>(bytes, kLargestSize)), caller);
    if (error != kSuccess) return error;
    gpu.memory.allocated += round_up(static_cast<int64_t>(bytes), 512);
    return give(
        out, as_pointer(driver.memory.allocate(bytes, DeviceBuffer::Kind::allocation, CudaDriver::current_gpu(), "")));
  });
}

CudaError allocate_on_host(void** out, std::size_t bytes, const char* name) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    const uint64_t start = bytes == 0 ? 0 : map_host_memory(driver, bytes, name);
    return start == 0 && bytes > 0 ? kOutOfMemory : give(out, as_pointer(start));
  });
}

CudaError free_buffer(const void* pointer, bool is_pinned, bool waits = true) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    const DeviceBuffer* const found = driver.memory.mapping_at(as_address(pointer));
    if (pointer == nullptr) return kSuccess;
    if (found == nullptr || found->start != as_address(pointer) ||
        (is_pinned ? found->name != kPinned : found->kind != DeviceBuffer::Kind::allocation && found->name != kManaged))
      return kInvalidValue;
    if (waits) driver.order.wait_on_host_for(found->gpu);
    GpuState& gpu = driver.gpus[found->gpu];
    driver.log_memory(gpu);
    const DeviceBuffer buffer = *driver.memory.unmap(found->start);
    if (buffer.kind == DeviceBuffer::Kind::host)
      return munmap(as_pointer(buffer.start), buffer.bytes) == 0 ? kSuccess : kInvalidValue;
    driver.memory.release(buffer.start);
    gpu.memory.reserved -= room_for(buffer.bytes);
    gpu.memory.allocated -= buffer.is_pool ? 0 : static_cast<int64_t>(buffer.mapped().bytes);
    driver.log_memory(gpu);
    return kSuccess;
  });
}

struct PointerAttributes {
  enum Type : int { unregistered, host, device, managed };

  Type type = unregistered;
  int gpu = -2;
  const void *on_device = nullptr, *on_host = nullptr;
};

PointerAttributes attributes_at(const CudaDriver& driver, const void* pointer) {
  const DeviceBuffer* const buffer = driver.memory.mapping_at(as_address(pointer));
  if (buffer == nullptr) return {.on_host = pointer};
  if (buffer->kind != DeviceBuffer::Kind::host) return {PointerAttributes::device, buffer->gpu, pointer};
  return {buffer->name == kManaged ? PointerAttributes::managed : PointerAttributes::host, buffer->gpu, pointer,
          pointer};
}

}  // namespace

// A new segment of PyTorch's is logged with its first tensor, and its allocator says itself when it has given up.
CudaError take_room(GpuState& gpu, int64_t bytes, const void* caller) {
  if (bytes <= gpu.free_bytes()) {
    gpu.memory.reserved += bytes;
    return kSuccess;
  }
  if (library_holding(caller) != "libc10_cuda.so") log_record(LoggedNoRoom{gpu.memory.gpu, bytes});
  return kOutOfMemory;
}

uint64_t map_host_memory(CudaDriver& driver, uint64_t bytes, const std::string& name) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return 0;
  driver.memory.map({{as_address(start), bytes}, DeviceBuffer::Kind::host, driver.gpu().memory.gpu, name});
  return as_address(start);
}

RECRASH_EXPORT CudaError cudaMalloc(void** out, std::size_t bytes) {
  return allocate_on_device(out, bytes, __builtin_return_address(0));
}

RECRASH_EXPORT CudaError cudaMallocPitch(void** out, std::size_t* pitch, std::size_t width, std::size_t height) {
  *pitch = round_up(static_cast<int64_t>(width), 512);
  return allocate_on_device(out, *pitch * height, __builtin_return_address(0));
}

RECRASH_EXPORT CudaError cudaMallocManaged(void** out, std::size_t bytes) {
  return allocate_on_host(out, bytes, kManaged);
}
RECRASH_EXPORT CudaError cudaHostAlloc(void** out, std::size_t bytes) { return allocate_on_host(out, bytes, kPinned); }
RECRASH_EXPORT CudaError cudaFree(const void* pointer) { return free_buffer(pointer, false); }
RECRASH_EXPORT CudaError cudaFreeAsync(const void* pointer) { return free_buffer(pointer, false, /*waits=*/false); }
RECRASH_EXPORT CudaError cudaFreeHost(const void* pointer) { return free_buffer(pointer, true); }

// The one way to use a GPU again after a fault.
RECRASH_EXPORT CudaError cudaDeviceReset() {
  std::vector<uint64_t> allocations;
  const CudaError error = runtime_call(CallKind::query, [&](CudaDriver& driver) {
    for (const auto& [start, buffer] : driver.memory.mappings()) {
      if (buffer.kind == DeviceBuffer::Kind::allocation && buffer.gpu == CudaDriver::current_gpu())
        allocations.push_back(start);
    }
    driver.recover();
    return kSuccess;
  });
  for (const uint64_t start : allocations) cudaFree(as_pointer(start));
  return error;
}

RECRASH_EXPORT CudaError cudaHostRegister(const void* start, std::size_t bytes) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    if (start == nullptr || bytes == 0 || driver.memory.is_device_address(as_address(start))) return kInvalidValue;
    if (driver.memory.mapping_at(as_address(start)) != nullptr) return kHostMemoryAlreadyRegistered;
    driver.memory.map({{as_address(start), bytes}, DeviceBuffer::Kind::host, CudaDriver::current_gpu(), kRegistered});
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaHostUnregister(const void* start) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    const DeviceBuffer* const buffer = driver.memory.mapping_at(as_address(start));
    return buffer != nullptr && buffer->name == kRegistered && driver.memory.unmap(as_address(start))
               ? kSuccess
               : kHostMemoryNotRegistered;
  });
}

RECRASH_EXPORT CudaError cudaHostGetDevicePointer(const void** out, const void* pointer) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    return attributes_at(driver, pointer).on_device == nullptr ? kInvalidValue : give(out, pointer);
  });
}

RECRASH_EXPORT CudaError cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    if (driver.surfaced_error() != kSuccess) return driver.surfaced_error();
    give(total, card().memory);
    return give(free, std::max<int64_t>(driver.gpu().free_bytes(), 0));
  });
}

RECRASH_EXPORT CudaError cudaPointerGetAttributes(PointerAttributes* out, const void* pointer) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) { return give(out, attributes_at(driver, pointer)); });
}

RECRASH_EXPORT CudaError cuPointerGetAttribute(void* out, int attribute, const void* pointer) {
  enum : int { kMemoryType = 2, kDevicePointer = 3, kIsManaged = 8, kOrdinal = 9 };
  return driver_call(CallKind::query, [&](CudaDriver& driver) {
    const PointerAttributes found = attributes_at(driver, pointer);
    if (found.type == PointerAttributes::unregistered) return kInvalidValue;
    if (attribute == kMemoryType) return give(static_cast<int*>(out), std::min(found.type, PointerAttributes::device));
    if (attribute == kDevicePointer) return give(static_cast<const void**>(out), pointer);
    if (attribute == kIsManaged) return give(static_cast<int*>(out), found.type == PointerAttributes::managed);
    if (attribute == kOrdinal) return give(static_cast<int*>(out), found.gpu);
    throw Unrunnable("the virtual GPU does not know cuPointerGetAttribute's attribute " + std::to_string(attribute));
  });
}

}  // namespace recrash::vgpu
