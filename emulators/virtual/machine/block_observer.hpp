// What a check is shown of one block's threads, as they run.
#pragma once

#include "emulators/virtual/machine/program.hpp"

namespace recrash::vgpu {

// Where the bytes behind a generic address are kept.
enum class Backing : uint8_t { device, host, shared, local, parameter };

// What some lanes of a warp are about to do to one kind of memory. Each address has been found to be allowed.
struct WarpAccess {
  Warp& warp;
  const Step& step;  // with the site in `detail`
  Lanes lanes;
  uint32_t bytes;  // a lane
  Backing backing;
  const uint64_t* addresses;  // generic, by lane
  AddressRange span;          // around them all
  bool is_run;                // every lane takes part, each just after the one before
  const std::byte* stored;    // what `st` writes, lane after lane. Null for any other instruction.
};

// What a cp.async has read, and has yet to write.
struct PendingCopy {
  std::byte* target;
  uint32_t site;
  unsigned lane, group, bytes;
  std::array<std::byte, 16> data = {};
};

// One core calls it, for one block after another.
class BlockObserver {
 public:
  virtual ~BlockObserver() = default;

  virtual void start(int64_t /*rank*/) {}
  virtual void access(const WarpAccess& /*access*/) {}
  // A cp.async is shown as a read and a write when it starts, and again here.
  virtual void copy_landed(const Warp& /*warp*/, const PendingCopy& /*copy*/) {}
  virtual void fence(const Warp& /*warp*/, const Step& /*step*/, Lanes /*lanes*/) {}
  // These lanes have met those that their masks name, and are about to finish a warp operation.
  virtual void lanes_met(Warp& /*warp*/, const Step& /*step*/, Lanes /*lanes*/) {}
  // A whole warp has come to a barrier at which it does not wait.
  virtual void arrived(unsigned /*warp*/, unsigned /*barrier*/) {}
  // These warps have waited, and go on. `is_for_all` says that it was for the whole block, and none went on early.
  virtual void barrier_opened(unsigned /*barrier*/, uint32_t /*warps*/, bool /*is_for_all*/) {}

  // A call takes that part of these lanes' stacks.
  virtual void frame_opened(const Warp& /*warp*/, AddressRange /*stack*/, Lanes /*lanes*/) {}
  // An argument or a result is put there: from another place in the stack, or else by a library function.
  virtual void passed(const Warp& /*warp*/, AddressRange /*to*/, std::optional<uint64_t> /*from*/, Lanes /*lanes*/) {}
  // Comes before each instruction of a warp, whatever its guard, once Warp::watch has been called.
  virtual void instruction(Warp& /*warp*/, const Step& /*first*/) {}
};

}  // namespace recrash::vgpu
