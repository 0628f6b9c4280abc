// The address ranges that guard.cpp gives to buffers. Each starts at a multiple of kSlotBytes.
#pragma once

#include <cstdint>

namespace recrash::guard {

// A wrapped 32-bit index can land 16 GiB before its buffer, or 32 GiB after.
constexpr std::uint64_t kGuardBefore = 16ULL << 30;
constexpr std::uint64_t kLargestBuffer = 32ULL << 30;
constexpr std::uint64_t kSlotBytes = 64ULL << 30;
constexpr std::uint64_t kSlots = 768;

}  // namespace recrash::guard
