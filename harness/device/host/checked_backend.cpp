// hostcuda's checked back end. One OS thread runs the blocks in order, so a replay always meets the same fault first.
#include <fmt/format.h>

#include "harness/device/host/arena.hpp"
#include "harness/device/host/faults.hpp"
#include "harness/device/host/symbols.hpp"
#include "harness/memory/ptxas.hpp"
#include "harness/support/poison.hpp"
#include "harness/worker/report.hpp"
#include "hostcuda/block.hpp"

namespace hostcuda::backend {

using recrash::host::Arena;

bool awaiting_first_thread = false;

void run(const Launch& launch, const ThreadLoop& loop) {
  if (const auto reason = refusal(launch)) {
    recrash::finish({recrash::Outcome::launch_error,
                     fmt::format("a GPU would not launch {}: {}", launch.kernel, *reason),
                     recrash::Fault{.kernel = launch.kernel,
                                    .source = recrash::host::source_label(launch.file, launch.line),
                                    .cause = recrash::host::overflow_behind_fault()}});
  }
  const recrash::host::KernelScope scope(launch.kernel);
  awaiting_first_thread = true;
  run_blocks(launch, loop, 0, block_count(launch));
}

// The kernel's frame lies between its frame pointer and ours. Red zones are in it, and callees' frames are not.
__attribute__((noinline)) void first_thread_entered(const void* frame, const std::type_info& local_type) {
  awaiting_first_thread = false;
  const auto bytes = static_cast<const char*>(frame) - static_cast<const char*>(__builtin_frame_address(0));
  recrash::report(recrash::KernelLaunch{recrash::clock_seconds(), recrash::host::KernelScope::current(),
                                        recrash::demangle(local_type.name()), bytes, "estimate"});
}

void* allocate_shared(std::size_t bytes, const char* name) {
  std::byte* const memory = Arena::instance().allocate(static_cast<std::int64_t>(bytes));
  Arena::instance().name(memory, fmt::format("the shared array {}", name));
  recycle_shared(memory, bytes);
  return memory;
}

void release_shared(void* memory) { Arena::instance().release(memory); }

void recycle_shared(void* memory, std::size_t bytes) { recrash::fill_with_poison(memory, bytes); }

}  // namespace hostcuda::backend
