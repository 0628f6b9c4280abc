// The launch limits that every GPU from Pascal to Hopper shares.
#include <cstdint>
#include <string>

#include "hostcuda/launch.hpp"

namespace hostcuda {
namespace {

// Signed, because a huge extent is nearly always a negative int.
std::string describe(const dim3& extent) {
  return "(" + std::to_string(static_cast<int>(extent.x)) + "," + std::to_string(static_cast<int>(extent.y)) + "," +
         std::to_string(static_cast<int>(extent.z)) + ")";
}

std::optional<std::string> check_extent(const std::string& what, const dim3& extent, const dim3& most) {
  if (extent.x == 0 || extent.y == 0 || extent.z == 0) return "the " + what + " " + describe(extent) + " is empty";
  if (extent.x > most.x || extent.y > most.y || extent.z > most.z) {
    return "the " + what + " " + describe(extent) + " is outside (1,1,1) to " + describe(most);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> refusal(const Launch& launch) {
  constexpr unsigned kMostThreads = 1024;
  constexpr std::size_t kMostSharedBytes = std::size_t{48} << 10;
  if (auto reason = check_extent("grid", launch.grid, {INT32_MAX, 65535, 65535})) return reason;
  if (auto reason = check_extent("block", launch.block, {kMostThreads, kMostThreads, 64})) return reason;
  if (launch.block.x * launch.block.y * launch.block.z > kMostThreads) {
    return "the block " + describe(launch.block) + " has over " + std::to_string(kMostThreads) + " threads";
  }
  if (launch.dynamic_shared_bytes > kMostSharedBytes) {
    return std::to_string(launch.dynamic_shared_bytes) + " bytes of shared memory is over the limit of " +
           std::to_string(kMostSharedBytes);
  }
  return std::nullopt;
}

}  // namespace hostcuda
