// Copying and filling, with each side held to its buffer.
#include <cstring>

#include "emulators/virtual/runtime/checked_work.hpp"
#include "emulators/virtual/runtime/memory.hpp"
#include "harness/base/poison.hpp"

namespace recrash::vgpu {
namespace {

enum CopyKind : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kByAddress };

// Mapped pages may join their neighbours.
bool is_within_bounds(const CudaDriver& driver, AddressRange range, bool by_a_kernel) {
  const DeviceBuffer* const buffer =
      card().check_bounds ? driver.memory.buffer_at(range.start) : driver.memory.mapping_at(range.start);
  if (buffer == nullptr || (by_a_kernel && !driver.memory.can_reach(CudaDriver::current_gpu(), *buffer))) return false;
  if ((card().check_bounds ? AddressRange(*buffer) : buffer->mapped()).holds(range.start, range.bytes)) return true;
  return buffer->kind == DeviceBuffer::Kind::pages &&
         is_within_bounds(driver, {buffer->end(), range.end() - buffer->end()}, by_a_kernel);
}

struct CopiedRows {
  const void* start;
  std::size_t pitch;
  bool is_on_device;  // as the call says
};

std::byte* side_of_copy(CudaDriver& driver, CopiedRows rows, std::size_t width, std::size_t height, bool write) {
  const AddressRange range{as_address(rows.start), rows.pitch * (height - 1) + width};
  const bool is_cudas =
      driver.memory.is_device_address(range.start) || driver.memory.mapping_at(range.start) != nullptr;
  if (!rows.is_on_device && !is_cudas) return driver.memory.view(range.start);
  return checked_view(driver, range, {"cudaMemcpy", write ? "its destination" : "its source", write});
}

using RowShape = std::array<int64_t, 2>;

RowShape row_shape(std::size_t outer, std::size_t inner) {
  return {static_cast<int64_t>(outer), static_cast<int64_t>(inner)};
}

LibraryOperand rows_at(const void* start, const RowShape& sizes, const RowShape& strides, LibraryOperand::Use use,
                       const void* stream) {
  return {use,   "device memory", start, 1, sizes.size(), sizes.data(), strides.data(), CudaDriver::current_gpu(),
          stream};
}

// A copy to memory that is not pinned has to wait, even if it was not asked to. One within the device never waits,
// though it may give an earlier error.
CudaError copy_rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                    std::size_t height, int kind, const void* stream, bool waits) {
  driver_call(CallKind::query, [&](CudaDriver& driver) {
    waits |= driver.memory.mapping_at(as_address(to)) == nullptr;
    return kSuccess;
  });
  return runtime_call(waits ? CallKind::waits : CallKind::queued, [&](CudaDriver& driver) {
    if (width == 0 || height == 0) return kSuccess;
    if (to == nullptr || from == nullptr || width > std::min(to_pitch, from_pitch)) return kInvalidValue;
    const std::byte* const source = side_of_copy(
        driver, {from, from_pitch, kind == kDeviceToHost || kind == kDeviceToDevice}, width, height, false);
    std::byte* const target =
        source == nullptr ? nullptr
                          : side_of_copy(driver, {to, to_pitch, kind == kHostToDevice || kind == kDeviceToDevice},
                                         width, height, true);
    for (std::size_t row = 0; target != nullptr && row < height; ++row)
      std::memmove(target + row * to_pitch, source + row * from_pitch, width);
    const RowShape sizes = row_shape(height, width);
    check_call(driver, "cudaMemcpy",
               std::array{rows_at(from, sizes, row_shape(from_pitch, 1), LibraryOperand::kCopies, stream),
                          rows_at(to, sizes, row_shape(to_pitch, 1), LibraryOperand::kWrites, stream)});
    if (waits &&
        !(driver.memory.is_device_address(as_address(to)) && driver.memory.is_device_address(as_address(from))))
      driver.order.wait_on_host(driver.order.record(driver.stream_id(stream)));
    return kSuccess;
  });
}

// recrash's own worker poisons each block that PyTorch hands out.
CudaError fill_rows(const void* start, std::size_t pitch, uint32_t pattern, std::size_t width, std::size_t height,
                    const void* stream) {
  return runtime_call(CallKind::queued, [&](CudaDriver& driver) {
    if (width == 0 || height == 0) return kSuccess;
    if (start == nullptr) return kInvalidValue;
    if (checked_view(driver, {as_address(start), pitch * (height - 1) + width},
                     {"cudaMemset", "its destination", true}) == nullptr)
      return kSuccess;
    for (std::size_t row = 0; row < height; ++row)
      driver.memory.fill({as_address(start) + row * pitch, width}, pattern);
    const bool poisons = pattern == kPoison * 0x10001U || pattern == kOtherPoison * 0x10001U;
    check_call(driver, "cudaMemset",
               std::array{rows_at(start, row_shape(height, width), row_shape(pitch, 1),
                                  poisons ? LibraryOperand::kPoisons : LibraryOperand::kWrites, stream)});
    return kSuccess;
  });
}

}  // namespace

