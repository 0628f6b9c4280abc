#include "emulators/virtual/machine/linker.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "emulators/virtual/machine/local_arrays.hpp"
#include "emulators/virtual/ptx/contraction.hpp"

namespace recrash::vgpu {
namespace {

constexpr uint64_t kLargestStack = uint64_t{512} << 10;

uint64_t next_multiple(uint64_t offset, uint64_t alignment) { return (offset + alignment - 1) / alignment * alignment; }

// Each call site declares parameters of its own. They are few and small, so none share room.
void lay_out(Routine& routine) {
  const std::vector<AddressRange> parameters =
      routine.head->is_kernel ? parameter_layout(*routine.head) : std::vector<AddressRange>{};
  uint64_t end = 0;
  bool has_depot = false;
  for (Variable& variable : routine.body.variables) {
    const std::size_t index = routine.variable_offsets.size();
    const uint64_t start = index < parameters.size() ? parameters[index].start : next_multiple(end, variable.alignment);
    routine.variable_offsets.push_back(start);
    if (index < parameters.size() || (variable.space != StateSpace::local && variable.space != StateSpace::param))
      continue;
    routine.array_bytes += variable.space == StateSpace::local ? variable.bytes : 0;
    const bool is_depot = variable.name.starts_with("__local_depot") && !std::exchange(has_depot, true);
    for (const AddressRange& part :
         is_depot ? spread_local_arrays(routine.body, variable) : std::vector{AddressRange{0, variable.bytes}})
      routine.stack_objects.push_back({start + part.start, part.bytes});
    end = start + variable.bytes;
  }
  if (end > 8 * kLargestStack) throw Unrunnable("a thread needs " + std::to_string(end) + " bytes of local memory");
  routine.stack_bytes = next_multiple(end, 64);
}

struct StackNeed {
  uint64_t stack = 0, arrays = 0;
  bool unbounded = false;
};

StackNeed stack_need(const Routine& routine, std::map<const Routine*, StackNeed>& known) {
  const auto [entry, is_new] = known.try_emplace(&routine, StackNeed{.unbounded = true});  // if met again, it recurses
  if (!is_new) return entry->second;
  StackNeed need{.unbounded = routine.calls_indirectly};
  for (const Routine* const callee : routine.callees) {
    const StackNeed inner = stack_need(*callee, known);
    need = {std::max(need.stack, inner.stack), std::max(need.arrays, inner.arrays), need.unbounded || inner.unbounded};
  }
  need.stack += routine.stack_bytes;
  need.arrays += routine.array_bytes;
  return entry->second = need;
}

}  // namespace

std::vector<AddressRange> parameter_layout(const FunctionHead& kernel) {
  constexpr uint64_t kMostBytes = 32764;
  std::vector<AddressRange> layout;
  for (const Variable& parameter : kernel.parameters) {
    layout.push_back({next_multiple(layout.empty() ? 0 : layout.back().end(), parameter.alignment), parameter.bytes});
    if (layout.back().end() > kMostBytes) throw Unrunnable("its parameters are larger than CUDA allows");
  }
  return layout;
}

Routine& ProgramLinker::routine_for(const FunctionHead& head) {
  constexpr std::size_t kMostRoutines = 10000;
  if (const auto found = known_.find(&head); found != known_.end()) return *found->second;
  if (known_.size() == kMostRoutines) throw Unrunnable("it can call over 10,000 functions");
  auto routine = std::make_unique<Routine>();
  routine->head = &head;
  routine->index = program_.routines.size();
  routine->body = read_body(head);
  contract_products(routine->body);
  lay_out(*routine);
  return *(known_[&head] = program_.routines.emplace_back(std::move(routine)).get());
}

void ProgramLinker::add_every_device_function() {
  for (const auto& [name, head] : program_.module->functions) {
    if (!head.is_kernel && !head.body.empty()) routine_for(head);
  }
}

const Variable* ProgramLinker::variable_named(const Routine& routine, const Operand& operand) const {
  if (operand.kind == Operand::Kind::variable) return &routine.body.variables.at(operand.value);
  if (operand.kind != Operand::Kind::name) return nullptr;
  const auto found = program_.module->variables.find(operand.name);
  return found == program_.module->variables.end() ? nullptr : &found->second;
}

const FunctionHead* ProgramLinker::function_named(const Operand& operand) const {
  const auto found = program_.module->functions.find(operand.name);
  return operand.kind != Operand::Kind::name || found == program_.module->functions.end() ? nullptr : &found->second;
}

bool ProgramLinker::is_kernel_parameter(const Routine& routine, const Operand& operand) {
  return routine.head->is_kernel && operand.kind == Operand::Kind::variable &&
         operand.value < std::ssize(routine.head->parameters);
}

AddressOrigin ProgramLinker::locate(const Routine& routine, const Operand& variable) {
  using Kind = AddressOrigin::Kind;
  const Variable& declared = *variable_named(routine, variable);
  if (declared.space == StateSpace::shared) return place_shared(declared);
  if (declared.space == StateSpace::global || declared.space == StateSpace::constant)
    return {Kind::variable, {find_variable_(declared), declared.bytes}, declared.name};
  if (variable.kind != Operand::Kind::variable) throw Unrunnable("it has local memory outside any function");
  return {is_kernel_parameter(routine, variable) ? Kind::parameter : Kind::local,
          {routine.variable_offsets.at(variable.value), declared.bytes},
          declared.name};
}

// A gap after each array catches an overrun through a pointer whose origin is not known.
AddressOrigin ProgramLinker::place_shared(const Variable& variable) {
  constexpr uint64_t kGap = 128;
  constexpr auto kShared = AddressOrigin::Kind::shared;
  if (variable.external) return {kShared, {kSharedWindow.start + kDynamicSharedStart, 0}, variable.name};
  if (const auto placed = program_.shared_arrays.find(&variable); placed != program_.shared_arrays.end())
    return placed->second;
  const uint64_t start = next_multiple(program_.shared_end, std::max<uint64_t>(variable.alignment, 16));
  if (start + variable.bytes > 16 * kStaticSharedStart)
    throw Unrunnable("its shared arrays are larger than CUDA allows");
  program_.shared_end = start + variable.bytes + kGap;
  program_.static_shared_bytes = next_multiple(program_.static_shared_bytes, variable.alignment) + variable.bytes;
  return program_.shared_arrays[&variable] = {kShared, {kSharedWindow.start + start, variable.bytes}, variable.name};
}

KernelProgram compile_kernel(const PtxModule& module, const FunctionHead& kernel, const VariableFinder& find_variable) {
  constexpr uint64_t kRoomToRecurse = uint64_t{64} << 10;
  KernelProgram program;
  program.module = &module;
  ProgramLinker linker(program, find_variable);
  linker.routine_for(kernel);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows
  for (std::size_t index = 0; index < program.routines.size(); ++index) make_steps(*program.routines[index], linker);
  const std::vector<AddressRange> parameters = parameter_layout(kernel);
  program.parameter_bytes = parameters.empty() ? 0 : parameters.back().end();
  std::map<const Routine*, StackNeed> known;
  const StackNeed need = stack_need(program.kernel(), known);
  program.local_bytes = need.arrays;
  program.stack_bytes = std::min(need.stack + (need.unbounded ? kRoomToRecurse : 0), 8 * kLargestStack);
  return program;
}

void initialise_variable(const PtxModule& module, const Variable& variable, std::byte* view,
                         const VariableFinder& find_variable) {
  std::memcpy(view, variable.initial.data(), variable.initial.size());
  for (const Variable::Relocation& pointer : variable.relocations) {
    const auto function = module.functions.find(pointer.symbol);
    const auto target = module.variables.find(pointer.symbol);
    if (function == module.functions.end() && target == module.variables.end())
      throw Unrunnable(std::string(variable.name) + " points to " + std::string(pointer.symbol) + ", which is missing");
    const uint64_t address =
        (function != module.functions.end() ? address_of(function->second) : find_variable(target->second)) +
        pointer.offset;
    const uint64_t bits = address >> 8 * pointer.byte.value_or(0);
    std::memcpy(view + pointer.at, &bits, pointer.byte ? 1 : sizeof bits);
  }
}

}  // namespace recrash::vgpu
