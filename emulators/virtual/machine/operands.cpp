// The emitter's reading and writing of operands.
#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {
namespace {

template <class Operation>
const Step* on_predicates(const Step& step, Warp& warp, Lanes lanes) {
  set_lanes(warp.predicate(step.slots[0]), Operation{}(warp.predicate(step.slots[1]), warp.predicate(step.slots[2])),
            lanes);
  return &step + 1;
}

const Step* address_in_frame(const Step& step, Warp& warp, Lanes lanes) {
  const uint64_t address = warp.frame().stack_offset + step.immediate;
  write_lanes<uint64_t>(warp, step.slots[0], lanes, [&](unsigned) { return address; });
  return &step + 1;
}

}  // namespace

const Operand& Emitter::operand(std::size_t index) {
  require(index < operand_count());
  operands_used_ = std::max(operands_used_, index + 1);
  return instruction_->operands[index];
}

std::span<const Operand> Emitter::items(std::size_t index) {
  const Operand& all = operand(index);
  return all.kind == Operand::Kind::list || all.kind == Operand::Kind::pair ? std::span(all.items) : std::span(&all, 1);
}

Slot Emitter::logic(std::string_view operation, Slot a, Slot b) {
  require(a.width == SlotWidth::predicate && b.width == SlotWidth::predicate);
  return emit_value(operation == "and"  ? on_predicates<std::bit_and<>>
                    : operation == "or" ? on_predicates<std::bit_or<>>
                                        : on_predicates<std::bit_xor<>>,
                    SlotWidth::predicate, {a, b});
}

Slot Emitter::negation(Slot predicate) { return logic("xor", predicate, kTrue); }

Slot Emitter::read(const Operand& operand, Scalar type) {
  using enum Operand::Kind;
  if (operand.kind == integer || operand.kind == single || operand.kind == real)
    return constant(literal_as(operand, type), width_of(type));
  if (operand.kind == variable || operand.kind == name) return read_name(operand, type);
  require(operand.kind == reg && operand.offset == 0 && routine_.body.registers[operand.value] != Scalar::b128);
  const Slot slot = routine_.register_slots[operand.value];
  require(slot.width == width_of(type));
  return operand.negated ? negation(slot) : slot;
}

Slot Emitter::read_name(const Operand& operand, Scalar type) {
  const SlotWidth width = width_of(type);
  require(width != SlotWidth::predicate);
  if (const FunctionHead* const function = linker_.function_named(operand)) {
    require(width == SlotWidth::wide);
    return constant(address_of(*function), width);
  }
  if (linker_.variable_named(routine_, operand) == nullptr) {
    const Slot special = read_special_register(*this, operand.name);
    return extended(special, special.width == SlotWidth::wide ? Scalar::u64 : Scalar::u32, width);
  }
  const AddressOrigin place = linker_.locate(routine_, operand);
  const uint64_t address = place.range.start + operand.offset;
  if (place.kind == AddressOrigin::Kind::shared) return constant(address - kSharedWindow.start, width);
  if (place.kind != AddressOrigin::Kind::local) {
    require(width == SlotWidth::wide || place.kind == AddressOrigin::Kind::parameter);
    return constant(address, width);
  }
  const Slot local = emit_value(address_in_frame, SlotWidth::wide);
  routine_.steps.back().immediate = static_cast<int64_t>(address % kWindowBytes);
  return extended(local, Scalar::u64, width);
}

Slot Emitter::read_low_bits(const Operand& operand, Scalar type) {
  if (width_of_register(operand, type) == width_of(type)) return read(operand, type);
  return extended(read(operand, Scalar::b64), Scalar::b64, SlotWidth::narrow);
}

SlotWidth Emitter::width_of_register(const Operand& operand, Scalar at_least) const {
  return operand.kind == Operand::Kind::reg ? std::max(routine_.register_slots[operand.value].width, width_of(at_least))
                                            : width_of(at_least);
}

Slot Emitter::extended(Slot value, Scalar type, SlotWidth width) {
  if (bits_of(type) < 32) {
    value =
        is_signed(type)
            ? compute([](uint32_t a, uint32_t spare) { return static_cast<int32_t>(a << spare) >> spare; }, value,
                      constant(32 - bits_of(type)))
            : compute([](uint32_t a, uint32_t mask) { return a & mask; }, value, constant((1U << bits_of(type)) - 1));
  }
  if (value.width == width) return value;
  if (width == SlotWidth::narrow) return compute([](uint64_t a) { return static_cast<uint32_t>(a); }, value);
  return is_signed(type) ? compute([](int32_t a) { return int64_t{a}; }, value)
                         : compute([](uint32_t a) { return uint64_t{a}; }, value);
}

Slot Emitter::destination(const Operand& operand, SlotWidth width) {
  if (operand.kind == Operand::Kind::sink) return temporary(width);
  require(operand.kind == Operand::Kind::reg && routine_.register_slots[operand.value].width == width &&
          routine_.body.registers[operand.value] != Scalar::b128);
  return routine_.register_slots[operand.value];
}

void Emitter::write(const Operand& operand, Slot value) { copy(destination(operand, value.width), value); }

// The step that makes a value can usually put it in its place.
void Emitter::copy(Slot to, Slot value) {
  require(to.width == value.width);
  if (newest_value_ != value.offset) {
    value.width == SlotWidth::predicate ? logic("and", value, value)
    : value.width == SlotWidth::narrow  ? compute([](uint32_t a) { return a; }, value)
                                        : compute([](uint64_t a) { return a; }, value);
  }
  routine_.steps.back().slots[0] = to.offset;
  newest_value_.reset();
}

Step Emitter::access(const Operand& address, StateSpace space, uint32_t bytes, bool write) {
  require(address.kind == Operand::Kind::address && address.items.size() == 1);
  const Operand& base = address.items[0];
  AccessSite site{.space = space, .bytes = bytes, .write = write, .routine = &routine_, .instruction = instruction_};
  const Variable* const variable = linker_.variable_named(routine_, base);
  const bool is_kernels =
      variable != nullptr ? ProgramLinker::is_kernel_parameter(routine_, base) : routine_.head->is_kernel;
  if (variable != nullptr && space == StateSpace::generic) site.space = variable->space;
  if (site.space == StateSpace::param && !is_kernels) site.space = StateSpace::local;
  if (variable != nullptr && !is_kernels) site.origins = {linker_.locate(routine_, base)};
  if (base.kind == Operand::Kind::reg) site.origins = origins_[base.value];
  site.wide_address = base.kind != Operand::Kind::reg || width_of_register(base, Scalar::b32) == SlotWidth::wide;
  site.window = window_of(site.space).start;
  require(site.wide_address || site.space >= StateSpace::shared);
  Step made{.slots = {read(base, site.wide_address ? Scalar::b64 : Scalar::b32).offset}, .immediate = address.value};
  made.detail = linker_.program().sites.size();
  made.instruction = instruction_;
  linker_.program().sites.push_back(std::move(site));
  return made;
}

Step& Emitter::emit_access(Handler run, const Operand& address, StateSpace space, uint32_t bytes, bool write) {
  const Step made = access(address, space, bytes, write);
  Step& step = emit(run);
  step.slots = made.slots;
  step.detail = made.detail;
  step.immediate = made.immediate;
  return step;
}

}  // namespace recrash::vgpu
