// Holds each access of a block's threads to the earlier ones of the launch.
#pragma once

#include <unordered_set>

#include "emulators/virtual/checks/race/check.hpp"
#include "emulators/virtual/checks/shared_layout.hpp"

namespace recrash::vgpu {

class BlockRaces final : public BlockObserver {
 public:
  explicit BlockRaces(RaceCheck& check);

  void start(int64_t rank) override;
  void access(const WarpAccess& access) override;
  void copy_landed(const Warp& warp, const PendingCopy& copy) override;
  void fence(const Warp& warp, const Step& step, Lanes lanes) override;
  void lanes_met(Warp& warp, const Step& step, Lanes lanes) override;
  void arrived(unsigned warp, unsigned barrier) override { order_.arrive(warp, barrier); }
  void barrier_opened(unsigned barrier, uint32_t warps, bool is_for_all) override;

 private:
  // Rules out most earlier accesses at a glance: those of the same thread, and those from before the last barrier.
  struct StampFilter {
    Stamp settled_start, settled_count, identity;

    [[nodiscard]] bool is_settled(Stamp earlier) const {
      return earlier - settled_start < settled_count || earlier == 0;
    }
    [[nodiscard]] bool may_race(Stamp earlier, Stamp own) const {
      return !is_settled(earlier) && ((earlier ^ own) & identity) != 0;
    }
  };

  // A warp's access, as its lanes are gone through.
  struct Visit {
    const WarpAccess& access;
    const SiteRole& role;
    StampFilter filter;
    Stamp lane_0;
  };

  // A read of shared memory that nothing can have raced with yet.
  struct DeferredRead {
    DeferredRead(Stamp lane_0, Lanes lanes, const WarpAccess& access)
        : lane_0(lane_0), lanes(lanes), bytes(access.bytes) {
      const uint64_t* const __restrict addresses = access.addresses;
      for (unsigned lane = 0; lane < kWarpLanes; ++lane) offsets[lane] = addresses[lane];
    }

    Stamp lane_0;
    Lanes lanes;
    uint32_t bytes;
    std::array<uint32_t, kWarpLanes> offsets;
  };

  [[nodiscard]] StampFilter filter_for(bool is_shared) const;
  void prefetch(const WarpAccess& access, Lanes lanes);
  Lanes stamp_lone_lanes(const Visit& visit, Lanes lanes);
  void in_global(const Visit& visit, Lanes lanes);
  void in_shared(const Visit& visit, Lanes lanes);
  void record_deferred_reads();
  void visit_lane(const Visit& visit, AccessPage& page, unsigned offset, unsigned lane, bool changes);
  static void add_to(AccessPage& page, AccessPage::Plane plane, unsigned cell, Stamp own, const StampFilter& filter);
  bool meet(const Visit& visit, const AccessPage& page, unsigned cell, Stamp earlier, unsigned lane, bool changes);
  [[nodiscard]] bool is_excused(const Visit& visit, const AccessPage& page, unsigned cell, const Conflict& conflict,
                                unsigned thread) const;
  bool is_spare(uint32_t load, uint32_t store);
  [[nodiscard]] const SiteRole& role_of(Stamp stamp) const { return check_.roles_.sites[layout_.site(stamp)]; }

  RaceCheck& check_;
  const StampLayout layout_;
  const SharedLayout shared_layout_;
  const unsigned region_shift_;  // shared memory is 64 regions at most
  BlockOrder order_;
  std::vector<AccessPage> shared_;
  // Between two barriers, most kernels either read an array or write it. So reads wait here, and a barrier drops them.
  std::vector<DeferredRead> deferred_;
  uint64_t deferred_regions_ = 0, written_regions_ = 0;
  int64_t copies_in_flight_ = 0;
  std::unordered_set<uint64_t> reported_;
  std::map<std::pair<uint32_t, uint32_t>, bool> spare_loads_;  // by the sites of a load and a store
};

}  // namespace recrash::vgpu
