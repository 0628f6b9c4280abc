// The launch limits that every GPU from Pascal to Hopper shares.
#include <atomic>
#include <cstdint>
#include <string>

#include "hostcuda/launch.hpp"

namespace hostcuda {
namespace {

std::atomic<std::size_t> dynamic_shared_allowed = 0;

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

void allow_dynamic_shared(std::size_t bytes) {
  if (bytes > dynamic_shared_allowed) dynamic_shared_allowed = bytes;
}

std::optional<std::string> refusal(const Launch& launch, std::size_t static_shared_bytes) {
  constexpr unsigned kMostThreads = 1024;
  if (auto reason = check_extent("grid", launch.grid, {INT32_MAX, 65535, 65535})) return reason;
  if (auto reason = check_extent("block", launch.block, {kMostThreads, kMostThreads, 64})) return reason;
  if (launch.block.x * launch.block.y * launch.block.z > kMostThreads) {
    return "the block " + describe(launch.block) + " has over " + std::to_string(kMostThreads) + " threads";
  }
  const bool asked = launch.dynamic_shared_bytes > 0 && launch.dynamic_shared_bytes <= dynamic_shared_allowed;
  const std::size_t most = asked ? kOptInSharedBytes : kSharedBytes;
  if (launch.dynamic_shared_bytes > most || launch.dynamic_shared_bytes + static_shared_bytes > most) {
    return std::to_string(static_cast<std::int64_t>(launch.dynamic_shared_bytes + static_shared_bytes)) +
           " bytes of shared memory is outside the limit of " + std::to_string(most);
  }
  return std::nullopt;
}

}  // namespace hostcuda
