#include "emulators/virtual/machine/emitter.hpp"

#include <algorithm>

namespace recrash::vgpu {
namespace {

const InstructionSet& instruction_set() {
  static const InstructionSet* const set = [] {
    auto* const all = new InstructionSet;  // never destroyed: a program may launch kernels while it exits
    for (const auto add : {add_integer_instructions, add_bit_instructions, add_float_instructions, add_conversions,
                           add_comparisons, add_moves, add_loads_and_stores, add_asynchronous_copies, add_atomics,
                           add_warp_instructions, add_matrix_instructions, add_control_instructions})
      add(*all);
    return all;
  }();
  return *set;
}

struct UnknownForm : std::exception {};

}  // namespace

void make_steps(Routine& routine, ProgramLinker& linker) { Emitter(routine, linker).emit_all(); }

Emitter::Emitter(Routine& routine, ProgramLinker& linker)
    : routine_(routine), linker_(linker), layout_(routine), origins_(trace_origins(routine, linker)) {}

void Emitter::emit_all() {
  std::vector<int64_t> starts;
  for (const Instruction& instruction : routine_.body.instructions) {
    layout_.begin(starts.size());
    starts.push_back(std::ssize(routine_.steps));
    instruction_ = &instruction;
    const std::size_t jumps = jumps_.size();
    const auto refuse = [&](const std::string& why) {
      routine_.steps.resize(starts.back());
      jumps_.resize(jumps);
      guard_ = instruction.guard && guard_.offset != kTrue.offset ? routine_.register_slots[instruction.guard->value]
                                                                  : kTrue;
      emit_closure([why](const Step& step, Warp& warp, Lanes lanes) -> const Step* {
        warp.trap(Trap::Kind::unrunnable, step, std::countr_zero(lanes), why);
      });
    };
    try {
      emit_instruction();
    } catch (const UnknownForm&) {
      refuse("the virtual GPU does not know the instruction " + std::string(instruction.opcode));
    } catch (const Unrunnable& error) {
      refuse(error.what());
    }
  }
  for (const auto& [step, target] : jumps_)
    routine_.steps[step].immediate = starts.at(target) - static_cast<int64_t>(step);
}

void Emitter::emit_instruction() {
  modifiers_.clear();
  operands_used_ = 0;
  newest_value_.reset();
  guard_ = kTrue;
  if (const std::optional<Operand>& guard = instruction_->guard) {
    require(guard->kind == Operand::Kind::reg && routine_.body.registers[guard->value] == Scalar::pred);
    guard_ = routine_.register_slots[guard->value];
    bool is_overwritten = false;
    if (instruction_->has_result())
      for_each_register(instruction_->operands[0],
                        [&](auto reg) { is_overwritten |= std::cmp_equal(reg, guard->value); });
    if (is_overwritten) {  // by one step, while the next still needs it
      const Slot kept = logic("and", guard_, guard_);
      routine_.steps.back().guard = kTrue.offset;
      routine_.steps.back().guard_flip = 0;
      guard_ = kept;
    }
  }
  for (std::string_view rest = instruction_->opcode.substr(verb().size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
  const auto known = instruction_set().find(verb());
  require(known != instruction_set().end());
  known->second(*this);
  require(modifiers_.empty() && operands_used_ == operand_count());
}

void Emitter::require(bool condition) {
  if (!condition) throw UnknownForm();
}

bool Emitter::take(std::string_view modifier) { return !take_any({modifier}).empty(); }

std::string_view Emitter::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return {};
  const std::string_view taken = *found;
  modifiers_.erase(found);
  return taken;
}

std::string_view Emitter::take_starting(std::string_view prefix) {
  const auto found = std::ranges::find_if(modifiers_, [&](std::string_view word) { return word.starts_with(prefix); });
  return found == modifiers_.end() ? std::string_view{} : take_any({*found});
}

Scalar Emitter::take_type() {
  const auto found =
      std::ranges::find_if(modifiers_, [](std::string_view word) { return scalar_named(word).has_value(); });
  require(found != modifiers_.end() && *found != "b128");
  return *scalar_named(take_any({*found}));
}

StateSpace Emitter::take_space() {
  if (take("global")) return StateSpace::global;
  if (take("const")) return StateSpace::constant;
  if (take("shared") || take("shared::cta")) return StateSpace::shared;
  if (take("local")) return StateSpace::local;
  return take_any({"param", "param::entry", "param::func"}).empty() ? StateSpace::generic : StateSpace::param;
}

Step& Emitter::emit(Handler run, std::initializer_list<Slot> slots) {
  const bool flipped = guard_.offset != kTrue.offset && instruction_->guard->negated;
  Step& step = routine_.steps.emplace_back(Step{run, guard_.offset, flipped ? kAllLanes : 0});
  std::ranges::transform(slots, step.slots.begin(), &Slot::offset);
  step.instruction = instruction_;
  newest_value_.reset();
  return step;
}

Step& Emitter::emit_closure(Closure closure) {
  Step& made = emit([](const Step& step, Warp& warp, Lanes lanes) {
    return warp.frame().routine->closures[step.detail](step, warp, lanes);
  });
  made.detail = routine_.closures.size();
  routine_.closures.push_back(std::move(closure));
  return made;
}

Slot Emitter::emit_value(Handler run, SlotWidth width, std::initializer_list<Slot> inputs) {
  const Slot value = temporary(width);
  std::ranges::transform(inputs, emit(run, {value}).slots.begin() + 1, &Slot::offset);
  newest_value_ = value.offset;
  return value;
}

Slot Emitter::checked_value(Handler run, SlotWidth result, const SlotWidth* widths,
                            std::initializer_list<Slot> inputs) {
  for (const Slot& input : inputs) require(input.width == *widths++);
  return emit_value(run, result, inputs);
}

void Emitter::aim_at(const Operand& label) {
  require(label.kind == Operand::Kind::label);
  jumps_.emplace_back(routine_.steps.size() - 1, label.value);
}

}  // namespace recrash::vgpu
