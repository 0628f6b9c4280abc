// The address space of a process's virtual GPUs. Host code that touches a device address faults: the bytes are kept at
// another one, their view.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>

#include "emulators/virtual/ptx/syntax.hpp"

namespace recrash::vgpu {

struct AddressRange {
  uint64_t start = 0, bytes = 0;

  [[nodiscard]] uint64_t end() const { return start + bytes; }
  [[nodiscard]] bool holds(uint64_t address, uint64_t count = 1) const {
    return address - start <= bytes && bytes - (address - start) >= count;
  }
  [[nodiscard]] uint64_t distance_to(uint64_t address) const {
    return address < start ? start - address : holds(address) ? 0 : address - end() + 1;
  }
};

struct DeviceBuffer : AddressRange {
  enum class Kind : uint8_t {
    allocation,  // from cudaMalloc
    pages,       // from cuMemMap, which may join their neighbours
    variable,
    constant,
    tensor,  // inside an allocation or pages
    host,    // pinned or managed, and so its own view
  };

  Kind kind = Kind::allocation;
  int gpu = 0;
  std::string name = {};
  bool is_pool = false;  // only the tensors in it may be used
  bool freed = false;
  uint64_t serial = 0;  // of a tensor: how many were made before it

  // With the padding that a card gives it.
  [[nodiscard]] AddressRange mapped() const;
};

// While a kernel runs, its threads only read this.
class DeviceMemory {
 public:
  static constexpr uint64_t kPage = uint64_t{2} << 20;

  // Addresses that nothing else has, far from the others while there is room. Throws Unrunnable if there are none.
  uint64_t reserve(uint64_t bytes, uint64_t alignment = kPage);
  // Returns whether they were reserved.
  bool release(uint64_t start);

  // New device memory is poisoned.
  void map(const DeviceBuffer& buffer);
  std::optional<DeviceBuffer> unmap(uint64_t start);
  // Reserves and maps.
  uint64_t allocate(uint64_t bytes, DeviceBuffer::Kind kind, int gpu, const std::string& name);

  // Returns the bytes of the mappings that this shows to be a pool.
  uint64_t add_tensor(AddressRange range);
  std::optional<DeviceBuffer> remove_tensor(uint64_t start);

  // What a card would let an access reach.
  [[nodiscard]] const DeviceBuffer* mapping_at(uint64_t address) const;
  // What a program may use: in a pool, only a tensor.
  [[nodiscard]] const DeviceBuffer* buffer_at(uint64_t address) const;
  [[nodiscard]] const std::map<uint64_t, DeviceBuffer>& mappings() const { return mappings_; }
  // For a report: it may be one that was freed lately.
  [[nodiscard]] std::optional<DeviceBuffer> nearest(uint64_t address) const;

  [[nodiscard]] bool is_device_address(uint64_t address) const { return space_.holds(address); }
  [[nodiscard]] std::byte* view(uint64_t address) const;
  [[nodiscard]] uint64_t view_offset() const { return view_offset_; }

  // Repeats four bytes. Zeros and poison in a large range take no RAM until they are written to.
  void fill(AddressRange range, uint32_t pattern);

  [[nodiscard]] bool can_reach(int gpu, const DeviceBuffer& buffer) const;
  void set_peer_access(int gpu, int peer, bool enabled);

  [[nodiscard]] uint64_t tensors_made() const { return tensors_made_; }

  // Hears of memory that is new to the program, and of memory that is unmapped.
  std::function<void(AddressRange range, bool is_new)> listener = [](AddressRange, bool) {};

 private:
  void open();
  void remember(DeviceBuffer buffer);

  AddressRange space_;
  uint64_t view_offset_ = 0, cursor_ = 0, tensors_made_ = 0;
  int poison_tile_ = -1;
  std::map<uint64_t, uint64_t> reserved_;  // from start to end
  std::map<uint64_t, DeviceBuffer> mappings_, tensors_;
  std::deque<DeviceBuffer> freed_;  // newest first
  std::map<std::pair<int, int>, bool> peers_;
};

}  // namespace recrash::vgpu
