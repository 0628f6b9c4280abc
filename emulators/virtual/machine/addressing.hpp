// From a thread's address to the bytes behind it. Each function traps if there are none, or if an observer objects.
#pragma once

#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

struct alignas(32) LanePointers : std::array<std::byte*, kWarpLanes> {};

// For a step from Emitter::access. Only those lanes' pointers mean anything.
void resolve(const Step& access, Warp& warp, Lanes lanes, LanePointers& pointers);

// Where a whole warp's bytes start, if its lanes use one run of them that is known to be allowed. Otherwise null.
std::byte* resolve_run(const Step& access, const Warp& warp);

// For one lane, which uses `bytes` at `offset` from its address.
std::byte* resolve_lane(const Step& access, Warp& warp, unsigned lane, uint64_t offset, uint64_t bytes);

// For a generic address that a function such as printf reads.
const std::byte* resolve_generic(const Step& step, Warp& warp, unsigned lane, uint64_t address, uint64_t bytes);

// Shows the block's observers an access that has been resolved, and is yet to be made.
void show_access(const Step& access, Warp& warp, Lanes lanes, const void* stored = nullptr);
// The same, where each lane uses `bytes` at its own offset from its address.
void show_access(const Step& access, Warp& warp, Lanes lanes, const std::array<uint64_t, kWarpLanes>& offsets,
                 uint32_t bytes);

// Whether a write there must be dropped, because the block is only being retraced.
bool is_read_only(const Warp& warp, const std::byte* pointer);

}  // namespace recrash::vgpu
