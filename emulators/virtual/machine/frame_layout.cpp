#include "emulators/virtual/machine/frame_layout.hpp"

namespace recrash::vgpu {
namespace {

struct RegisterLife {
  bool is_used = false, is_long = false;
  std::size_t first = 0, last = 0;
  bool is_read = false;
};

std::vector<RegisterLife> lives_in(const FunctionBody& body) {
  std::vector<RegisterLife> lives(body.registers.size());
  std::size_t label = 0;
  for (std::size_t index = 0; index < body.instructions.size(); ++index) {
    const Instruction& instruction = body.instructions[index];
    if (instruction.is_labelled) label = index;
    const auto visit = [&](const Operand& operand, bool is_result) {
      for_each_register(operand, [&](std::size_t reg) {
        RegisterLife& life = lives[reg];
        if (!life.is_used) life = {true, !is_result || instruction.guard, index};
        life.is_read |= !is_result;
        life.is_long |= life.first < label;
        life.last = index;
      });
    };
    if (instruction.guard) visit(*instruction.guard, false);
    for (std::size_t place = instruction.operands.size(); place-- > 0;)
      visit(instruction.operands[place], place == 0 && instruction.has_result());
  }
  return lives;
}

}  // namespace

FrameLayout::FrameLayout(Routine& routine)
    : routine_(routine), born_(routine.body.instructions.size()), dying_(born_.size()) {
  routine.frame_bytes = kFirstRegister;
  routine.register_slots.resize(routine.body.registers.size());
  const std::vector<RegisterLife> lives = lives_in(routine.body);
  for (const RegisterLife& life : lives) is_read_.push_back(life.is_read);
  for (const SlotWidth width : {SlotWidth::predicate, SlotWidth::narrow, SlotWidth::wide}) {
    for (std::size_t reg = 0; reg < lives.size(); ++reg) {
      if (!lives[reg].is_used || width_of(routine.body.registers[reg]) != width) continue;
      if (lives[reg].is_long) {
        routine.register_slots[reg] = append(width);
      } else {
        born_[lives[reg].first].push_back(reg);
        dying_[lives[reg].last].push_back(reg);
      }
    }
  }
  routine.cleared_bytes = routine.frame_bytes;
  routine.constants.push_back({kTrue, 1});
}

Slot FrameLayout::append(SlotWidth width) {
  constexpr uint32_t kLargestFrame = uint32_t{1} << 28;
  if (routine_.frame_bytes > kLargestFrame) throw std::length_error("a function has over a million registers");
  if (width != SlotWidth::predicate) routine_.frame_bytes = (routine_.frame_bytes + 63) / 64 * 64;
  const Slot slot{routine_.frame_bytes, width};
  routine_.frame_bytes += width == SlotWidth::predicate ? 4
                          : width == SlotWidth::narrow  ? 4 * kWarpLanes
                                                        : 8 * kWarpLanes;
  return slot;
}

Slot FrameLayout::shared_slot(SlotWidth width) {
  std::vector<Slot>& spare = spare_.at(static_cast<std::size_t>(width));
  if (spare.empty()) return append(width);
  const Slot slot = spare.back();
  spare.pop_back();
  return slot;
}

void FrameLayout::begin(std::size_t instruction) {
  for (const Slot& slot : due_back_) spare_.at(static_cast<std::size_t>(slot.width)).push_back(slot);
  due_back_.clear();
  for (const std::size_t reg : born_[instruction])
    routine_.register_slots[reg] = shared_slot(width_of(routine_.body.registers[reg]));
  for (const std::size_t reg : dying_[instruction]) due_back_.push_back(routine_.register_slots[reg]);
}

Slot FrameLayout::temporary(SlotWidth width) { return due_back_.emplace_back(shared_slot(width)); }

Slot FrameLayout::constant(uint64_t bits, SlotWidth width) {
  if (width == SlotWidth::narrow) bits = static_cast<uint32_t>(bits);
  const auto [entry, is_new] = constants_.try_emplace({width, bits});
  if (is_new) routine_.constants.push_back({entry->second = append(width), bits});
  return entry->second;
}

}  // namespace recrash::vgpu
