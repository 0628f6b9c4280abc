#include "emulators/virtual/machine/local_arrays.hpp"

#include <algorithm>
#include <set>

namespace recrash::vgpu {
namespace {

bool is_stack_pointer(const Operand& operand) {
  return operand.kind == Operand::Kind::reg && (operand.name == "%SP" || operand.name == "%SPL");
}

// Every offset from the stack pointer; or nothing, if the pointer is used in some other way.
std::optional<std::vector<int64_t*>> stack_offsets(FunctionBody& body, const Variable& depot) {
  std::vector<int64_t*> offsets;
  for (Instruction& instruction : body.instructions) {
    if (instruction.has_result() && is_stack_pointer(instruction.operands[0])) continue;
    if (local_array_offset(instruction)) {
      offsets.push_back(&instruction.operands[2].value);
      continue;
    }
    for (Operand& operand : instruction.operands) {
      const Operand& base = operand.items.empty() ? operand : operand.items[0];
      if (base.kind == Operand::Kind::variable && &body.variables[base.value] == &depot) return std::nullopt;
      if (!is_stack_pointer(base)) continue;
      if (operand.kind != Operand::Kind::address) return std::nullopt;
      offsets.push_back(&operand.value);
    }
  }
  const auto is_inside = [&](const int64_t* offset) { return AddressRange{0, depot.bytes}.holds(*offset); };
  return std::ranges::all_of(offsets, is_inside) ? std::optional(offsets) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> local_array_offset(const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  if (instruction.opcode != "add.u64" || operands.size() != 3 || !is_stack_pointer(operands[1]) ||
      operands[2].kind != Operand::Kind::integer)
    return std::nullopt;
  return operands[2].value;
}

std::vector<AddressRange> spread_local_arrays(FunctionBody& body, Variable& depot) {
  const std::optional<std::vector<int64_t*>> offsets = stack_offsets(body, depot);
  if (!offsets) return {{0, depot.bytes}};
  std::set<uint64_t> bounds{0, depot.bytes};
  for (const Instruction& instruction : body.instructions) bounds.insert(local_array_offset(instruction).value_or(0));
  const std::vector<uint64_t> starts(bounds.begin(), bounds.end());
  const uint64_t gap = std::max<uint64_t>(64, depot.alignment);
  for (int64_t* const offset : *offsets)
    *offset += static_cast<int64_t>(gap) * (std::ranges::upper_bound(starts, *offset) - starts.begin());
  std::vector<AddressRange> arrays;
  for (std::size_t index = 1; index < starts.size(); ++index)
    arrays.push_back({starts[index - 1] + gap * index, starts[index] - starts[index - 1]});
  depot.bytes += gap * starts.size();
  return arrays;
}

}  // namespace recrash::vgpu
