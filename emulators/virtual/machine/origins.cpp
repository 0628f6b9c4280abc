// Follows each address back to the parameters and arrays that it was worked out from. That is what tells an overrun
// into the next tensor from a right access to that tensor.
#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "emulators/virtual/machine/linker.hpp"
#include "emulators/virtual/machine/local_arrays.hpp"

namespace recrash::vgpu {
namespace {

struct OriginSet {
  std::vector<AddressOrigin> known = {};
  bool opaque = false;         // it may be any pointer
  bool is_difference = false;  // of two pointers, which even as an index can lead from one to the other

  // Returns whether this grew.
  bool add(const OriginSet& other) {
    constexpr std::size_t kMost = 12;
    if (opaque) return false;
    const std::size_t before = known.size();
    for (const AddressOrigin& origin : other.known) {
      if (std::ranges::find(known, origin) == known.end()) known.push_back(origin);
    }
    opaque = other.opaque || known.size() > kMost;
    const bool was_difference = std::exchange(is_difference, is_difference || other.is_difference);
    return opaque || known.size() > before || is_difference != was_difference;
  }
};

class OriginTracer {
 public:
  OriginTracer(const Routine& routine, ProgramLinker& linker)
      : routine_(routine), linker_(linker), sets_(routine.body.registers.size()) {
    std::vector<int> definitions(sets_.size());
    for (const Instruction& instruction : routine.body.instructions) {
      if (instruction.has_result())
        for_each_register(instruction.operands[0], [&](std::size_t reg) { ++definitions[reg]; });
    }
    for (const Instruction& instruction : routine.body.instructions) {
      const std::vector<Operand>& operands = instruction.operands;
      if (operands.size() < 2 || operands[0].kind != Operand::Kind::reg || definitions[operands[0].value] != 1)
        continue;
      const bool adds = instruction.verb() == "add" && operands.back().kind == Operand::Kind::integer;
      const std::optional<uint64_t> offset = parameter_offset(operands[1]);
      if (offset && (adds || instruction.verb() == "mov"))
        parameter_offsets_[operands[0].value] = *offset + (adds ? operands.back().value : 0);
    }
  }

  RegisterOrigins trace() && {
    constexpr int kMostPasses = 24;
    bool grew = true;
    for (int pass = 0; grew && pass < kMostPasses; ++pass) {
      grew = false;
      for (const Instruction& instruction : routine_.body.instructions) {
        if (!instruction.has_result()) continue;
        std::size_t element = 0;
        const Operand& result = instruction.operands[0];
        for (const Operand& part : result.items.empty() ? std::span(&result, 1) : std::span(result.items)) {
          if (part.kind == Operand::Kind::reg) grew |= sets_[part.value].add(flowing_from(instruction, part, element));
          ++element;
        }
      }
    }
    RegisterOrigins origins(sets_.size());
    for (std::size_t reg = 0; !grew && reg < sets_.size(); ++reg) {
      if (!sets_[reg].opaque) origins[reg] = std::move(sets_[reg].known);
    }
    return origins;
  }

 private:
  [[nodiscard]] OriginSet array_at(uint64_t offset, OriginSet depot) const {
    if (depot.known.size() != 1 || depot.known[0].kind != AddressOrigin::Kind::local) return depot;
    AddressRange& range = depot.known[0].range;
    const auto array = std::ranges::find(routine_.stack_objects, range.start + offset, &AddressRange::start);
    if (array != routine_.stack_objects.end()) range = *array;
    return depot;
  }

  [[nodiscard]] std::optional<uint64_t> parameter_offset(const Operand& operand) const {
    if (ProgramLinker::is_kernel_parameter(routine_, operand))
      return routine_.variable_offsets[operand.value] + operand.offset;
    const auto found = parameter_offsets_.find(operand.value);
    return operand.kind == Operand::Kind::reg && found != parameter_offsets_.end() ? std::optional(found->second)
                                                                                   : std::nullopt;
  }

  OriginSet of(const Operand& operand) try {
    if (operand.kind == Operand::Kind::reg) return sets_[operand.value];
    if (operand.name.starts_with("%reserved_smem")) return {.opaque = true};
    if (linker_.variable_named(routine_, operand) == nullptr) return {.opaque = !operand.items.empty()};
    if (ProgramLinker::is_kernel_parameter(routine_, operand)) return {.opaque = true};
    return {{linker_.locate(routine_, operand)}};
  } catch (const Unrunnable&) {  // the instruction will be refused if it is reached
    return {.opaque = true};
  }

  OriginSet loaded(const Instruction& load, const Operand& result, std::size_t element) const {
    const Operand& address = load.operands.back();
    const bool is_direct = load.opcode.starts_with("ld.param") && !address.items.empty();
    const std::optional<uint64_t> offset = is_direct ? parameter_offset(address.items[0]) : std::nullopt;
    if (!offset) return {.opaque = true};
    if (bits_of(routine_.body.registers[result.value]) != 64 || !load.opcode.ends_with("64")) return {};
    return {{{AddressOrigin::Kind::parameter, {*offset + address.value + 8 * element, 8}}}};
  }

  OriginSet flowing_from(const Instruction& instruction, const Operand& result, std::size_t element) {
    static const std::set<std::string_view> scaling{"mul", "mul24", "shl",  "shr", "div",
                                                    "rem", "bfe",   "popc", "clz", "set"};
    const std::string_view verb = instruction.verb();
    const std::span sources = std::span(instruction.operands).subspan(1);
    if (routine_.body.registers[result.value] == Scalar::pred) return {};
    if (verb == "ld") return loaded(instruction, result, element);
    if (const auto offset = local_array_offset(instruction)) return array_at(*offset, of(sources[0]));
    OriginSet all;
    for (const Operand& source : sources) {
      const OriginSet own = of(source);
      const bool is_scaled = scaling.contains(verb) || (verb == "mad" && &source != &sources.back());
      if (!is_scaled || own.is_difference) all.add(own);
      all.is_difference |= verb == "sub" && &source == &sources.back() && !own.known.empty();
    }
    return all;
  }

  const Routine& routine_;
  ProgramLinker& linker_;
  std::vector<OriginSet> sets_;
  std::map<int64_t, uint64_t> parameter_offsets_;  // of registers that hold a fixed place among the parameters
};

}  // namespace

RegisterOrigins trace_origins(const Routine& routine, ProgramLinker& linker) {
  return OriginTracer(routine, linker).trace();
}

}  // namespace recrash::vgpu
