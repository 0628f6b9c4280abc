// The order in which blocks and warps run. With the seed 0, it is that of their ranks.
#pragma once

#include <cstdint>

namespace recrash::vgpu {

// A card starts blocks roughly in order, and a scan waits for earlier ones. So blocks change places only within a wave.
constexpr std::int64_t kBlocksInAWave = 32;

// A number that is 0 for the seed 0, and otherwise as good as random. It is SplitMix64's finaliser.
inline std::uint64_t drawn_from(std::uint64_t seed, std::uint64_t first, std::uint64_t second = 0) {
  if (seed == 0) return 0;
  for (const std::uint64_t each : {first, second}) {
    seed = (seed + each) * 0x9E3779B97F4A7C15;
    seed = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9;
    seed = (seed ^ seed >> 27) * 0x94D049BB133111EB;
    seed ^= seed >> 31;
  }
  return seed;
}

// It may be past the grid's end.
inline std::int64_t block_at_turn(std::uint64_t seed, std::int64_t turn) {
  return turn ^ static_cast<std::int64_t>(drawn_from(seed, turn / kBlocksInAWave) % kBlocksInAWave);
}

}  // namespace recrash::vgpu
