// How unwritten bits pass from lane to lane.
#include "emulators/virtual/checks/site_roles.hpp"
#include "emulators/virtual/checks/unwritten/taint.hpp"

namespace recrash::vgpu {
namespace {

// One written vote may settle `any` or `all`.
Taint pooled(const Warp& warp, const Instruction& instruction, Lanes members, const LaneTaints& offered) {
  const bool is_vote = instruction.verb() == "vote";
  const bool is_ballot = is_vote && has_modifier(instruction, "ballot");
  const bool can_be_settled = is_vote && !is_ballot && !has_modifier(instruction, "uni");
  const uint64_t settling = has_modifier(instruction, "any") ? 1 : 0;
  bool is_settled = false;
  Taint all;
  for_each_lane(members, [&](unsigned lane) {
    is_settled |= can_be_settled && !offered[lane] && warp.offered[lane] == settling;
    const Taint own = offered[lane].spread();
    all = all | (is_ballot ? own.with(own.bits & uint64_t{1} << lane) : own);
  });
  return is_settled ? Taint{} : all;
}

}  // namespace

void propagate_across_lanes(const Warp& warp, const Step& step, Lanes lanes, const LaneTaints& offered,
                            RegisterTaints& registers) {
  const Instruction& instruction = *step.instruction;
  const Operand& result = items_of(instruction.operands[0])[0];
  const bool is_shuffle = instruction.verb() == "shfl";
  for_each_lane(lanes, [&](unsigned lane) {
    const Taint taint = is_shuffle ? offered[warp.values<uint32_t>(step.slots[3])[lane] % kWarpLanes]
                                   : pooled(warp, instruction, warp.members[lane] & warp.alive(), offered);
    registers.set(result, lane, registers.of(result, lane) | taint);
  });
}

void propagate_product(const Instruction& instruction, RegisterTaints& registers) {
  const std::span results = items_of(instruction.operands[0]);
  const std::span a = items_of(instruction.operands[1]);
  const std::span c = items_of(instruction.operands[3]);
  const bool has_16_rows = instruction.opcode.find(".m16") != std::string_view::npos;
  const bool has_pairs = types_in(instruction)[0] == Scalar::f16;
  std::array<Taint, 16> rows;
  std::array<Taint, 8> columns;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    for (std::size_t index = 0; index < a.size(); ++index) {
      Taint& row = rows[lane / 4 + (has_16_rows ? index % 2 * 8 : 0)];
      row = row | registers.of(a[index], lane).spread();
    }
    columns[lane / 4] = columns[lane / 4] | registers.of(instruction.operands[2], lane).spread();
  }
  for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
    const Taint& left = columns[lane % 4 * 2];
    const Taint& right = columns[lane % 4 * 2 + 1];
    for (std::size_t index = 0; index < results.size(); ++index) {
      const Taint& row = rows[lane / 4 + (has_pairs ? index : index / 2) % 2 * 8];
      const Taint column = has_pairs        ? left.with(left.bits & 0xFFFF) | right.with(right.bits << 16)
                           : index % 2 == 0 ? left
                                            : right;
      const Taint sum = c.size() == results.size() ? registers.of(c[index], lane) : Taint{};
      registers.set(results[index], lane, row | column | sum.used_as(TaintSource::Use::computed));
    }
  }
}

void spread_rows(const Instruction& instruction, const LaneTaints& rows, RegisterTaints& registers) {
  const std::span results = items_of(instruction.operands[0]);
  const bool is_transposed = has_modifier(instruction, "trans");
  for (std::size_t index = 0; index < results.size(); ++index) {
    for (std::size_t lane = 0; lane < kWarpLanes; ++lane) {
      Taint pair;
      for (std::size_t half = 0; half < 2; ++half) {
        const std::size_t along = lane % 4 * 2 + half;
        const Taint& row = rows[8 * index + (is_transposed ? along : lane / 4)];
        if ((row.bits >> 2 * (is_transposed ? lane / 4 : along) & 3) != 0)
          pair = pair | row.with(0xFFFFULL << 16 * half);
      }
      registers.set(results[index], lane, pair);
    }
  }
}

}  // namespace recrash::vgpu
