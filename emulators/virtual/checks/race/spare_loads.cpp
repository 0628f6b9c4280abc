#include "emulators/virtual/checks/race/spare_loads.hpp"

#include <algorithm>
#include <span>

namespace recrash::vgpu {
namespace {

bool is_same_operand(const Operand& a, const Operand& b) {
  return std::tie(a.kind, a.negated, a.value, a.name) == std::tie(b.kind, b.negated, b.value, b.name) &&
         std::ranges::equal(a.items, b.items, is_same_operand);
}

bool stays_in_its_thread(const Instruction& instruction) {
  constexpr std::array<std::string_view, 9> kOthers{"shfl", "vote",      "match", "redux",  "mma",
                                                    "wmma", "movmatrix", "bar",   "barrier"};
  return instruction.has_result() && std::ranges::count(kOthers, instruction.verb()) == 0 &&
         std::ranges::count(instruction.operands, Operand::Kind::address, &Operand::kind) == 0;
}

}  // namespace

bool is_dead_unless_stored(const AccessSite& load, const AccessSite& store) {
  const Instruction& first = *load.instruction;
  const Instruction& last = *store.instruction;
  if (first.verb() != "ld" || last.verb() != "st" || !last.guard || load.routine != store.routine ||
      !is_same_operand(first.operands[1], last.operands[0]))
    return false;
  const FunctionBody& body = load.routine->body;
  std::vector<bool> is_loaded(body.registers.size());
  bool grew = false;
  const auto add = [&](std::size_t reg) {
    grew |= !is_loaded[reg];
    is_loaded[reg] = true;
  };
  const auto has_loaded = [&](const Operand& operand) {
    bool found = false;
    for_each_register(operand, [&](std::size_t reg) { found |= is_loaded[reg]; });
    return found;
  };
  for (for_each_register(first.operands[0], add); std::exchange(grew, false);) {
    for (const Instruction& each : body.instructions) {
      if (each.guard && has_loaded(*each.guard)) return false;
      if (std::ranges::none_of(std::span(each.operands).subspan(each.has_result() ? 1 : 0), has_loaded)) continue;
      if (each.verb() == "st" && each.guard && is_same_operand(*each.guard, *last.guard)) continue;
      if (!stays_in_its_thread(each)) return false;
      for_each_register(each.operands[0], add);
    }
  }
  return true;
}

}  // namespace recrash::vgpu
