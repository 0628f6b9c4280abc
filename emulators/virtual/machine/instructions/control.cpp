// Branches, calls and returns.
#include <algorithm>
#include <cstring>

#include "emulators/virtual/machine/instructions/device_library.hpp"

namespace recrash::vgpu {
namespace {

const Step* jump(const Step& step, Warp& warp, Lanes lanes) {
  const Step* const target = &step + step.immediate;
  if (step.immediate <= 0 && warp.is_due_to_pause()) return warp.pause(step, target, lanes);
  if (lanes == warp.active()) return target;
  warp.park(target, lanes);
  return warp.park_the_rest(step, lanes);
}

void branch(Emitter& e) {
  e.take("uni");
  e.emit(jump);
  e.aim_at(e.operand(0));
}

void branch_by_index(Emitter& e) {
  e.take("uni");
  Emitter::require(e.take("idx"));
  const Slot index = e.in(0, Scalar::u32);
  const Slot taken = e.temporary(SlotWidth::predicate);
  uint32_t place = 0;
  for (const Operand& label : e.items(1)) {
    // The lanes that the instruction's own guard leaves out must not take any of these.
    e.copy(taken, e.constant(0, SlotWidth::predicate));
    e.routine().steps.back().guard = kTrue.offset;
    e.routine().steps.back().guard_flip = 0;
    e.copy(taken, e.compute([](uint32_t a, uint32_t b) { return a == b; }, index, e.constant(place++)));
    Step& step = e.emit(jump);
    step.guard = taken.offset;
    step.guard_flip = 0;
    e.aim_at(label);
  }
}

const Step* end_threads(const Step& step, Warp& warp, Lanes lanes) {
  warp.exit(lanes);
  return warp.park_the_rest(step, lanes);
}

// Between the caller's variables and the callee's, from its variable `first` on.
void pass(const Warp& warp, Lanes lanes, const std::vector<AddressRange>& callers, const CallFrame& caller,
          const Routine& callee, std::size_t first, bool inwards) {
  for (std::size_t index = 0; index < callers.size(); ++index) {
    const uint64_t outer = callers[index].start;
    const uint64_t inner = caller.routine->stack_bytes + callee.variable_offsets[first + index];
    const uint64_t bytes = std::min(callers[index].bytes, callee.body.variables[first + index].bytes);
    for_each_lane(lanes, [&](unsigned lane) {
      std::byte* const frame = warp.stack_of(lane) + caller.stack_offset;
      std::memcpy(frame + (inwards ? inner : outer), frame + (inwards ? outer : inner), bytes);
    });
    for (const auto& observer : warp.observers()) {
      observer->passed(warp, {caller.stack_offset + (inwards ? inner : outer), bytes},
                       caller.stack_offset + (inwards ? outer : inner), lanes);
    }
  }
}

const Step* return_to_caller(const Step& step, Warp& warp, Lanes lanes) {
  const CallFrame& frame = warp.frame();
  pass(warp, lanes, frame.caller->routine->calls[frame.call->immediate].results, *frame.caller, *frame.routine, 0,
       false);
  warp.return_from_call(lanes);
  return warp.park_the_rest(step, lanes);
}

bool fits(const Routine::CallSite& site, const FunctionHead& callee) {
  return !callee.is_kernel && site.results.size() <= callee.results.size() &&
         site.arguments.size() == callee.parameters.size();
}

void enter_callee(const Step& step, Warp& warp, Lanes lanes, const Routine& callee) {
  warp.call(step, callee, lanes);
  pass(warp, lanes, warp.frame().routine->calls[step.immediate].arguments, warp.frame(), callee,
       callee.head->results.size(), true);
}

// slots[0] has each lane's function.
const Step* call_indirectly(const Step& step, Warp& warp, Lanes lanes) {
  const uint64_t* const targets = warp.values<uint64_t>(step.slots[0]);
  const auto& routines = warp.core().run.program.routines;
  for (Lanes left = lanes; left != 0;) {
    const unsigned first = std::countr_zero(left);
    const auto callee =
        std::ranges::find(routines, targets[first], [](const auto& routine) { return address_of(*routine->head); });
    if (callee == routines.end() || !fits(warp.frame().routine->calls[step.immediate], *(*callee)->head))
      warp.trap(Trap::Kind::abort, step, first, "a call goes through a pointer to no such function of this module");
    Lanes same = 0;
    for_each_lane(left, [&](unsigned lane) { same |= targets[lane] == targets[first] ? kLaneBits[lane] : 0; });
    enter_callee(step, warp, same, **callee);
    left &= ~same;
  }
  return warp.park_the_rest(step, lanes);
}

std::vector<AddressRange> call_variables(Emitter& e, std::size_t& index) {
  std::vector<AddressRange> ranges;
  if (index >= e.operand_count() || e.operand(index).kind != Operand::Kind::list) return ranges;
  for (const Operand& item : e.items(index++)) {
    Emitter::require(item.kind == Operand::Kind::variable);
    const AddressOrigin place = e.linker().locate(e.routine(), item);
    Emitter::require(place.kind == AddressOrigin::Kind::local);
    ranges.push_back(place.range);
  }
  return ranges;
}

void call(Emitter& e) {
  e.take("uni");
  std::size_t index = 0;
  Routine::CallSite site{call_variables(e, index), {}};
  const Operand& target = e.operand(index++);
  site.arguments = call_variables(e, index);
  const FunctionHead* const head = e.linker().function_named(target);
  if (head != nullptr && head->body.empty()) return emit_library_call(e, head->name, site);
  if (head == nullptr) {
    e.operand(index);  // its prototype
    if (!std::exchange(e.routine().calls_indirectly, true)) e.linker().add_every_device_function();
    e.emit(call_indirectly, {e.read(target, Scalar::u64)});
  } else {
    Emitter::require(fits(site, *head));
    const Routine* const callee = e.routine().callees.emplace_back(&e.linker().routine_for(*head));
    e.emit_closure([callee](const Step& step, Warp& warp, Lanes lanes) {
      enter_callee(step, warp, lanes, *callee);
      return warp.park_the_rest(step, lanes);
    });
  }
  e.routine().steps.back().immediate = std::ssize(e.routine().calls);
  e.routine().calls.push_back(std::move(site));
}

}  // namespace

void add_control_instructions(InstructionSet& set) {
  set["bra"] = branch;
  set["brx"] = branch_by_index;
  set["call"] = call;
  set["exit"] = set["ret"] = [](Emitter& e) {
    e.take("uni");
    e.emit(e.verb() == "exit" || e.routine().head->is_kernel ? end_threads : return_to_caller);
  };
  set["trap"] = set["brkpt"] = [](Emitter& e) {
    e.emit([](const Step& step, Warp& warp, Lanes lanes) -> const Step* {
      warp.trap(Trap::Kind::abort, step, std::countr_zero(lanes), "a thread runs a trap instruction");
    });
  };
}

}  // namespace recrash::vgpu
