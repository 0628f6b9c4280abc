#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "emulators/virtual/machine/schedule.hpp"
#include "emulators/virtual/machine/thread_block.hpp"

namespace recrash::vgpu {
namespace {

// The caller may have denormals flushed, and a trap may leave a directed rounding behind.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { _mm_setcsr(callers_); }

 private:
  unsigned callers_ = _mm_getcsr();
};

// Cores take the blocks in order, several at a time, since neighbours use the same pages. After a trap, only lower
// blocks go on, since one of those may trap too.
class GridExecution {
 public:
  explicit GridExecution(const KernelRun& run) : run_(run), end_(static_cast<int64_t>(run.grid.count())) {}

  // `between` is called now and then.
  void work(bool shares_memory, const std::function<void()>& between) try {
    const DefaultFloatMode mode;
    CoreState core(run_);
    core.shares_memory = shares_memory;
    std::vector<std::unique_ptr<ThreadBlock>> resident;
    Turns own;
    for (bool all_spin = true; !resident.empty() || has_blocks_left(own);) {
      // Blocks that wait for others, as at a grid's barrier, need those to be running.
      if (all_spin && resident.size() < most_resident() && !admit(core, own, resident)) std::this_thread::yield();
      all_spin = true;
      std::erase_if(resident, [&](const auto& block) { return !advance(*block, own, all_spin, between); });
    }
  } catch (const std::exception& error) {
    record({Trap::Kind::unrunnable, {}, error.what()});
  }

  [[nodiscard]] bool has_blocks_left() const { return may_have_a_block(next_); }
  [[nodiscard]] std::optional<Trap> trap() const { return trap_; }

 private:
  static constexpr int kSpinsAfterTrap = 10000;

  // That one core has taken.
  struct Turns {
    int64_t next = 0, end = 0;
  };

  [[nodiscard]] bool has_blocks_left(const Turns& own) const {
    return may_have_a_block(own.next < own.end ? own.next : next_.load());
  }

  [[nodiscard]] std::size_t most_resident() const { return static_cast<std::size_t>(run_.sms) * 32; }

  [[nodiscard]] bool may_have_a_block(int64_t turn) const {
    return (run_.schedule_seed == 0 ? turn : turn / kBlocksInAWave * kBlocksInAWave) < end_;
  }

  bool start_next(ThreadBlock& block, Turns& own) {
    while (has_blocks_left(own)) {
      if (own.next == own.end) {
        const int64_t count = std::clamp<int64_t>((end_ - next_) / 256, 1, 32);
        own.next = next_.fetch_add(count);
        own.end = own.next + count;
      }
      if (const int64_t rank = block_at_turn(run_.schedule_seed, own.next++); rank < end_) {
        block.start(rank);
        return true;
      }
    }
    return false;
  }

  bool admit(CoreState& core, Turns& own, std::vector<std::unique_ptr<ThreadBlock>>& resident) {
    if (!has_blocks_left(own)) return false;
    if (!start_next(*resident.emplace_back(std::make_unique<ThreadBlock>(core)), own)) resident.pop_back();
    return true;
  }

  // Returns whether it still holds a block.
  bool advance(ThreadBlock& block, Turns& own, bool& all_spin, const std::function<void()>& between) try {
    while (block.rank() < end_) {
      const Warp::Pause pause = block.run();
      between();
      if (pause == Warp::Pause::spinning) return !trapped_ || ++spins_after_trap_ < kSpinsAfterTrap;
      all_spin = false;
      if (pause == Warp::Pause::time_slice) return true;
      if (!start_next(block, own)) break;
    }
    return false;
  } catch (const Trap& trap) {
    _mm_setcsr(_MM_MASK_MASK);
    record(trap);
    return false;
  }

  void record(const Trap& trap) {
    const std::scoped_lock lock(mutex_);
    if (trap_ && trap_->place.block <= trap.place.block) return;
    trap_ = trap;
    end_ = trap.place.block;
    trapped_ = true;
  }

  const KernelRun& run_;
  alignas(64) std::atomic<int64_t> next_ = 0;
  alignas(64) std::atomic<int64_t> end_;
  std::atomic<bool> trapped_ = false;
  std::atomic<int> spins_after_trap_ = 0;
  std::mutex mutex_;
  std::optional<Trap> trap_;
};

}  // namespace

// Threads are started only for a kernel that is worth it, and end with it, so a fork never loses any.
std::optional<Trap> execute(const KernelRun& run, unsigned cores) {
  using Clock = std::chrono::steady_clock;
  cores = run.program.depends_on_block_order ? 1 : std::min<uint64_t>(cores, run.grid.count());
  GridExecution grid(run);
  {
    std::vector<std::jthread> helpers;
    const Clock::time_point worth_it = Clock::now() + std::chrono::microseconds(200);
    grid.work(cores > 1, [&] {
      while (helpers.size() + 1 < cores && grid.has_blocks_left() && Clock::now() > worth_it)
        helpers.emplace_back([&] { grid.work(true, [] {}); });
    });
  }
  return grid.trap();
}

bool retrace(const KernelRun& run, const Trap& trap, const std::function<void(const Warp&, const Step&)>& watch) try {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  const DefaultFloatMode mode;
  CoreState core(run);
  core.watch = &watch;
  core.watched_thread = trap.place.thread;
  ThreadBlock block(core);
  block.start(trap.place.block);
  while (block.run() == Warp::Pause::time_slice && std::chrono::steady_clock::now() < give_up) {
  }
  return false;
} catch (const Trap& again) {
  return again.place.thread == trap.place.thread && again.access && trap.access &&
         again.access->site == trap.access->site && again.access->address == trap.access->address;
}

}  // namespace recrash::vgpu
