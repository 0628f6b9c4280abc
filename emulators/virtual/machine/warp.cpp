#include "emulators/virtual/machine/warp.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "harness/base/poison.hpp"

namespace recrash::vgpu {
namespace {

constexpr unsigned kLoopsInASlice = 256;

}  // namespace

AlignedBytes aligned_bytes(std::size_t count) {
  AlignedBytes bytes(static_cast<std::byte*>(std::aligned_alloc(64, count / 64 * 64 + 64)));
  if (!bytes) throw std::bad_alloc();
  return bytes;
}

CoreState::CoreState(const KernelRun& launch)
    : run(launch), windows(launch.program.sites.size()), spare_frames(launch.program.routines.size()) {
  for (std::vector<uint32_t>& axis : thread_indices) axis.reserve(run.block.count() + kWarpLanes);
  std::array<uint32_t, 3> index{};
  for (uint64_t rank = 0; rank < run.block.count() + kWarpLanes; ++rank) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) thread_indices[axis].push_back(index[axis]);
    if (++index[0] == run.block.x) index = {0, index[1] + 1, index[2]};
    if (index[1] == run.block.y) index = {0, 0, index[2] + 1};
  }
}

CallFrame* CoreState::take_frame(const Routine& routine) {
  if (std::vector<CallFrame*>& spare = spare_frames[routine.index]; !spare.empty()) {
    CallFrame* const frame = spare.back();
    spare.pop_back();
    std::memset(frame->registers.get() + kFirstRegister, 0, routine.cleared_bytes - kFirstRegister);
    return frame;
  }
  CallFrame* const frame = frames.emplace_back(new CallFrame{&routine, aligned_bytes(routine.frame_bytes)}).get();
  std::memset(frame->registers.get(), 0, routine.frame_bytes);
  for (const auto& [slot, bits] : routine.constants) {
    std::byte* const at = frame->registers.get() + slot.offset;
    if (slot.width == SlotWidth::wide) std::fill_n(reinterpret_cast<uint64_t*>(at), kWarpLanes, bits);
    if (slot.width == SlotWidth::narrow) std::fill_n(reinterpret_cast<uint32_t*>(at), kWarpLanes, bits);
    if (slot.width == SlotWidth::predicate) *reinterpret_cast<Lanes*>(at) = bits != 0 ? kAllLanes : 0;
  }
  return frame;
}

ThreadPlace Waiters::first_thread() const { return warp->place(*step, std::countr_zero(lanes)); }

void Warp::start(CoreState& core, unsigned index, int64_t block_rank, std::byte* shared,
                 const BlockObservers& observers) {
  core_ = &core;
  observers_ = observers;
  block_rank_ = block_rank;
  first_thread_ = index * kWarpLanes;
  const uint64_t threads = core.run.block.count() - first_thread_;
  alive_ = threads >= kWarpLanes ? kAllLanes : (Lanes{1} << threads) - 1;
  has_begun_ = false;
  is_watched_ = core.watch != nullptr && core.watched_thread / kWarpLanes == index;
  pending_copies.clear();
  views_ = {core.run.memory.view_offset(), 0, reinterpret_cast<uint64_t>(shared) - kSharedWindow.start, 0,
            reinterpret_cast<uint64_t>(core.run.parameters.data()) - kParameterWindow.start};
}

CallFrame* Warp::open_frame(const Routine& routine, uint32_t stack_offset, Lanes lanes) {
  constexpr uint32_t kMostPoisoned = 4096;  // few threads use much of a larger frame
  CallFrame* const frame = core_->take_frame(routine);
  frame->caller = nullptr;
  frame->inside = lanes;
  frame->stack_offset = stack_offset;
  frame->depth = 0;
  if (const uint32_t bytes = std::min(routine.stack_bytes, kMostPoisoned); bytes > 0)
    for_each_lane(lanes, [&](unsigned lane) { fill_with_poison(stack_of(lane) + stack_offset, bytes); });
  for (const auto& observer : observers_) observer->frame_opened(*this, {stack_offset, routine.stack_bytes}, lanes);
  return frame;
}

// Registers and a stack are taken only now, so a warp that meets no barrier leaves them, still cached, to the next.
Warp::Pause Warp::run() {
  const KernelProgram& program = core_->run.program;
  if (!std::exchange(has_begun_, true)) {
    if (program.stack_bytes > 0) {
      if (core_->spare_stacks.empty())
        core_->spare_stacks.push_back(aligned_bytes(std::size_t{program.stack_bytes} * kWarpLanes));
      stack_ = std::move(core_->spare_stacks.back());
      core_->spare_stacks.pop_back();
      views_[static_cast<std::size_t>(Backing::local)] = reinterpret_cast<uint64_t>(stack_.get()) - kLocalWindow.start;
    }
    park(open_frame(program.kernel(), 0, alive_), program.kernel().steps.data(), alive_);
    slices_ = 0;
  }
  loops_left_ = kLoopsInASlice;
  if (is_spinning_) release(Wait::turn, kAllLanes);
  polled = wrote = must_pause_ = is_spinning_ = is_stalled_ = false;
  do {
    while (!must_pause_ && run_earliest()) {
    }
  } while (!must_pause_ && !is_spinning_ && alive_ != 0 && release_stranded_lanes());
  if (is_spinning_) return Pause::spinning;
  if (must_pause_) return is_stalled_ ? Pause::stalled : Pause::time_slice;
  if (alive_ != 0) return Pause::at_barrier;
  if (stack_) core_->spare_stacks.push_back(std::move(stack_));
  return Pause::finished;
}

void Warp::enter(CallFrame* frame) {
  frame_ = frame;
  registers_ = frame->registers.get();
}

