// How unwritten bits pass through an instruction. Where no rule is more exact, any of them taints the whole result.
#include <algorithm>

#include "emulators/virtual/checks/site_roles.hpp"
#include "emulators/virtual/checks/unwritten/taint.hpp"

namespace recrash::vgpu {
namespace {

using Use = TaintSource::Use;

// One thread's view of an instruction's inputs, which count from 1.
struct LaneInputs {
  const Warp& warp;
  const Instruction& instruction;
  const RegisterTaints& registers;
  Scalar first_type, type;  // of the result, and of the inputs
  unsigned lane = 0;

  [[nodiscard]] unsigned width() const { return bits_of(type); }
  [[nodiscard]] std::size_t count() const { return instruction.operands.size() - 1; }
  [[nodiscard]] Taint taint(std::size_t index) const { return registers.of(instruction.operands.at(index), lane); }

  [[nodiscard]] Taint from(std::size_t first) const {
    Taint all;
    for (std::size_t index = first; index <= count(); ++index) all = all | taint(index);
    return all;
  }

  [[nodiscard]] uint64_t value(std::size_t index) const {
    const Operand& operand = instruction.operands.at(index);
    if (operand.kind != Operand::Kind::reg) return operand.name.empty() ? operand.value : UINT64_MAX;
    const Slot slot = warp.frame().routine->register_slots[operand.value];
    if (slot.width == SlotWidth::predicate)
      return (warp.predicate(slot.offset) >> lane & 1) ^ (operand.negated ? 1 : 0);
    return slot.width == SlotWidth::wide ? warp.values<uint64_t>(slot.offset)[lane]
                                         : warp.values<uint32_t>(slot.offset)[lane];
  }

