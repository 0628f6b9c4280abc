// Thirty-two threads. Lanes that are at one step run together, and of several such groups the earliest goes first, so
// that branches join again.
#pragma once

#include <bit>
#include <cstdlib>

#include "emulators/virtual/machine/execute.hpp"

namespace recrash::vgpu {

template <class Visit>
void for_each_lane(Lanes lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

struct FreeBytes {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};
using AlignedBytes = std::unique_ptr<std::byte, FreeBytes>;
AlignedBytes aligned_bytes(std::size_t count);

// One call of a routine, by some lanes of a warp.
struct CallFrame {
  const Routine* routine = nullptr;
  AlignedBytes registers;
  CallFrame* caller = nullptr;
  const Step* call = nullptr;
  Lanes inside = 0;
  uint32_t stack_offset = 0, depth = 0;
};

// A range that one site's accesses have been allowed into.
struct SiteWindow {
  uint64_t start = 0, starts = 0;  // how many addresses from `start` on an access may begin at
  Backing backing = Backing::device;
};

// What one core keeps from block to block of a launch.
struct CoreState {
  explicit CoreState(const KernelRun& launch);

  CallFrame* take_frame(const Routine& routine);
  void give_back(CallFrame* frame) { spare_frames[frame->routine->index].push_back(frame); }

  const KernelRun& run;
  const AccessSite* sites = run.program.sites.data();
  std::vector<SiteWindow> windows;
  std::array<std::vector<uint32_t>, 3> thread_indices;  // x, y and z, by rank
  std::vector<std::unique_ptr<CallFrame>> frames;
  std::vector<std::vector<CallFrame*>> spare_frames;  // by routine
  std::vector<AlignedBytes> spare_stacks;
  bool shares_memory = false;  // with other cores
  // While retracing.
  const std::function<void(const Warp&, const Step&)>* watch = nullptr;
  unsigned watched_thread = 0;
};

// A barrier that lanes have come to.
struct BarrierArrival {
  unsigned barrier = 0;
  unsigned threads = 0;  // that it waits for; 0 for the whole block
  bool goes_on = false;  // as after bar.arrive
};

using BlockObservers = std::vector<std::unique_ptr<BlockObserver>>;

class Warp {
 public:
  // A handler returns this once it has parked all the active lanes.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  static const Step* parked() { return reinterpret_cast<const Step*>(UINTPTR_MAX); }

  // Why `run` returned.
  enum class Pause : uint8_t { finished, at_barrier, time_slice, spinning, stalled };

  void start(CoreState& core, unsigned index, int64_t block_rank, std::byte* shared, const BlockObservers& observers);
  Pause run();

  // For handlers.
  template <class T>
  [[nodiscard]] T* values(uint32_t slot) const {
    return reinterpret_cast<T*>(__builtin_assume_aligned(registers_ + slot, 32));
  }
  [[nodiscard]] Lanes& predicate(uint32_t slot) const { return *reinterpret_cast<Lanes*>(registers_ + slot); }
  [[nodiscard]] CoreState& core() const { return *core_; }
  [[nodiscard]] CallFrame& frame() const { return *frame_; }
  [[nodiscard]] Lanes active() const { return active_; }
  [[nodiscard]] Lanes alive() const { return alive_; }
  [[nodiscard]] unsigned index() const { return first_thread_ / kWarpLanes; }
  [[nodiscard]] unsigned first_thread() const { return first_thread_; }
  [[nodiscard]] int64_t block_rank() const { return block_rank_; }
  [[nodiscard]] uint64_t view_of(Backing backing) const { return views_[static_cast<std::size_t>(backing)]; }
  [[nodiscard]] std::byte* stack_of(unsigned lane) const {
    return stack_.get() + std::size_t{lane} * core_->run.program.stack_bytes;
  }

  [[nodiscard]] std::span<const std::unique_ptr<BlockObserver>> observers() const { return observers_; }
  // From now until the warp ends, they are shown each instruction.
  void watch();

  // Parks `lanes` at `target`.
  void park(const Step* target, Lanes lanes) { park(frame_, target, lanes); }
  // Parks the active lanes that did not take `step`, after it.
  const Step* park_the_rest(const Step& step, Lanes lanes);
  // At a backward branch. Now and then the warp must let others run.
  bool is_due_to_pause() { return --loops_left_ == 0; }
  const Step* pause(const Step& step, const Step* target, Lanes lanes);

  // Lets the block's other warps run as far as they can before the next step.
  const Step* stall(const Step& step);

  void call(const Step& step, const Routine& callee, Lanes lanes);
  void return_from_call(Lanes lanes);
  void exit(Lanes lanes);

  // Waits for the lanes that each one's mask names, and then has `step.finish` act.
  const Step* meet(const Step& step, Lanes lanes, const Lanes* masks);
  const Step* wait_at_barrier(const Step& step, Lanes lanes, unsigned barrier, unsigned threads, bool goes_on);

  // For the block: the barrier at which every living lane waits, or null.
  [[nodiscard]] const BarrierArrival* arrival() const;
  void list_waiters(std::vector<Waiters>& all) const;
  void leave_barrier();

  [[nodiscard]] ThreadPlace place(const Step& step, unsigned lane) const;
  [[noreturn]] void trap(Trap::Kind kind, const Step& step, unsigned lane, const std::string& text = {}) const;

  // What lanes bring to a warp operation or a barrier, and the masks that they came with.
  alignas(32) std::array<uint64_t, kWarpLanes> offered{};
  alignas(32) std::array<Lanes, kWarpLanes> members{};
  std::vector<PendingCopy> pending_copies;
  std::array<uint32_t, kWarpLanes> committed_copy_groups{};
  unsigned barrier_votes = 0, barrier_voters = 0;
  // A loop that polls memory and changes none is waiting for another thread.
  bool polled = false, wrote = false;

 private:
  enum class Wait : uint8_t { none, turn, lanes, barrier };

  struct LaneGroup {
    CallFrame* frame;
    const Step* step;
    Lanes lanes;
    Wait wait = Wait::none;
    unsigned barrier = 0;
  };

  void park(CallFrame* frame, const Step* step, Lanes lanes, Wait wait = Wait::none, unsigned barrier = 0);
  void drop(std::size_t group);
  void enter(CallFrame* frame);
  CallFrame* open_frame(const Routine& routine, uint32_t stack_offset, Lanes lanes);
  void leave_frame(CallFrame* frame, Lanes lanes);
  bool run_earliest();
  template <bool kWatched>
  const Step* run_from(const Step* step);
  void show_instruction(const Step& first, Lanes lanes);
  const Step* finish_meeting(const Step& step, Lanes lanes);
  void release(Wait wait, Lanes lanes);
  void release_met_lanes();
  bool release_stranded_lanes();

  std::byte* registers_ = nullptr;
  Lanes active_ = 0, alive_ = 0;
  const Step* stop_ = nullptr;  // where the active lanes give way
  std::span<const std::unique_ptr<BlockObserver>> observers_;
  CallFrame* frame_ = nullptr;
  CoreState* core_ = nullptr;
  std::array<uint64_t, 5> views_{};  // what to add to an address, by its backing
  std::vector<LaneGroup> groups_;
  BarrierArrival arrival_;
  AlignedBytes stack_;
  int64_t block_rank_ = 0;
  unsigned first_thread_ = 0, loops_left_ = 0, slices_ = 0;
  bool has_begun_ = false, must_pause_ = false, is_spinning_ = false, is_stalled_ = false, is_watched_ = false;
};

}  // namespace recrash::vgpu
