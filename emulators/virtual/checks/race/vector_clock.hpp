// For each thread of a grid, the time up to which its accesses are known to be done.
#pragma once

#include "emulators/virtual/checks/race/stamp.hpp"

namespace recrash::vgpu {

// A Patricia tree that shares its nodes with those that it was joined from. So a copy is free, and handing a lock
// from thread to thread costs the logarithm of how many have held it.
class VectorClock {
 public:
  using LaneTimes = std::array<BlockTime, kWarpLanes>;
  static constexpr unsigned kEveryWarp = 32;

  VectorClock() = default;
  VectorClock(int64_t block, unsigned warp, const LaneTimes& times);

  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  void join(const VectorClock& other) {
    if (other.root_ != root_ && !other.empty()) root_ = joined(root_, other.root_);
  }
  [[nodiscard]] bool covers(int64_t block, unsigned thread, BlockTime time) const;

 private:
  struct Node;
  struct Leaf;
  using Tree = std::shared_ptr<const Node>;

  static Tree joined(const Tree& a, const Tree& b);
  static Tree joined_leaves(const Tree& a, const Tree& b);
  [[nodiscard]] BlockTime time_of(uint64_t key, unsigned lane) const;

  Tree root_;
};

}  // namespace recrash::vgpu
