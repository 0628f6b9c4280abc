#include "emulators/virtual/checks/unwritten/block_taints.hpp"

#include <algorithm>

#include "emulators/virtual/checks/site_roles.hpp"

namespace recrash::vgpu {
namespace {

bool is_one_of(std::string_view verb, std::initializer_list<std::string_view> verbs) {
  return std::ranges::find(verbs, verb) != verbs.end();
}

bool crosses_lanes(const Instruction& instruction) {
  return is_one_of(instruction.verb(), {"shfl", "vote", "match", "redux"}) && instruction.operands.size() > 1;
}

uint64_t bits_of_bytes(uint64_t bytes) {
  uint64_t bits = 0;
  for_each_lane(bytes & 0xFF, [&](unsigned byte) { bits |= uint64_t{0xFF} << 8 * byte; });
  return bits;
}

// A byte that is written in part, as by a bit field, counts as written unless something was computed from the rest.
uint64_t bytes_of(const Taint& taint) {
  const uint64_t least = taint.source.use == TaintSource::Use::computed ? 1 : 0xFF;
  uint64_t bytes = 0;
  for (unsigned byte = 0; byte < 8; ++byte) bytes |= uint64_t{(taint.bits >> 8 * byte & 0xFF) >= least} << byte;
  return bytes;
}

}  // namespace

BlockTaints::BlockTaints(UnwrittenCheck& check)
    : check_(check), memory_(check), warps_((check.run.block.count() + kWarpLanes - 1) / kWarpLanes) {}

void BlockTaints::start(int64_t rank) {
  if (rank < std::exchange(rank_, rank)) reported_.clear();
  memory_.start(rank);
  for_each_lane(std::exchange(watched_, 0), [&](unsigned warp) {
    for (auto& [frame, registers] : warps_[warp]->frames) registers.clear();
    warps_[warp]->offered = {};
  });
}

RegisterTaints& BlockTaints::registers_of(Warp& warp) {
  std::unique_ptr<WarpTaints>& own = warps_[warp.index()];
  if (!own) own = std::make_unique<WarpTaints>();
  watched_ |= uint32_t{1} << warp.index();
  warp.watch();
  return own->frames.try_emplace(&warp.frame(), *warp.frame().routine).first->second;
}

void BlockTaints::access(const WarpAccess& access) {
  const AccessSite& site = access.warp.core().sites[access.step.detail];
  if (!site.write) {
    if (const Lanes unwritten = memory_.unwritten_lanes(access)) load(access, unwritten);
    return;
  }
  if (access.stored == nullptr && is_one_of(site.instruction->verb(), {"atom", "red"})) return update(access);
  memory_.mark_written(access);
  if (access.stored != nullptr && is_watched(access.warp)) store_registers(access);
  for_each_lane(std::exchange(copying_, 0), [&](unsigned lane) { store(access, lane, (*loaded_)[lane]); });
}

// No program can know which lane of a wmma holds which element, so those are not followed.
void BlockTaints::load(const WarpAccess& access, Lanes unwritten) {
  const Instruction& instruction = *access.step.instruction;
  if (instruction.verb() == "wmma") return;
  if (is_one_of(instruction.verb(), {"cp", "ldmatrix"})) {
    if (copying_ == 0) loaded_ = std::make_unique<LaneTaints>();
    for_each_lane(unwritten, [&](unsigned lane) { (*loaded_)[lane] = memory_.load(access, lane); });
    if (instruction.verb() == "ldmatrix") return spread_rows(instruction, *loaded_, registers_of(access.warp));
    copying_ |= unwritten;
    return;
  }
  RegisterTaints& registers = registers_of(access.warp);
  const std::span results = items_of(instruction.operands[0]);
  const uint64_t bytes = access.bytes / results.size();
  const bool has_sign = is_signed(types_in(instruction)[0]);
  for_each_lane(unwritten, [&](unsigned lane) {
    const Taint whole = memory_.load(access, lane);
    for (std::size_t index = 0; index < results.size(); ++index) {
      const uint64_t own = whole.bits >> index * bytes & low_bits(bytes);
      const uint64_t sign = has_sign && own >> (bytes - 1) != 0 ? ~low_bits(8 * bytes) : 0;
      registers.set(results[index], lane, whole.with(bits_of_bytes(own) | sign));
    }
  });
}

// A copy in device memory is no output yet. It is reported if it goes on to decide something, or reaches the host.
void BlockTaints::store(const WarpAccess& access, unsigned lane, const Taint& taint) {
  using enum TaintSource::Use;
  const bool is_output = access.backing == Backing::device
                             ? taint.source.use == computed
                             : access.backing == Backing::host && taint.source.use != padding;
  is_output ? report(access.warp, access.step, lane, taint.source, Decision::output)
            : memory_.store(access, lane, taint);
}

void BlockTaints::store_registers(const WarpAccess& access) {
  const RegisterTaints& registers = registers_of(access.warp);
  const Operand& stored = access.step.instruction->operands[1];
  const std::span values = items_of(stored);
  const uint64_t bytes = access.bytes / values.size();
  for_each_lane(access.lanes & registers.lanes_in(stored), [&](unsigned lane) {
    Taint whole;
    for (std::size_t index = 0; index < values.size(); ++index) {
      const Taint part = registers.of(values[index], lane);
      whole = whole | part.with((bytes_of(part) & low_bits(bytes)) << index * bytes);
    }
    if (whole) store(access, lane, whole.as_part_of(access.bytes));
  });
}

// An atomic on part of a word, such as one half, leaves the rest as it is.
void BlockTaints::update(const WarpAccess& access) {
  const Lanes unwritten = memory_.unwritten_lanes(access);
  if (unwritten == 0 && !is_watched(access.warp)) return;
  const Instruction& instruction = *access.step.instruction;
  const bool has_result = instruction.verb() == "atom";
  const bool replaces = has_modifier(instruction, "exch");
  RegisterTaints& registers = registers_of(access.warp);
  LaneTaints updated;
  for_each_lane(access.lanes, [&](unsigned lane) {
    Taint old = (unwritten >> lane & 1) != 0 ? memory_.load(access, lane) : Taint{};
    if (old.bits != low_bits(access.bytes)) old = {};
    updated[lane] = ((replaces ? Taint{} : old) | warps_[access.warp.index()]->offered[lane]).spread();
    if (has_result) registers.set(instruction.operands[0], lane, old.spread());
  });
  memory_.mark_written(access);
  for_each_lane(access.lanes, [&](unsigned lane) {
    if (updated[lane]) store(access, lane, updated[lane].with(low_bits(access.bytes)));
  });
}

void BlockTaints::lanes_met(Warp& warp, const Step& step, Lanes lanes) {
  if (!is_watched(warp) || !crosses_lanes(*step.instruction)) return;
  const LaneTaints& offered = warps_[warp.index()]->offered;
  if (std::ranges::any_of(offered, &Taint::operator bool))
    propagate_across_lanes(warp, step, lanes, offered, registers_of(warp));
}

void BlockTaints::instruction(Warp& warp, const Step& first) {
  const Instruction& instruction = *first.instruction;
  const RegisterTaints& registers = registers_of(warp);
  Lanes lanes = warp.active();
  Lanes tainted = 0;
  for (const Operand& operand : instruction.operands) tainted |= registers.lanes_in(operand);
  if (const std::optional<Operand>& guard = instruction.guard; guard && guard->kind == Operand::Kind::reg) {
    decide(warp, first, *guard, lanes, Decision::branch);
    const Lanes holds = warp.predicate(warp.frame().routine->register_slots[guard->value].offset);
    lanes &= guard->negated ? ~holds : holds;
  }
  if (const bool is_atomic = is_one_of(instruction.verb(), {"atom", "red"}); is_atomic || crosses_lanes(instruction)) {
    const std::span inputs = std::span(instruction.operands).subspan(1, is_atomic ? std::dynamic_extent : 1);
    for_each_lane(lanes, [&](unsigned lane) {
      Taint& offered = warps_[warp.index()]->offered[lane] = {};
      for (const Operand& input : inputs) offered = offered | registers.of(input, lane);
    });
  }
  if ((tainted & lanes) != 0) follow(warp, first, lanes, tainted & lanes);
}

// What comes from memory or from other lanes is added later.
void BlockTaints::follow(Warp& warp, const Step& first, Lanes lanes, Lanes tainted) {
  const Instruction& instruction = *first.instruction;
  const std::string_view verb = instruction.verb();
  RegisterTaints& registers = registers_of(warp);
  const std::span inputs = std::span(instruction.operands).subspan(instruction.has_result() ? 1 : 0);
  const bool steers = is_one_of(verb, {"brx", "call", "bar", "barrier"});
  bool uses_memory = false;
  for (const Operand& input : inputs) {
    const bool is_address = input.kind == Operand::Kind::address;
    uses_memory |= is_address;
    if (steers || (is_address && !verb.starts_with("prefetch")))
      decide(warp, first, input, lanes, steers ? Decision::branch : Decision::address);
  }
  if (!instruction.has_result()) return;
  const Operand& result = instruction.operands[0];
  if (verb == "mma" && inputs.size() == 3) return propagate_product(instruction, registers);
  if (verb == "shfl" && inputs.size() > 1) {
    return for_each_lane(tainted,
                         [&](unsigned lane) { registers.set(result, lane, registers.of(inputs[1], lane).spread()); });
  }
  if (uses_memory || steers || crosses_lanes(instruction) || is_one_of(verb, {"wmma", "movmatrix"}))
    return registers.clear(result, lanes);
  propagate(warp, instruction, tainted, registers);
}

void BlockTaints::decide(Warp& warp, const Step& step, const Operand& operand, Lanes lanes, Decision decision) {
  const RegisterTaints& registers = registers_of(warp);
  for_each_lane(lanes & registers.lanes_in(operand),
                [&](unsigned lane) { report(warp, step, lane, registers.of(operand, lane).source, decision); });
}

void BlockTaints::report(const Warp& warp, const Step& step, unsigned lane, const TaintSource& source,
                         Decision decision) {
  if (reported_.insert(source.site).second) check_.add(source, decision, warp.place(step, lane));
}

}  // namespace recrash::vgpu
