#include "emulators/virtual/ptx/contraction.hpp"

#include <algorithm>
#include <span>

namespace recrash::vgpu {
namespace {

// A rounding modifier forbids contraction, so none of these has one.
struct Contraction {
  std::string_view type, sum, less_c, from_c;
};
constexpr std::array kContractions{Contraction{".f32", "fma.f32", "fma.less_c.f32", "fma.from_c.f32"},
                                   Contraction{".ftz.f32", "fma.ftz.f32", "fma.less_c.ftz.f32", "fma.from_c.ftz.f32"},
                                   Contraction{".f64", "fma.f64", "fma.less_c.f64", "fma.from_c.f64"}};

const Contraction* contraction_for(const Instruction& instruction, std::string_view verb) {
  if (instruction.verb() != verb || instruction.operands.size() != 3) return nullptr;
  const auto* const found =
      std::ranges::find(kContractions, instruction.opcode.substr(verb.size()), &Contraction::type);
  return found != kContractions.end() ? found : nullptr;
}

const Contraction* contraction_for_sum(const Instruction& instruction) {
  return contraction_for(instruction, instruction.verb() == "sub" ? "sub" : "add");
}

struct RegisterUse {
  std::vector<std::size_t> writers;
  bool only_feeds_sums = true;
};

std::vector<RegisterUse> register_uses(const FunctionBody& body) {
  std::vector<RegisterUse> uses(body.registers.size());
  for (std::size_t index = 0; index < body.instructions.size(); ++index) {
    const Instruction& instruction = body.instructions[index];
    if (instruction.has_result())
      for_each_register(instruction.operands[0], [&](std::size_t reg) { uses[reg].writers.push_back(index); });
    if (contraction_for_sum(instruction) != nullptr) continue;
    for (const Operand& input : std::span(instruction.operands).subspan(instruction.has_result() ? 1 : 0))
      for_each_register(input, [&](std::size_t reg) { uses[reg].only_feeds_sums = false; });
  }
  return uses;
}

// Whether a factor of the product at `from` still has its value at `to`.
bool lasts(const FunctionBody& body, const std::vector<RegisterUse>& uses, const Operand& factor, std::size_t from,
           std::size_t to) {
  if (factor.kind != Operand::Kind::reg) return true;
  const std::vector<std::size_t>& writers = uses[factor.value].writers;
  if (writers.size() == 1 && writers[0] < from) return true;
  const auto next = std::ranges::lower_bound(writers, from);
  constexpr std::size_t kFarthest = 4096;
  return to - from < kFarthest && (next == writers.end() || *next >= to) &&
         std::ranges::none_of(std::span(body.instructions).subspan(from + 1, to - from), &Instruction::is_labelled);
}

}  // namespace

void contract_products(FunctionBody& body) {
  const std::vector<RegisterUse> uses = register_uses(body);
  for (std::size_t index = 0; index < body.instructions.size(); ++index) {
    Instruction& sum = body.instructions[index];
    const Contraction* const fused = contraction_for_sum(sum);
    for (std::size_t side = 1; fused != nullptr && side <= 2; ++side) {
      if (sum.operands[side].kind != Operand::Kind::reg) continue;
      const RegisterUse& use = uses[sum.operands[side].value];
      if (!use.only_feeds_sums || use.writers.size() != 1 || use.writers[0] >= index) continue;
      const Instruction& product = body.instructions[use.writers[0]];
      if (contraction_for(product, "mul") != fused || product.guard ||
          !lasts(body, uses, product.operands[1], use.writers[0], index) ||
          !lasts(body, uses, product.operands[2], use.writers[0], index))
        continue;
      sum.opcode = sum.verb() == "add" ? fused->sum : side == 1 ? fused->less_c : fused->from_c;
      sum.operands = {sum.operands[0], product.operands[1], product.operands[2], sum.operands[3 - side]};
      break;
    }
  }
}

}  // namespace recrash::vgpu
