#include "hostcuda/block.hpp"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace hostcuda {
namespace {

using boost::context::fiber;
using boost::context::stack_context;

// Mapping a stack costs far more than running a short thread, so stacks are kept for the next block.
class StackPool {
 public:
  struct Allocator {
    StackPool* pool;
    [[nodiscard]] stack_context allocate() const { return pool->take(); }
    void deallocate(const stack_context& stack) const { pool->spare_.push_back(stack); }
  };

  ~StackPool() {
    for (stack_context& stack : spare_) source_.deallocate(stack);
  }

 private:
  stack_context take() {
    if (spare_.empty()) return source_.allocate();
    const stack_context stack = spare_.back();
    spare_.pop_back();
    return stack;
  }

  // CUDA allows a thread 512 KiB of local memory; the rest is for red zones and fault reports.
  boost::context::protected_fixedsize_stack source_{std::size_t{1} << 20};
  std::vector<stack_context> spare_;
};

// Threads run one after another on the caller's stack. Only when one waits at a barrier do the
// others get fibers, which that first thread then resumes in turn at each of its own barriers.
class Block {
 public:
  Block(const Launch& launch, const ThreadLoop& loop) : launch_(launch), loop_(loop) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    for (const Shared& shared : shared_) backend::release_shared(shared.memory);
  }

  void run() {
    for (const Shared& shared : shared_) backend::recycle_shared(shared.memory, shared.bytes);
    first_unstarted_thread = {0, 0, 0};
    loop_();
    while (!waiting_.empty()) advance_others();
  }

  void barrier() {
    const uint3 self = threadIdx;
    if (fiber* const scheduler = std::exchange(scheduler_, nullptr)) {
      *scheduler = std::move(*scheduler).resume();
      scheduler_ = scheduler;
    } else {
      advance_others();
    }
    threadIdx = self;
  }

  void* shared_memory(const void* key, std::size_t bytes, const char* name) {
    for (const Shared& shared : shared_) {
      if (shared.key == key) return shared.memory;
    }
    return shared_.emplace_back(Shared{key, backend::allocate_shared(bytes, name), bytes}).memory;
  }

  void* dynamic_shared_memory(const char* name) { return shared_memory(this, launch_.dynamic_shared_bytes, name); }

 private:
  struct Shared {
    const void* key;
    void* memory;
    std::size_t bytes;
  };

  void advance_others() {
    static thread_local StackPool stacks;
    for (fiber& thread : waiting_) thread = std::move(thread).resume();
    while (first_unstarted_thread.z != blockDim.z) {
      fiber thread(std::allocator_arg, StackPool::Allocator{&stacks}, [this](fiber&& scheduler) {
        scheduler_ = &scheduler;
        loop_();
        scheduler_ = nullptr;
        return std::move(scheduler);
      });
      waiting_.push_back(std::move(thread).resume());
    }
    std::erase_if(waiting_, [](const fiber& thread) { return !thread; });
  }

  const Launch& launch_;
  const ThreadLoop& loop_;
  std::vector<fiber> waiting_;
  fiber* scheduler_ = nullptr;  // set while a fiber runs
  std::vector<Shared> shared_;
};

thread_local Block* running_block = nullptr;

}  // namespace

void run_blocks(const Launch& launch, const ThreadLoop& loop, std::int64_t first, std::int64_t last) {
  Block block(launch, loop);
  running_block = &block;
  gridDim = launch.grid;
  blockDim = launch.block;
  for (std::int64_t index = first; index < last; ++index) {
    const std::int64_t row = index / gridDim.x;
    blockIdx = {static_cast<unsigned>(index % gridDim.x), static_cast<unsigned>(row % gridDim.y),
                static_cast<unsigned>(row / gridDim.y)};
    block.run();
  }
  running_block = nullptr;
}

void barrier() { running_block->barrier(); }

void* shared_memory(const void* key, std::size_t bytes, const char* name) {
  return running_block->shared_memory(key, bytes, name);
}

void* dynamic_shared_memory(const char* name) { return running_block->dynamic_shared_memory(name); }

}  // namespace hostcuda
