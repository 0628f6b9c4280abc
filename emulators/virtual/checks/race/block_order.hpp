// Which accesses happen before what a block's threads do next. Barriers and __syncwarp need only a time each. Fences,
// flags, locks and barriers for some warps need vector clocks.
#pragma once

#include <unordered_map>

#include "emulators/virtual/checks/race/vector_clock.hpp"
#include "emulators/virtual/checks/site_roles.hpp"

namespace recrash::vgpu {

// What has been released to each address.
using ReleasedClocks = std::unordered_map<uint64_t, VectorClock>;

// Blocks share this, so a kernel that uses it must run on one core.
struct GridOrder {
  ReleasedClocks released;
  VectorClock arriving;  // at the barrier of cooperative groups
  uint64_t arrivals = 0;
};

class BlockOrder {
 public:
  enum class Order : uint8_t {
    none,
    observed,  // a flag that was set after it has been read, but no fence has followed
    before,
  };

  BlockOrder(const StampLayout& layout, unsigned warps, GridOrder& grid)
      : layout_(layout), grid_(grid), warps_(warps) {}

  void start(int64_t rank);
  [[nodiscard]] int64_t rank() const { return rank_; }
  [[nodiscard]] BlockTime now() const { return now_; }
  // Everything in the block up to then is before all that follows.
  [[nodiscard]] BlockTime last_barrier() const { return barrier_; }

  [[nodiscard]] Order order_of(Stamp earlier, bool was_a_read, unsigned thread) const;

  void sync_block();
  void sync_lanes(unsigned warp, Lanes lanes, Lanes alive);
  // A shuffle or a vote orders no write. But its lanes' loads have given their values by then.
  void converge(unsigned warp, Lanes lanes);
  void arrive(unsigned warp, unsigned barrier);
  void open(unsigned barrier, uint32_t waiting_warps);
  void fence(unsigned warp, Lanes lanes, bool is_block_scoped);
  void strong_access(const WarpAccess& access, const SiteRole& role);

 private:
  // `near` holds within the block; the others hold across the GPU.
  struct Knowledge {
    VectorClock acquired;
    VectorClock observed_near, observed;  // through strong reads. A fence acquires it.
    VectorClock fenced_near, fenced;      // as at the last fence. A strong write releases it.

    void join(const Knowledge& other);
    void acquire(bool is_block_scoped);
  };

  struct LaneKnowledge {
    Lanes lanes;
    Knowledge knowledge;
  };

  struct WarpOrder {
    BlockTime synced = 0;  // all together
    VectorClock::LaneTimes converged = {};
    std::vector<VectorClock::LaneTimes> met = {};  // for each lane, with each other. Empty until only some have.
    std::vector<LaneKnowledge> groups = {};        // Other lanes know what the block does.
  };

  // Once time runs out, accesses within the block count as ordered.
  BlockTime tick() { return std::exchange(now_, std::min(now_ + 1, layout_.end_of_time() - 1)); }
  [[nodiscard]] const Knowledge& knowledge_of(unsigned thread) const;
  [[nodiscard]] VectorClock done_by(unsigned warp, Lanes lanes) const;
  [[nodiscard]] Knowledge pooled(unsigned warp, Lanes lanes) const;
  void release_to_grid(const KernelRun& run, uint64_t address, const VectorClock& done);
  template <class Change>
  void change(unsigned warp, Lanes lanes, const Change& apply);

  const StampLayout& layout_;
  GridOrder& grid_;
  ReleasedClocks released_near_;
  int64_t rank_ = 0;
  BlockTime now_ = 1, barrier_ = 0;
  std::vector<WarpOrder> warps_;
  Knowledge common_;
  std::map<unsigned, Knowledge> arrived_;  // by barrier
  bool has_groups_ = false;
};

}  // namespace recrash::vgpu
