#include "emulators/virtual/machine/thread_block.hpp"

#include <utility>

#include "emulators/virtual/machine/schedule.hpp"
#include "harness/base/poison.hpp"

namespace recrash::vgpu {

ThreadBlock::ThreadBlock(CoreState& core)
    : core_(core),
      shared_(aligned_bytes(core.run.program.shared_end)),
      warps_((core.run.block.count() + kWarpLanes - 1) / kWarpLanes) {
  for (KernelObserver* const check : core.run.observers) {
    if (auto observer = core.watch == nullptr ? check->observe_blocks() : nullptr)
      observers_.push_back(std::move(observer));
  }
}

void ThreadBlock::start(int64_t rank) {
  rank_ = rank;
  barriers_ = {};
  barriers_opened_ = stalled_ = 0;
  unfinished_ = runnable_ = kAllLanes >> (kWarpLanes - warps_.size());
  fill_with_poison(shared_.get() + kDynamicSharedStart, core_.run.dynamic_shared_bytes);
  fill_with_poison(shared_.get() + kStaticSharedStart, core_.run.program.shared_end - kStaticSharedStart);
  for (unsigned index = 0; index < warps_.size(); ++index)
    warps_[index].start(core_, index, rank, shared_.get(), observers_);
  for (const auto& observer : observers_) observer->start(rank);
}

// A seed draws another warp to lead after each barrier.
unsigned ThreadBlock::first_of(uint32_t warps) const {
  if (core_.run.schedule_seed == 0) return std::countr_zero(warps);
  const auto leader =
      static_cast<int>(drawn_from(core_.run.schedule_seed, rank_, barriers_opened_ + 1) % warps_.size());
  return (std::countr_zero(std::rotr(warps, leader)) + leader) % kWarpLanes;
}

// A warp whose time is up goes on with the next call, so without a spin, warps run in order from barrier to barrier.
Warp::Pause ThreadBlock::run() {
  constexpr int kMostTurns = 1024;  // so that a loop around a barrier also returns
  uint32_t spinning = 0;
  bool polled = false;
  bool wrote = false;
  for (int turn = 0; unfinished_ != 0; ++turn) {
    if (runnable_ == 0) report_deadlock();
    if ((runnable_ & ~spinning) == 0) return Warp::Pause::spinning;
    if (turn == kMostTurns)
      return spinning != 0 || (polled && !wrote) ? Warp::Pause::spinning : Warp::Pause::time_slice;
    if ((runnable_ & ~spinning & ~stalled_) == 0) stalled_ = 0;
    const unsigned index = first_of(runnable_ & ~spinning & ~stalled_);
    const uint32_t bit = uint32_t{1} << index;
    const Warp::Pause pause = warps_[index].run();
    polled |= warps_[index].polled;
    wrote |= warps_[index].wrote;
    if (pause == Warp::Pause::spinning) spinning |= bit;
    if (pause == Warp::Pause::stalled) stalled_ |= bit;
    if (pause != Warp::Pause::at_barrier && pause != Warp::Pause::finished) continue;
    runnable_ &= ~bit;
    if (pause == Warp::Pause::at_barrier) {
      arrive(index);
    } else if (unfinished_ &= ~bit; (unfinished_ & ~runnable_) != 0) {
      for (NamedBarrier& barrier : barriers_) open_if_complete(barrier);
    }
  }
  return Warp::Pause::finished;
}

void ThreadBlock::arrive(unsigned index) {
  const BarrierArrival* const arrival = warps_[index].arrival();
  if (arrival == nullptr) return;  // its lanes wait at different barriers, for good
  NamedBarrier& barrier = barriers_.at(arrival->barrier);
  barrier.arrived |= uint32_t{1} << index;
  barrier.expected = (arrival->threads + kWarpLanes - 1) / kWarpLanes;
  if (arrival->goes_on) {
    for (const auto& observer : observers_) observer->arrived(index, arrival->barrier);
    warps_[index].leave_barrier();
    runnable_ |= uint32_t{1} << index;
  } else {
    barrier.waiting |= uint32_t{1} << index;
  }
  open_if_complete(barrier);
}

// A card counts out the warps that have ended.
void ThreadBlock::open_if_complete(NamedBarrier& barrier) {
  const bool is_for_all = barrier.expected == 0 || barrier.expected == warps_.size();
  const bool is_complete = is_for_all ? (unfinished_ & ~barrier.arrived) == 0
                                      : std::cmp_greater_equal(std::popcount(barrier.arrived), barrier.expected);
  if (barrier.arrived == 0 || !is_complete) return;
  waiters_.clear();
  for_each_lane(barrier.waiting, [&](unsigned index) { warps_[index].list_waiters(waiters_); });
  unsigned votes = 0;
  unsigned voters = 0;
  for (const Waiters& group : waiters_) {
    if (group.step->immediate == 0) continue;  // it is no reduction
    voters += std::popcount(group.lanes);
    for_each_lane(group.lanes, [&](unsigned lane) { votes += group.warp->offered[lane]; });
  }
  if (barrier.expected == 0) {
    for (KernelObserver* const observer : core_.run.observers) observer->barrier(waiters_);
  }
  for (const auto& observer : observers_)
    observer->barrier_opened(&barrier - barriers_.data(), barrier.waiting,
                             is_for_all && barrier.waiting == barrier.arrived);
  ++barriers_opened_;
  for_each_lane(barrier.waiting, [&](unsigned index) {
    warps_[index].barrier_votes = votes;
    warps_[index].barrier_voters = voters;
    warps_[index].leave_barrier();
  });
  runnable_ |= barrier.waiting;
  barrier = {};
}

void ThreadBlock::report_deadlock() {
  waiters_.clear();
  warps_[std::countr_zero(unfinished_)].list_waiters(waiters_);
  throw Trap{Trap::Kind::deadlock, waiters_.at(0).first_thread()};
}

}  // namespace recrash::vgpu
