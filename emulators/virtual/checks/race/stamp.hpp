// One access by one thread, in 64 bits. From the top they hold its block, its time, its site and its thread.
#pragma once

#include <algorithm>
#include <bit>

#include "emulators/virtual/machine/execute.hpp"

namespace recrash::vgpu {

using Stamp = uint64_t;      // 0 for none
using BlockTime = uint32_t;  // how many times a block's threads have synchronised in any way, from 1

// A launch's blocks and sites take as few bits as they can, and time has the rest.
class StampLayout {
 public:
  static constexpr unsigned kSiteShift = 11;
  static constexpr Stamp kThreadBits = 0x3FF;
  // A cp.async that is under way is as though by another thread, at the end of time.
  static constexpr Stamp kInFlight = 0x400;

  explicit StampLayout(const KernelRun& run)
      : time_shift_(kSiteShift + std::bit_width(run.program.sites.size())),
        block_shift_(64 - std::min<unsigned>(std::bit_width(run.grid.count() + 1), 29)),
        end_of_time_((uint64_t{1} << std::min(block_shift_ - time_shift_, 32U)) - 1) {}

  [[nodiscard]] Stamp stamp(int64_t block, BlockTime time, uint32_t site = 0, unsigned thread = 0) const {
    return static_cast<Stamp>(block + 1) << block_shift_ | Stamp{time} << time_shift_ | Stamp{site} << kSiteShift |
           thread;
  }

  [[nodiscard]] int64_t block(Stamp stamp) const { return static_cast<int64_t>(stamp >> block_shift_) - 1; }
  [[nodiscard]] BlockTime time(Stamp stamp) const { return stamp >> time_shift_ & end_of_time_; }
  [[nodiscard]] uint32_t site(Stamp stamp) const { return (stamp & ((Stamp{1} << time_shift_) - 1)) >> kSiteShift; }
  [[nodiscard]] static unsigned thread(Stamp stamp) { return stamp & kThreadBits; }

  [[nodiscard]] BlockTime end_of_time() const { return end_of_time_; }
  // The bits that say who it was.
  [[nodiscard]] Stamp identity() const { return ~Stamp{0} << block_shift_ | kInFlight | kThreadBits; }

 private:
  unsigned time_shift_, block_shift_;
  BlockTime end_of_time_;
};

}  // namespace recrash::vgpu
