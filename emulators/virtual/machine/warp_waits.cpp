// How lanes wait for each other, at warp operations and at barriers.
#include <algorithm>

#include "emulators/virtual/machine/lanewise.hpp"

namespace recrash::vgpu {

const Step* Warp::meet(const Step& step, Lanes lanes, const Lanes* masks) {
  alignas(32) std::array<Lanes, kWarpLanes> with_own;
  Lanes named = 0;
  Lanes left_out = 0;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    const Lanes own = lanes & kLaneBits[lane];
    with_own[lane] = masks[lane] | own;
    named |= with_own[lane] & (own != 0 ? kAllLanes : 0);
    left_out |= own & ~masks[lane];
  }
  blend(members.data(), with_own.data(), lanes);
  if (left_out != 0) {
    for (KernelObserver* const observer : core_->run.observers) observer->wrong_mask({this, &step, left_out}, {});
  }
  if ((named & alive_ & ~lanes) == 0) return finish_meeting(step, lanes);
  park(frame_, &step, lanes, Wait::lanes);
  return park_the_rest(step, lanes);
}

const Step* Warp::finish_meeting(const Step& step, Lanes lanes) {
  for (const auto& observer : observers_) observer->lanes_met(*this, step, lanes);
  return step.finish(step, *this, lanes);
}

// Those of `lanes` that wait in that way go on. All finish their operation before any can offer a new value.
void Warp::release(Wait wait, Lanes lanes) {
  for (std::size_t index = 0; index < groups_.size();) {
    LaneGroup& group = groups_[index];
    const Lanes going = group.wait == wait ? group.lanes & lanes : 0;
    if (going == 0) {
      ++index;
      continue;
    }
    const Step* const step = group.step;
    enter(group.frame);
    group.lanes &= ~lanes;
    if (group.lanes == 0) drop(index);
    park(wait == Wait::turn    ? step
         : wait == Wait::lanes ? finish_meeting(*step, going)
                               : step->finish(*step, *this, going),
         going);
  }
}

// Lanes meet at any steps that do the same operation, as they do from Volta on.
void Warp::release_met_lanes() {
  Lanes ready = 0;
  for (const LaneGroup& group : groups_) {
    if (group.wait != Wait::lanes) continue;
    Lanes came = 0;
    for (const LaneGroup& other : groups_) {
      if (other.wait == Wait::lanes && other.step->finish == group.step->finish) came |= other.lanes;
    }
    for_each_lane(group.lanes, [&](unsigned lane) {
      if ((members[lane] & alive_ & ~came) == 0) ready |= Lanes{1} << lane;
    });
  }
  if (ready != 0) release(Wait::lanes, ready);
}

// No lane can run, so those that a mask names will never come. A card may hang, or let the others go on alone.
bool Warp::release_stranded_lanes() {
  const auto stranded = std::ranges::find(groups_, Wait::lanes, &LaneGroup::wait);
  if (stranded == groups_.end()) return false;
  const Lanes came = stranded->lanes;
  Lanes named = 0;
  for_each_lane(came, [&](unsigned lane) { named |= members[lane]; });
  const auto absent =
      std::ranges::find_if(groups_, [&](const LaneGroup& other) { return (other.lanes & named & ~came) != 0; });
  for (KernelObserver* const observer : core_->run.observers)
    observer->wrong_mask({this, stranded->step, came}, Waiters{this, absent->step, absent->lanes & named});
  for_each_lane(came, [&](unsigned lane) { members[lane] &= came; });
  release(Wait::lanes, came);
  return true;
}

const Step* Warp::wait_at_barrier(const Step& step, Lanes lanes, unsigned barrier, unsigned threads, bool goes_on) {
  arrival_ = {barrier, threads, goes_on};
  park(frame_, &step, lanes, Wait::barrier, barrier);
  return park_the_rest(step, lanes);
}

const BarrierArrival* Warp::arrival() const {
  for (const LaneGroup& group : groups_) {
    if (group.wait != Wait::barrier || group.barrier != arrival_.barrier) return nullptr;
  }
  return &arrival_;
}

void Warp::list_waiters(std::vector<Waiters>& all) const {
  for (const LaneGroup& group : groups_) all.emplace_back(this, group.step, group.lanes);
}

void Warp::leave_barrier() { release(Wait::barrier, kAllLanes); }

}  // namespace recrash::vgpu
