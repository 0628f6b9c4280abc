// The global memory that one kernel, copy or library call has used.
#pragma once

#include "emulators/virtual/checks/library_operands.hpp"
#include "emulators/virtual/checks/places.hpp"

namespace recrash::vgpu {

enum class Touch : uint8_t { read, write, atomic };
constexpr std::array kTouches{Touch::read, Touch::write, Touch::atomic};

// In order, and apart.
using ByteRanges = std::vector<AddressRange>;

struct Footprint {
  // What one instruction or operand used of one buffer.
  struct Part {
    AddressRange hull;
    Touch touch;
    const AccessSite* site = nullptr;
    int64_t block = 0;  // of the thread that used the hull's first byte
    unsigned thread = 0;
  };

  std::string_view name;  // a kernel's symbol, or a call's name. It lasts as long as the process.
  const KernelProgram* program = nullptr;
  Dim3 grid = {}, block = {};
  std::vector<Part> parts = {};
  std::array<ByteRanges, kTouches.size()> bytes = {};  // by Touch

  [[nodiscard]] const ByteRanges& bytes_of(Touch touch) const { return bytes.at(static_cast<std::size_t>(touch)); }
  void add(Touch touch, AddressRange range) { bytes.at(static_cast<std::size_t>(touch)).push_back(range); }
  // Puts what has been added in order.
  void settle();

  // Who used that byte in that way. The thread is known only if the byte is the first of a part.
  [[nodiscard]] Fault user_of(uint64_t address, Touch touch) const;
};

std::optional<uint64_t> first_shared_byte(const ByteRanges& a, const ByteRanges& b);

// Unless `is_exact`, each operand counts from its first byte to its last.
Footprint footprint_of(const DeviceMemory& memory, const char* call, std::span<const LibraryOperand> operands,
                       bool is_exact);

}  // namespace recrash::vgpu
