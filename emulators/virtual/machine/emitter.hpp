// What each kind of instruction uses to turn itself into steps. It must take every one of its modifiers: an
// instruction with one left over is refused, and never run as though it were absent.
#pragma once

#include "emulators/virtual/machine/frame_layout.hpp"
#include "emulators/virtual/machine/lanewise.hpp"
#include "emulators/virtual/machine/linker.hpp"

namespace recrash::vgpu {

class Emitter;
using InstructionSet = std::map<std::string_view, void (*)(Emitter&)>;  // by verb

// Each file in instructions/ has one of these.
void add_integer_instructions(InstructionSet& set);
void add_bit_instructions(InstructionSet& set);
void add_float_instructions(InstructionSet& set);
void add_conversions(InstructionSet& set);
void add_comparisons(InstructionSet& set);
void add_moves(InstructionSet& set);
void add_loads_and_stores(InstructionSet& set);
void add_asynchronous_copies(InstructionSet& set);
void add_atomics(InstructionSet& set);
void add_warp_instructions(InstructionSet& set);
void add_matrix_instructions(InstructionSet& set);
void add_control_instructions(InstructionSet& set);

class Emitter {
 public:
  Emitter(Routine& routine, ProgramLinker& linker);
  void emit_all();

  [[nodiscard]] Routine& routine() const { return routine_; }
  [[nodiscard]] ProgramLinker& linker() const { return linker_; }
  [[nodiscard]] std::string_view verb() const { return instruction_->verb(); }

  // Throws unless `condition` holds: the instruction is of a form that is not known.
  static void require(bool condition);

  bool take(std::string_view modifier);
  // The first modifier that is among these, or empty.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  std::string_view take_starting(std::string_view prefix);
  Scalar take_type();
  StateSpace take_space();

  [[nodiscard]] std::size_t operand_count() const { return instruction_->operands.size(); }
  const Operand& operand(std::size_t index);
  // The items of a list, or else the operand alone.
  std::span<const Operand> items(std::size_t index);

  // A register must be as wide as the type.
  Slot read(const Operand& operand, Scalar type);
  Slot in(std::size_t index, Scalar type) { return read(operand(index), type); }
  // The same, where it may be wider. A value of 8 or 16 bits is left as it is.
  Slot read_low_bits(const Operand& operand, Scalar type);
  // A value of that type, extended by its sign or by zeros to fill a slot of that width.
  Slot extended(Slot value, Scalar type, SlotWidth width);
  Slot in_extended(std::size_t index, Scalar type) { return extended(in(index, type), type, width_of(type)); }

  // Its register, or a temporary for `_`.
  Slot destination(const Operand& operand, SlotWidth width);
  [[nodiscard]] SlotWidth width_of_register(const Operand& operand, Scalar at_least) const;
  // Whether any instruction reads that register.
  [[nodiscard]] bool is_read(const Operand& reg) const {
    return reg.kind == Operand::Kind::reg && layout_.is_read(reg.value);
  }
  // Nothing may read `value` afterwards.
  void write(const Operand& operand, Slot value);
  void result(Slot value) { write(operand(0), value); }
  void copy(Slot to, Slot value);

  Slot temporary(SlotWidth width) { return layout_.temporary(width); }
  Slot constant(uint64_t bits, SlotWidth width = SlotWidth::narrow) { return layout_.constant(bits, width); }
  Slot negation(Slot predicate);
  // "and", "or" or "xor" of two predicates.
  Slot logic(std::string_view operation, Slot a, Slot b);

  Step& emit(Handler run, std::initializer_list<Slot> slots = {});
  Step& emit_closure(Closure closure);
  // A step whose first slot is a new temporary, which is returned.
  Slot emit_value(Handler run, SlotWidth width, std::initializer_list<Slot> inputs = {});
  // Its `immediate` becomes the distance to that label's step.
  void aim_at(const Operand& label);

  template <class Formula, class... Slots>
  Slot compute(Formula /*formula*/, Slots... inputs) {
    return apply<Lanewise<Formula, false>>(inputs...);
  }
  template <class Formula, class... Slots>
  Slot compute_costly(Formula /*formula*/, Slots... inputs) {
    return apply<Lanewise<Formula, true>>(inputs...);
  }

  // A step whose slots[0] is the address, with `immediate` to add to it and its site in `detail`.
  Step& emit_access(Handler run, const Operand& address, StateSpace space, uint32_t bytes, bool write);
  // The same, for a closure to keep.
  Step access(const Operand& address, StateSpace space, uint32_t bytes, bool write);

 private:
  template <class Function, class... Slots>
  Slot apply(Slots... inputs) {
    static_assert(sizeof...(inputs) == Function::kInputs.size());
    return checked_value(Function::run, Function::kResult, Function::kInputs.data(), {inputs...});
  }
  Slot checked_value(Handler run, SlotWidth result, const SlotWidth* widths, std::initializer_list<Slot> inputs);

  void emit_instruction();
  Slot read_name(const Operand& operand, Scalar type);

  Routine& routine_;
  ProgramLinker& linker_;
  FrameLayout layout_;
  RegisterOrigins origins_;
  const Instruction* instruction_ = nullptr;
  std::vector<std::string_view> modifiers_;
  std::size_t operands_used_ = 0;
  Slot guard_;
  std::optional<uint32_t> newest_value_;                    // the temporary that the last step writes
  std::vector<std::pair<std::size_t, std::size_t>> jumps_;  // from a step to an instruction
};

// Throws if there is none of that name.
Slot read_special_register(Emitter& emitter, std::string_view name);

// Calls `visit` with a value of the C++ type that holds an integer type, once it is extended.
template <class Visit>
Slot with_integer(Scalar type, const Visit& visit) {
  Emitter::require(!is_float(type) && type != Scalar::pred && bits_of(type) <= 64);
  if (bits_of(type) == 64) return is_signed(type) ? visit(int64_t{}) : visit(uint64_t{});
  return is_signed(type) ? visit(int32_t{}) : visit(uint32_t{});
}

// The same, where the sign makes no difference.
template <class Visit>
Slot with_bits(Scalar type, const Visit& visit) {
  Emitter::require(type != Scalar::pred && bits_of(type) <= 64);
  return bits_of(type) == 64 ? visit(uint64_t{}) : visit(uint32_t{});
}

}  // namespace recrash::vgpu