std::byte* checked_view(CudaDriver& driver, AddressRange range, const LibraryAccess& access) {
  if (range.bytes == 0 || is_within_bounds(driver, range, access.by_a_kernel)) return driver.memory.view(range.start);
  const DeviceBuffer* const mapping = driver.memory.mapping_at(range.start);
  const int gpu = access.by_a_kernel || mapping == nullptr ? CudaDriver::current_gpu() : mapping->gpu;
  const Fault fault{.kernel = access.call, .access = access.write ? "write" : "read"};
  if (!driver.has_failed())
    driver.report(diagnose_device_access(driver.memory, gpu, fault, range, {{range.start, access.operand}}));
  driver.fail(kIllegalAddress);
  return nullptr;
}

RECRASH_EXPORT CudaError cudaMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  return copy_rows(to, bytes, from, bytes, bytes, 1, kind, nullptr, true);
}

RECRASH_EXPORT CudaError cudaMemcpy_ptds(void* to, const void* from, std::size_t bytes, int kind) {
  return copy_rows(to, bytes, from, bytes, bytes, 1, kind, as_pointer(kPerThreadStream), true);
}

RECRASH_EXPORT CudaError cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, const void* stream) {
  return copy_rows(to, bytes, from, bytes, bytes, 1, kind, stream, false);
}

RECRASH_EXPORT CudaError cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                      std::size_t width, std::size_t height, int kind) {
  return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, nullptr, true);
}

RECRASH_EXPORT CudaError cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                           std::size_t width, std::size_t height, int kind, const void* stream) {
  return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, stream, false);
}

RECRASH_EXPORT CudaError cudaMemcpyPeerAsync(void* to, int /*to_gpu*/, const void* from, int /*from_gpu*/,
                                             std::size_t bytes, const void* stream) {
  return cudaMemcpyAsync(to, from, bytes, kDeviceToDevice, stream);
}

// It is in order with all work on both GPUs.
RECRASH_EXPORT CudaError cudaMemcpyPeer(void* to, int to_gpu, const void* from, int from_gpu, std::size_t bytes) {
  const auto wait = [&](CudaDriver& driver) {
    for (const int gpu : {to_gpu, from_gpu, CudaDriver::current_gpu()}) driver.order.wait_on_host_for(gpu);
    return kSuccess;
  };
  driver_call(CallKind::query, wait);
  const CudaError error = cudaMemcpyAsync(to, from, bytes, kDeviceToDevice, nullptr);
  driver_call(CallKind::query, wait);
  return error;
}

RECRASH_EXPORT CudaError cuMemcpy(void* to, const void* from, std::size_t bytes) {
  return cudaMemcpy(to, from, bytes, kByAddress);
}
RECRASH_EXPORT CudaError cuMemcpyAsync(void* to, const void* from, std::size_t bytes, const void* stream) {
  return cudaMemcpyAsync(to, from, bytes, kByAddress, stream);
}

RECRASH_EXPORT CudaError cudaMemset2DAsync(const void* start, std::size_t pitch, int value, std::size_t width,
                                           std::size_t height, const void* stream) {
  return fill_rows(start, pitch, (value & 0xFF) * 0x01010101U, width, height, stream);
}
RECRASH_EXPORT CudaError cudaMemset2D(const void* start, std::size_t pitch, int value, std::size_t width,
                                      std::size_t height) {
  return cudaMemset2DAsync(start, pitch, value, width, height, nullptr);
}
RECRASH_EXPORT CudaError cudaMemsetAsync(const void* start, int value, std::size_t bytes, const void* stream) {
  return cudaMemset2DAsync(start, 0, value, bytes, 1, stream);
}
RECRASH_EXPORT CudaError cudaMemset(const void* start, int value, std::size_t bytes) {
  return cudaMemsetAsync(start, value, bytes, nullptr);
}
RECRASH_EXPORT CudaError cudaMemset_ptds(const void* start, int value, std::size_t bytes) {
  return cudaMemsetAsync(start, value, bytes, as_pointer(kPerThreadStream));
}

RECRASH_EXPORT CudaError cuMemsetD16Async(const void* start, uint16_t value, std::size_t count, const void* stream) {
  return fill_rows(start, 0, value * 0x10001U, 2 * count, 1, stream);
}
RECRASH_EXPORT CudaError cuMemsetD16_v2(const void* start, uint16_t value, std::size_t count) {
  return cuMemsetD16Async(start, value, count, nullptr);
}
RECRASH_EXPORT CudaError cuMemsetD32Async(const void* start, uint32_t value, std::size_t count, const void* stream) {
  return fill_rows(start, 0, value, 4 * count, 1, stream);
}
RECRASH_EXPORT CudaError cuMemsetD32_v2(const void* start, uint32_t value, std::size_t count) {
  return cuMemsetD32Async(start, value, count, nullptr);
}

}  // namespace recrash::vgpu
