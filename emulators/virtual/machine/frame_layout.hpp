// Gives a routine's registers and constants their slots. PTX has no limit on registers, so those that live only
// between two labels share slots, which keeps a frame within the cache.
#pragma once

#include "emulators/virtual/machine/program.hpp"

namespace recrash::vgpu {

constexpr SlotWidth width_of(Scalar type) {
  return type == Scalar::pred ? SlotWidth::predicate : bits_of(type) > 32 ? SlotWidth::wide : SlotWidth::narrow;
}

class FrameLayout {
 public:
  explicit FrameLayout(Routine& routine);

  // Each instruction's turn comes in order. Its temporaries last until the next one's.
  void begin(std::size_t instruction);
  Slot temporary(SlotWidth width);
  Slot constant(uint64_t bits, SlotWidth width);

  [[nodiscard]] bool is_read(std::size_t reg) const { return is_read_[reg]; }

 private:
  Slot append(SlotWidth width);
  Slot shared_slot(SlotWidth width);

  Routine& routine_;
  std::vector<std::vector<std::size_t>> born_, dying_;  // short-lived registers, by instruction
  std::vector<bool> is_read_;
  std::vector<Slot> due_back_;
  std::array<std::vector<Slot>, 3> spare_;  // by width
  std::map<std::pair<SlotWidth, uint64_t>, Slot> constants_;
};

}  // namespace recrash::vgpu
