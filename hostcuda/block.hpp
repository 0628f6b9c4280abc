// Runs the blocks of a launch on the calling OS thread. Used by back ends.
#pragma once

#include <cstdint>

#include "hostcuda/launch.hpp"

namespace hostcuda {

inline std::int64_t block_count(const Launch& launch) {
  return std::int64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
}

// Runs blocks [first, last), counted with x fastest.
void run_blocks(const Launch& launch, const ThreadLoop& loop, std::int64_t first, std::int64_t last);

}  // namespace hostcuda
