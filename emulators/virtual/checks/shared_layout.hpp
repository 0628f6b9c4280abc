// Numbers the bytes of a block's shared memory from 0, leaving out the gap between its dynamic and static parts.
#pragma once

#include "emulators/virtual/machine/execute.hpp"

namespace recrash::vgpu {

class SharedLayout {
 public:
  // With bounds unchecked an access may land in the gap, all of which shares one spare place at the end.
  explicit SharedLayout(const KernelRun& run)
      : dynamic_end_((kDynamicSharedStart + run.dynamic_shared_bytes + kWidest - 1) / kWidest * kWidest),
        last_((dynamic_end_ + run.program.shared_end - kStaticSharedStart + kWidest - 1) / kWidest * kWidest) {}

  [[nodiscard]] uint32_t bytes() const { return last_ + kWidest; }

  [[nodiscard]] uint32_t offset_of(uint64_t address) const {
    const auto low = static_cast<uint32_t>(address);
    return low >= kStaticSharedStart ? low - (static_cast<uint32_t>(kStaticSharedStart) - dynamic_end_)
           : low < dynamic_end_      ? low
                                     : last_;
  }

 private:
  static constexpr uint32_t kWidest = 32;  // of any access

  uint32_t dynamic_end_, last_;
};

}  // namespace recrash::vgpu
