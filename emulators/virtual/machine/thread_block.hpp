#pragma once

#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

// The warps of one block, its shared memory and its barriers. It is used for one block after another.
class ThreadBlock {
 public:
  explicit ThreadBlock(CoreState& core);

  void start(int64_t rank);
  // Never returns `at_barrier` or `stalled`. Throws Trap.
  Warp::Pause run();

  [[nodiscard]] int64_t rank() const { return rank_; }

 private:
  struct NamedBarrier {
    unsigned expected = 0;              // warps; 0 for all that are left
    uint32_t arrived = 0, waiting = 0;  // a bit for each warp
  };

  [[nodiscard]] unsigned first_of(uint32_t warps) const;
  void arrive(unsigned index);
  void open_if_complete(NamedBarrier& barrier);
  [[noreturn]] void report_deadlock();

  CoreState& core_;
  AlignedBytes shared_;
  std::vector<Warp> warps_;
  std::array<NamedBarrier, 16> barriers_;
  uint32_t unfinished_ = 0, runnable_ = 0, stalled_ = 0;  // a bit for each warp
  int64_t rank_ = 0;
  uint64_t barriers_opened_ = 0;
  BlockObservers observers_;
  std::vector<Waiters> waiters_;
};

}  // namespace recrash::vgpu
