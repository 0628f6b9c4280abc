// The full-speed back end: no checks, and blocks spread over OpenMP's threads.
#include <omp.h>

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
  // Enough tasks that uneven blocks even out, and few enough that neighbouring blocks share a core's cache.
  constexpr std::int64_t kTasksPerThread = 16;
  const std::int64_t blocks = block_count(launch);
  const std::int64_t each = 1 + blocks / (kTasksPerThread * omp_get_max_threads());
#pragma omp parallel for schedule(dynamic) if (blocks > 1)
  for (std::int64_t first = 0; first < blocks; first += each) {
    run_blocks(launch, loop, first, std::min(blocks, first + each));
  }
}

void* allocate_shared(std::size_t bytes, const char* /*name*/) { return ::operator new(bytes, kSharedAlignment); }

void release_shared(void* memory) { ::operator delete(memory, kSharedAlignment); }

void recycle_shared(void* /*memory*/, std::size_t /*bytes*/) {}

}  // namespace hostcuda::backend
