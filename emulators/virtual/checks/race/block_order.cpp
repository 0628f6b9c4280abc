#include "emulators/virtual/checks/race/block_order.hpp"

#include "emulators/virtual/machine/lanewise.hpp"

namespace recrash::vgpu {

void BlockOrder::Knowledge::join(const Knowledge& other) {
  for (const auto clock : {&Knowledge::acquired, &Knowledge::observed_near, &Knowledge::observed,
                           &Knowledge::fenced_near, &Knowledge::fenced})
    (this->*clock).join(other.*clock);
}

void BlockOrder::Knowledge::acquire(bool is_block_scoped) {
  acquired.join(observed_near);
  if (!is_block_scoped) acquired.join(observed);
}

void BlockOrder::start(int64_t rank) {
  rank_ = rank;
  now_ = 1;
  barrier_ = 0;
  for (WarpOrder& warp : warps_) {
    warp.synced = 0;
    warp.converged = {};
    warp.met.clear();
    warp.groups.clear();
  }
  common_ = {};
  arrived_.clear();
  if (!released_near_.empty()) released_near_ = {};
  has_groups_ = false;
}

const BlockOrder::Knowledge& BlockOrder::knowledge_of(unsigned thread) const {
  for (const LaneKnowledge& group : warps_[thread / kWarpLanes].groups) {
    if ((group.lanes >> thread % kWarpLanes & 1) != 0) return group.knowledge;
  }
  return common_;
}

BlockOrder::Order BlockOrder::order_of(Stamp earlier, bool was_a_read, unsigned thread) const {
  const int64_t block = layout_.block(earlier);
  const unsigned other = StampLayout::thread(earlier);
  const BlockTime time = layout_.time(earlier);
  if (block == rank_ && time <= barrier_) return Order::before;
  if (block == rank_ && other / kWarpLanes == thread / kWarpLanes) {
    const WarpOrder& warp = warps_[thread / kWarpLanes];
    const unsigned lane = thread % kWarpLanes;
    const unsigned other_lane = other % kWarpLanes;
    if (time <= (other == thread ? now_ : warp.synced) || (!warp.met.empty() && time <= warp.met[lane][other_lane]) ||
        (was_a_read && time <= std::min(warp.converged[lane], warp.converged[other_lane])))
      return Order::before;
  }
  const Knowledge& known = knowledge_of(thread);
  if (known.acquired.covers(block, other, time)) return Order::before;
  return known.observed_near.covers(block, other, time) || known.observed.covers(block, other, time) ? Order::observed
                                                                                                     : Order::none;
}

// Lanes that know the same are changed together.
template <class Change>
void BlockOrder::change(unsigned warp, Lanes lanes, const Change& apply) {
  std::vector<LaneKnowledge>& groups = warps_[warp].groups;
  if (groups.empty()) groups.push_back({kAllLanes, common_});
  has_groups_ = true;
  for (std::size_t index = 0, count = groups.size(); index < count; ++index) {
    const Lanes others = groups[index].lanes & ~lanes;
    if (others == groups[index].lanes) continue;
    if (others != 0) groups.push_back({others, groups[index].knowledge});
    groups[index].lanes &= lanes;
    apply(groups[index].knowledge);
  }
}

BlockOrder::Knowledge BlockOrder::pooled(unsigned warp, Lanes lanes) const {
  Knowledge all = common_;
  for (const LaneKnowledge& group : warps_[warp].groups) {
    if ((group.lanes & lanes) != 0) all.join(group.knowledge);
  }
  return all;
}

VectorClock BlockOrder::done_by(unsigned warp, Lanes lanes) const {
  const WarpOrder& order = warps_[warp];
  VectorClock::LaneTimes times = order.met.empty() ? VectorClock::LaneTimes{} : order.met[std::countr_zero(lanes)];
  for (unsigned lane = 0; lane < kWarpLanes; ++lane)
    times[lane] = (lanes >> lane & 1) != 0 ? now_ : std::max(times[lane], order.synced);
  VectorClock done(rank_, warp, times);
  if (barrier_ > 0) done.join(VectorClock(rank_, VectorClock::kEveryWarp, {barrier_}));
  return done;
}

// A fence by one thread and a flag by another count as a pair across a barrier, as CUDA's own samples assume.
void BlockOrder::sync_block() {
  barrier_ = tick();
  if (!std::exchange(has_groups_, false)) return;
  for (WarpOrder& warp : warps_) {
    for (const LaneKnowledge& group : warp.groups) common_.join(group.knowledge);
    warp.groups.clear();
  }
}

void BlockOrder::sync_lanes(unsigned warp, Lanes lanes, Lanes alive) {
  WarpOrder& order = warps_[warp];
  const BlockTime time = tick();
  if (order.groups.size() > 1) {
    Knowledge all = pooled(warp, lanes);
    for (LaneKnowledge& group : order.groups) group.lanes &= ~lanes;
    std::erase_if(order.groups, [](const LaneKnowledge& group) { return group.lanes == 0; });
    order.groups.push_back({lanes, std::move(all)});
  }
  if ((alive & ~lanes) == 0) {
    order.synced = time;
    return;
  }
  order.met.resize(kWarpLanes);
  VectorClock::LaneTimes latest{};
  for_each_lane(lanes, [&](unsigned member) {
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) latest[lane] = std::max(latest[lane], order.met[member][lane]);
    latest[member] = time;
  });
  for_each_lane(lanes, [&](unsigned member) { order.met[member] = latest; });
}