  [[nodiscard]] bool is_known_zero(std::size_t index) const {
    return !taint(index) && (value(index) & low_bits(width())) == 0;
  }
};

using Rule = Taint (*)(const LaneInputs& in);

uint64_t extended(uint64_t bits, unsigned width, bool has_sign) {
  bits &= low_bits(width);
  return has_sign && width > 0 && (bits >> (width - 1) & 1) != 0 ? bits | ~low_bits(width) : bits;
}

Taint in_halves(Taint taint) {
  const uint64_t bits = ((taint.bits & 0xFFFF) != 0 ? 0xFFFF : 0) | ((taint.bits >> 16) != 0 ? 0xFFFF0000 : 0);
  return taint.spread().with(bits);
}

Taint wholly(const LaneInputs& in) {
  const bool is_pair = in.type == Scalar::f16x2 || in.type == Scalar::bf16x2;
  return is_pair && in.instruction.verb() != "setp" ? in_halves(in.from(1)) : in.from(1).spread();
}

Taint moved(const LaneInputs& in) {
  const std::span parts = items_of(in.instruction.operands[1]);
  Taint whole;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Taint part = in.registers.of(parts[index], in.lane);
    whole = whole | part.with(part.bits << index * in.width() / parts.size());
  }
  return whole;
}

Taint converted(const LaneInputs& in) {
  const Taint first = in.taint(1).with(in.taint(1).bits & low_bits(in.width()));
  if (in.count() == 2 && is_float(in.first_type))
    return first.with(first ? 0xFFFF0000 : 0) | in.taint(2).with(in.taint(2) ? 0xFFFF : 0);
  if (in.count() > 1) return wholly(in);
  if (is_float(in.type) || is_float(in.first_type) || has_modifier(in.instruction, "sat"))
    return first.with(first.spread().bits);
  return first.with(
      extended(extended(first.bits, in.width(), is_signed(in.type)), bits_of(in.first_type), is_signed(in.first_type)));
}

// A known 0 decides a bit of `and`, and a known 1 decides one of `or`.
template <bool kDeciding>
Taint masked(const LaneInputs& in) {
  const auto open = [&](std::size_t index) {
    return in.taint(index).bits | (kDeciding ? ~in.value(index) : in.value(index));
  };
  const Taint both = in.from(1);
  const Taint result = both.with(both.bits & open(1) & open(2));
  const bool sets_bits =
      kDeciding && (in.taint(1).bits == low_bits(in.width()) || in.taint(2).bits == low_bits(in.width()));
  return sets_bits ? result.used_as(Use::computed) : result;
}

Taint bitwise(const LaneInputs& in) { return in.from(1).used_as(Use::computed); }

template <bool kLeft>
Taint shifted(const LaneInputs& in) {
  if (in.taint(2)) return wholly(in);
  const uint64_t by = std::min<uint64_t>(static_cast<uint32_t>(in.value(2)), in.width());
  const uint64_t bits = extended(in.taint(1).bits, in.width(), is_signed(in.type));
  if (by == 64) return in.taint(1).with(!kLeft && is_signed(in.type) && bits >> 63 != 0 ? UINT64_MAX : 0);
  return in.taint(1).with(kLeft ? bits << by : extended(bits >> by, 64 - by, is_signed(in.type)));
}

Taint extracted(const LaneInputs& in) {
  const uint64_t start = in.value(2) & 0xFF;
  if (in.from(2) || start >= in.width()) return wholly(in);
  const uint64_t length = std::min(in.value(3) & 0xFF, in.width() - start);
  return in.taint(1).with(extended(in.taint(1).bits >> start, length, is_signed(in.type)));
}

Taint inserted(const LaneInputs& in) {
  const uint64_t start = in.value(3) & 0xFF;
  if (in.from(3) || start >= in.width()) return wholly(in);
  const uint64_t field = low_bits(in.value(4) & 0xFF) << start;
  return in.taint(1).with(in.taint(1).bits << start & field) | in.taint(2).with(in.taint(2).bits & ~field);
}

Taint permuted(const LaneInputs& in) {
  if (in.taint(3) || in.instruction.opcode != "prmt.b32") return wholly(in);
  Taint result;
  for (uint64_t byte = 0; byte < 4; ++byte) {
    const uint64_t choice = in.value(3) >> 4 * byte;
    const Taint from = in.taint((choice & 4) != 0 ? 2 : 1);
    const uint64_t bits = from.bits >> 8 * (choice & 3) & 0xFF;
    result = result | from.with(((choice & 8) != 0 ? (bits >> 7) * 0xFF : bits) << 8 * byte);
  }
  return result;
}

Taint selected(const LaneInputs& in) {
  if (!in.taint(3)) return in.taint(in.value(3) != 0 ? 1 : 2);
  const bool is_moot = !in.taint(1) && !in.taint(2) && ((in.value(1) ^ in.value(2)) & low_bits(in.width())) == 0;
  return is_moot ? Taint{} : (in.taint(3).spread() | in.from(1));
}

// A carry runs only upwards.
Taint summed(const LaneInputs& in) {
  if (is_float(in.type) || has_modifier(in.instruction, "sat")) return wholly(in);
  const Taint all = in.from(1);
  return all.spread().with(all.bits | -all.bits);
}

// No float is safe to multiply by 0, since it may be a NaN.
Taint multiplied(const LaneInputs& in) {
  return !is_float(in.type) && (in.is_known_zero(1) || in.is_known_zero(2)) ? in.from(3).spread() : wholly(in);
}

Taint compared(const LaneInputs& in) {
  const bool is_equality =
      !is_float(in.type) && (has_modifier(in.instruction, "eq") || has_modifier(in.instruction, "ne"));
  const uint64_t known = low_bits(in.width()) & ~(in.taint(1) | in.taint(2)).bits;
  return is_equality && ((in.value(1) ^ in.value(2)) & known) != 0 ? in.from(3).spread() : wholly(in);
}

Rule rule_for(const Instruction& instruction) {
  struct NamedRule {
    std::string_view verb;
    std::size_t inputs;
    Rule rule;
  };
  constexpr std::array kRules{
      NamedRule{"mov", 1, moved},         NamedRule{"cvta", 1, moved},        NamedRule{"cvt", 1, converted},
      NamedRule{"and", 2, masked<false>}, NamedRule{"or", 2, masked<true>},   NamedRule{"xor", 2, bitwise},
      NamedRule{"not", 1, bitwise},       NamedRule{"shl", 2, shifted<true>}, NamedRule{"shr", 2, shifted<false>},
      NamedRule{"bfe", 3, extracted},     NamedRule{"bfi", 4, inserted},      NamedRule{"prmt", 3, permuted},
      NamedRule{"selp", 3, selected},     NamedRule{"add", 2, summed},        NamedRule{"sub", 2, summed},
      NamedRule{"mul", 2, multiplied},    NamedRule{"mad", 3, multiplied},    NamedRule{"setp", 2, compared}};
  const auto* const found = std::ranges::find(kRules, instruction.verb(), &NamedRule::verb);
  return found != kRules.end() && instruction.operands.size() > found->inputs ? found->rule : wholly;
}

}  // namespace

std::vector<Scalar> types_in(const Instruction& instruction) {
  std::vector<Scalar> types;
  for (std::string_view rest = instruction.opcode; rest.find('.') != std::string_view::npos;) {
    rest.remove_prefix(rest.find('.') + 1);
    if (const std::optional<Scalar> type = scalar_named(rest.substr(0, rest.find('.')))) types.push_back(*type);
  }
  if (types.empty()) types.push_back(Scalar::b32);
  return types;
}

void propagate(const Warp& warp, const Instruction& instruction, Lanes lanes, RegisterTaints& registers) {
  const std::vector<Scalar> types = types_in(instruction);
  const Rule rule = rule_for(instruction);
  const std::span results = items_of(instruction.operands[0]);
  const unsigned part = rule == moved && results.size() > 1 ? bits_of(types[0]) / results.size() : 0;
  LaneInputs inputs{warp, instruction, registers, types.front(), types.back()};
  for_each_lane(lanes, [&](unsigned lane) {
    inputs.lane = lane;
    const Taint taint = rule(inputs);
    for (std::size_t index = 0; index < results.size(); ++index)
      registers.set(results[index], lane, part == 0 ? taint : taint.with(taint.bits >> index * part & low_bits(part)));
  });
}

}  // namespace recrash::vgpu
