// The full-speed back end: no checks, and blocks spread over OpenMP's threads.
#include <algorithm>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "hostcuda/block.hpp"

namespace hostcuda::backend {

constexpr std::align_val_t kSharedAlignment{64};

void run(const Launch& launch, const ThreadLoop& loop) {
  if (const auto reason = refusal(launch)) {
    throw std::invalid_argument("cannot launch " + std::string(launch.kernel) + ": " + *reason);
  }
  constexpr std::int64_t kBlocksPerTask = 16;
  const std::int64_t blocks = block_count(launch);
#pragma omp parallel for schedule(guided) if (blocks > kBlocksPerTask)
  for (std::int64_t first = 0; first < blocks; first += kBlocksPerTask) {
    run_blocks(launch, loop, first, std::min(blocks, first + kBlocksPerTask));
  }
}

void* allocate_shared(std::size_t bytes, const char* /*name*/) { return ::operator new(bytes, kSharedAlignment); }

void release_shared(void* memory) { ::operator delete(memory, kSharedAlignment); }

void recycle_shared(void* /*memory*/, std::size_t /*bytes*/) {}

}  // namespace hostcuda::backend
