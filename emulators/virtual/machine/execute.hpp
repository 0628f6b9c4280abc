// Running a kernel, and what an observer of that is shown.
#pragma once

#include <span>

#include "emulators/virtual/machine/block_observer.hpp"

namespace recrash::vgpu {

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  [[nodiscard]] uint64_t count() const { return uint64_t{x} * y * z; }
  [[nodiscard]] std::array<int64_t, 3> place_of(int64_t rank) const { return {rank % x, rank / x % y, rank / x / y}; }
};

// A thread at an instruction.
struct ThreadPlace {
  struct Position {
    const Routine* routine;
    const Instruction* instruction;
  };

  int64_t block = 0;  // ranks
  unsigned thread = 0;
  std::vector<Position> stack = {};  // innermost first
};

struct MemoryAccess {
  const AccessSite* site = nullptr;
  uint64_t address = 0, bytes = 0;  // generic
  uint64_t frame = 0;               // the generic address of the running call's part of the stack
};

// What stopped a kernel.
struct Trap {
  enum class Kind : uint8_t { stray_access, misaligned, assertion, abort, stack_overflow, deadlock, unrunnable };

  Kind kind = Kind::abort;
  ThreadPlace place;
  std::string text = {};
  std::optional<MemoryAccess> access = {};
};

// Lanes that wait at one step.
struct Waiters {
  const Warp* warp;
  const Step* step;
  Lanes lanes;

  [[nodiscard]] ThreadPlace first_thread() const;
};

// A check. Blocks run on several cores, and each calls it.
class KernelObserver {
 public:
  virtual ~KernelObserver() = default;

  // Returns a range around the access in which this site need not ask again, or nothing if the access is a fault.
  virtual std::optional<AddressRange> permit(const MemoryAccess& /*access*/, const Waiters& /*who*/) {
    return AddressRange{0, UINT64_MAX};
  }
  // The whole block has come to a barrier, and is about to go on.
  virtual void barrier(std::span<const Waiters> /*all*/) {}
  // These lanes go on with a warp operation although its mask is wrong: it names `absent` lanes, which wait elsewhere;
  // or if there are none, it leaves these out.
  virtual void wrong_mask(const Waiters& /*came*/, const std::optional<Waiters>& /*absent*/) {}
  // A check that needs more makes one of these for each block that is running. None sees a block being retraced.
  virtual std::unique_ptr<BlockObserver> observe_blocks() { return nullptr; }
};

struct KernelRun {
  const KernelProgram& program;
  Dim3 grid, block;
  uint32_t dynamic_shared_bytes;
  std::span<const std::byte> parameters;  // aligned to 16
  DeviceMemory& memory;
  int gpu, sms;
  AddressRange grid_workspace = {};  // of a cooperative launch
  uint64_t schedule_seed = 0;
  std::vector<KernelObserver*> observers = {};
};

// Runs the blocks on up to `cores` threads. Of several traps it returns the lowest block's, whatever `cores` is.
std::optional<Trap> execute(const KernelRun& run, unsigned cores);

// Runs a trap's block again, with nothing written to global memory, and shows each instruction to `watch` before the
// trap's thread runs it. Returns whether that led to the same trap.
bool retrace(const KernelRun& run, const Trap& trap, const std::function<void(const Warp&, const Step&)>& watch);

}  // namespace recrash::vgpu