void Warp::watch() {
  if (!std::exchange(is_watched_, true)) stop_ = nullptr;
}

void Warp::show_instruction(const Step& first, Lanes lanes) {
  if (core_->watch != nullptr && (lanes >> core_->watched_thread % kWarpLanes & 1) != 0) (*core_->watch)(*this, first);
  for (const auto& observer : observers_) observer->instruction(*this, first);
}

template <bool kWatched>
const Step* Warp::run_from(const Step* step) {
  const std::byte* const registers = registers_;
  const Lanes active = active_;
  while (step < stop_) {
    const Lanes lanes = active & (*reinterpret_cast<const Lanes*>(registers + step->guard) ^ step->guard_flip);
    if constexpr (kWatched) {
      if (step == frame_->routine->steps.data() || step[-1].instruction != step->instruction)
        show_instruction(*step, lanes);
    }
    step = lanes != 0 ? step->run(*step, *this, lanes) : step + 1;
  }
  return step;
}

bool Warp::run_earliest() {
  if (groups_.size() > 1 || (!groups_.empty() && groups_[0].wait == Wait::lanes)) release_met_lanes();
  const LaneGroup* earliest = nullptr;
  for (const LaneGroup& group : groups_) {
    if (group.wait != Wait::none) continue;
    if (earliest == nullptr || group.frame->depth > earliest->frame->depth ||
        (group.frame == earliest->frame && group.step < earliest->step))
      earliest = &group;
  }
  if (earliest == nullptr) return false;
  const Step* const first = earliest->step;
  enter(earliest->frame);
  active_ = earliest->lanes;
  drop(earliest - groups_.data());
  stop_ = parked();
  for (const LaneGroup& group : groups_) {
    if (group.wait == Wait::none && group.frame == frame_) stop_ = std::min(stop_, group.step);
  }
  const Step* const next = is_watched_ ? run_from<true>(first) : run_from<false>(first);
  if (next != parked()) park(next, active_);
  return true;
}

// These two go field by field: copying a struct that was just written stalls the CPU.
void Warp::park(CallFrame* frame, const Step* step, Lanes lanes, Wait wait, unsigned barrier) {
  if (lanes == 0) return;
  for (LaneGroup& other : groups_) {
    if (other.step == step && other.frame == frame && other.wait == wait && other.barrier == barrier) {
      other.lanes |= lanes;
      return;
    }
  }
  LaneGroup& group = groups_.emplace_back();
  std::tie(group.frame, group.step, group.lanes, group.wait, group.barrier) =
      std::tie(frame, step, lanes, wait, barrier);
}

void Warp::drop(std::size_t group) {
  LaneGroup& to = groups_[group];
  const LaneGroup& last = groups_.back();
  std::tie(to.frame, to.step, to.lanes, to.wait, to.barrier) =
      std::tie(last.frame, last.step, last.lanes, last.wait, last.barrier);
  groups_.pop_back();
}

const Step* Warp::park_the_rest(const Step& step, Lanes lanes) {
  park(&step + 1, active_ & ~lanes);
  return parked();
}

// Lanes that spin let the rest of their warp run too, since one of those may hold the lock.
const Step* Warp::pause(const Step& step, const Step* target, Lanes lanes) {
  constexpr unsigned kPatience = 256;  // slices of a loop that polls, but also writes
  const bool spins = polled && (!wrote || ++slices_ % kPatience == 0);
  (spins ? is_spinning_ : must_pause_) = true;
  polled = wrote = false;
  loops_left_ = kLoopsInASlice;
  park(frame_, target, lanes, spins ? Wait::turn : Wait::none);
  return park_the_rest(step, lanes);
}

const Step* Warp::stall(const Step& step) {
  must_pause_ = is_stalled_ = true;
  return park_the_rest(step, 0);
}

void Warp::call(const Step& step, const Routine& callee, Lanes lanes) {
  constexpr uint32_t kDeepest = 1024;
  const uint32_t offset = frame_->stack_offset + frame_->routine->stack_bytes;
  if (offset + callee.stack_bytes > core_->run.program.stack_bytes || frame_->depth == kDeepest)
    trap(Trap::Kind::stack_overflow, step, std::countr_zero(lanes));
  CallFrame* const frame = open_frame(callee, offset, lanes);
  frame->caller = frame_;
  frame->call = &step;
  frame->depth = frame_->depth + 1;
  park(frame, callee.steps.data(), lanes);
}

void Warp::leave_frame(CallFrame* frame, Lanes lanes) {
  frame->inside &= ~lanes;
  if (frame->inside == 0) core_->give_back(frame);
}

void Warp::return_from_call(Lanes lanes) {
  park(frame_->caller, frame_->call + 1, lanes);
  leave_frame(frame_, lanes);
}

void Warp::exit(Lanes lanes) {
  alive_ &= ~lanes;
  for (CallFrame* frame = frame_; frame != nullptr; frame = frame->caller) leave_frame(frame, lanes);
}

ThreadPlace Warp::place(const Step& step, unsigned lane) const {
  const CallFrame* frame = frame_;
  for (const LaneGroup& group : groups_) {
    if ((group.lanes >> lane & 1) != 0) frame = group.frame;
  }
  ThreadPlace found{block_rank_, first_thread_ + lane, {{frame->routine, step.instruction}}};
  for (; frame->caller != nullptr; frame = frame->caller)
    found.stack.push_back({frame->caller->routine, frame->call->instruction});
  return found;
}

void Warp::trap(Trap::Kind kind, const Step& step, unsigned lane, const std::string& text) const {
  throw Trap{kind, place(step, lane), text};
}

}  // namespace recrash::vgpu
