// A kernel made ready to run. Each PTX instruction becomes a few steps, and a step does one thing for a whole warp.
#pragma once

#include <functional>
#include <memory>

#include "emulators/virtual/machine/device_memory.hpp"

namespace recrash::vgpu {

constexpr unsigned kWarpLanes = 32;
using Lanes = uint32_t;  // a bit for each
constexpr Lanes kAllLanes = ~Lanes{0};

// A generic address in one of these windows stands for its low 32 bits in that state space. No host address is so high.
constexpr uint64_t kWindowBytes = uint64_t{1} << 32;
constexpr AddressRange kSharedWindow{uint64_t{0x101} << 40, kWindowBytes};
constexpr AddressRange kLocalWindow{uint64_t{0x102} << 40, kWindowBytes};
constexpr AddressRange kParameterWindow{uint64_t{0x103} << 40, kWindowBytes};
// Empty for a space whose addresses are generic as they are.
constexpr AddressRange window_of(StateSpace space) {
  return space == StateSpace::shared  ? kSharedWindow
         : space == StateSpace::local ? kLocalWindow
         : space == StateSpace::param ? kParameterWindow
                                      : AddressRange{};
}

// Dynamic shared memory comes first, since its size is not known until the launch.
constexpr uint64_t kDynamicSharedStart = 1024, kStaticSharedStart = uint64_t{256} << 10;

// A predicate is one Lanes. Any other register has a 32-bit or a 64-bit value for each lane, and bits above its type's
// own may hold anything.
enum class SlotWidth : uint8_t { predicate, narrow, wide };

// Where a register or a constant is in a frame.
struct Slot {
  uint32_t offset = 0;
  SlotWidth width = SlotWidth::predicate;
};
constexpr Slot kTrue{0}, kCarry{4};
constexpr uint32_t kFirstRegister = 32;

class Warp;
struct Step;
// Acts for `lanes`, which are not none, and returns the next step.
using Handler = const Step* (*)(const Step& step, Warp& warp, Lanes lanes);

using Closure = std::function<const Step*(const Step& step, Warp& warp, Lanes lanes)>;

struct Step {
  Handler run = nullptr;
  uint32_t guard = kTrue.offset;
  Lanes guard_flip = 0;
  std::array<uint32_t, 5> slots = {};  // a result comes first
  uint32_t detail = 0;                 // a place in one of the routine's or the program's lists
  int64_t immediate = 0;
  Handler finish = nullptr;  // of a warp operation, once its lanes have met
  const Instruction* instruction = nullptr;
};

// What an address was worked out from.
struct AddressOrigin {
  enum class Kind : uint8_t {
    parameter,  // the 64 bits at that offset in the kernel's parameters, which may be no pointer
    variable,   // by its device address
    shared,     // by its generic address. Dynamic shared memory has no size here.
    local,      // by its offset in the frame
  };

  Kind kind = Kind::parameter;
  AddressRange range;
  std::string_view name = {};

  bool operator==(const AddressOrigin& other) const {
    return kind == other.kind && range.start == other.range.start && range.bytes == other.range.bytes;
  }
};

struct Routine;

// An operand that reads or writes memory.
struct AccessSite {
  StateSpace space = StateSpace::generic;
  uint32_t bytes = 0;
  bool write = false;
  bool wide_address = true;
  uint64_t window = 0;  // where that of its space starts
  // All that it can come from; or none, where that is not known, as for a pointer that was itself loaded.
  std::vector<AddressOrigin> origins = {};
  const Routine* routine = nullptr;
  const Instruction* instruction = nullptr;
};

// A kernel or a device function.
struct Routine {
  struct Constant {
    Slot slot;
    uint64_t bits;
  };

  // Where the caller keeps them in its part of the stack.
  struct CallSite {
    std::vector<AddressRange> results, arguments;
  };

  const FunctionHead* head = nullptr;
  std::size_t index = 0;  // in its program
  FunctionBody body;
  std::vector<Step> steps;

  // A frame has each register that lives long, then constants and the registers that share slots.
  uint32_t cleared_bytes = 0, frame_bytes = 0;
  std::vector<Constant> constants;
  std::vector<Slot> register_slots;

  // In a thread's stack, a call has its local variables and the parameters that it takes and passes.
  uint32_t stack_bytes = 0;
  std::vector<uint64_t> variable_offsets;   // there; or among a kernel's parameters, or in shared memory
  std::vector<AddressRange> stack_objects;  // each array, and each parameter
  uint64_t array_bytes = 0;                 // as the compiler laid them out

  std::vector<Closure> closures;  // for steps that need more than they can hold
  std::vector<CallSite> calls;
  std::vector<const Routine*> callees;
  bool calls_indirectly = false;
};

// The address of a module's .global or .const variable.
using VariableFinder = std::function<uint64_t(const Variable&)>;

struct KernelProgram {
  const PtxModule* module = nullptr;
  std::vector<std::unique_ptr<Routine>> routines;  // the kernel first
  std::vector<AccessSite> sites;
  std::map<const Variable*, AddressOrigin> shared_arrays;  // the static ones
  uint64_t static_shared_bytes = 0, shared_end = kStaticSharedStart;
  uint64_t parameter_bytes = 0;
  uint64_t local_bytes = 0;  // of the arrays along its deepest calls, recursion aside
  uint32_t stack_bytes = 0;  // the room that each thread is given
  // What its threads do depends on which block comes first, as when they take places from an atomic counter.
  bool depends_on_block_order = false;

  [[nodiscard]] const Routine& kernel() const { return *routines.front(); }
};

// Throws Unrunnable if its PTX cannot be read. An instruction that is not known is refused only when it is reached.
KernelProgram compile_kernel(const PtxModule& module, const FunctionHead& kernel, const VariableFinder& find_variable);

// Where each of a kernel's parameters lies.
std::vector<AddressRange> parameter_layout(const FunctionHead& kernel);

// Copies a variable's initial value to `view`.
void initialise_variable(const PtxModule& module, const Variable& variable, std::byte* view,
                         const VariableFinder& find_variable);

}  // namespace recrash::vgpu