void BlockOrder::converge(unsigned warp, Lanes lanes) {
  const BlockTime time = tick();
  VectorClock::LaneTimes& times = warps_[warp].converged;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) times[lane] = (lanes & kLaneBits[lane]) != 0 ? time : times[lane];
}

void BlockOrder::arrive(unsigned warp, unsigned barrier) {
  Knowledge& brought = arrived_[barrier];
  brought.join(pooled(warp, kAllLanes));
  brought.acquired.join(done_by(warp, kAllLanes));
  tick();
}

void BlockOrder::open(unsigned barrier, uint32_t waiting_warps) {
  for_each_lane(waiting_warps, [&](unsigned warp) { arrive(warp, barrier); });
  for_each_lane(waiting_warps, [&](unsigned warp) { warps_[warp].groups = {{kAllLanes, arrived_[barrier]}}; });
  has_groups_ = true;
  arrived_.erase(barrier);
}

// Lanes that fence together release each other's accesses too, as they do on a card.
void BlockOrder::fence(unsigned warp, Lanes lanes, bool is_block_scoped) {
  const VectorClock done = done_by(warp, lanes);
  tick();
  change(warp, lanes, [&](Knowledge& known) {
    known.acquire(is_block_scoped);
    known.fenced_near = known.acquired;
    known.fenced_near.join(done);
    if (!is_block_scoped) known.fenced = known.fenced_near;
  });
}

// A block that is slow to leave the grid's barrier must not learn from one that has already come to the next.
void BlockOrder::release_to_grid(const KernelRun& run, uint64_t address, const VectorClock& done) {
  if (!run.grid_workspace.holds(address)) return grid_.released[address].join(done);
  grid_.arriving.join(done);
  if (++grid_.arrivals % run.grid.count() == 0) grid_.released[address] = grid_.arriving;
}

void BlockOrder::strong_access(const WarpAccess& access, const SiteRole& role) {
  const unsigned warp = access.warp.index();
  const bool reaches_far = !role.is_block_scoped && access.backing != Backing::shared;
  if (role.releases) fence(warp, access.lanes, role.is_block_scoped);
  if (role.writes) {
    for_each_lane(access.lanes, [&](unsigned lane) {
      const Knowledge& known = knowledge_of(access.warp.first_thread() + lane);
      if (!known.fenced_near.empty()) released_near_[access.addresses[lane]].join(known.fenced_near);
      if (!known.fenced.empty() && reaches_far)
        release_to_grid(access.warp.core().run, access.addresses[lane], known.fenced);
    });
  }
  if (!role.observes || (released_near_.empty() && grid_.released.empty())) return;
  Knowledge seen;
  uint64_t last = 0;
  for_each_lane(access.lanes, [&](unsigned lane) {
    if (std::exchange(last, access.addresses[lane]) == access.addresses[lane]) return;
    if (const auto near = released_near_.find(last); near != released_near_.end())
      seen.observed_near.join(near->second);
    if (const auto far = grid_.released.find(last); far != grid_.released.end() && reaches_far)
      seen.observed.join(far->second);
  });
  if (seen.observed.empty() && seen.observed_near.empty()) return;
  if (role.acquires) seen.acquire(role.is_block_scoped);
  change(warp, access.lanes, [&](Knowledge& known) { known.join(seen); });
}

}  // namespace recrash::vgpu
