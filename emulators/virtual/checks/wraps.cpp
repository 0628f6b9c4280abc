#include "emulators/virtual/checks/wraps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulators/virtual/checks/places.hpp"
#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {
namespace {

// What a register would hold if nothing had wrapped.
struct WrappedValue {
  std::optional<int64_t> exact;  // none once the wrong value has been widened or divided
  std::string cause;
};

class WrapTracer {
 public:
  WrapTracer(const KernelRun& run, unsigned thread) : run_(run), lane_(thread % kWarpLanes) {}

  void see(const Warp& warp, const Step& step) {
    warp_ = &warp;
    step_ = &step;
    const Instruction& instruction = *step.instruction;
    last_address_.reset();
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == Operand::Kind::address && !operand.items.empty() && !last_address_)
        last_address_ = wrap_in(operand.items[0]);
    }
    if (!instruction.has_result()) return;
    const std::optional<WrappedValue> wrap = result_of(instruction);
    for_each_register(instruction.operands[0], [&](std::size_t reg) {
      wraps_.erase({&warp.frame(), reg});
      if (wrap) wraps_[{&warp.frame(), reg}] = *wrap;
    });
  }

  // Of the address of the last instruction.
  [[nodiscard]] std::optional<std::string> cause() const {
    return last_address_ ? std::optional(last_address_->cause) : std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<WrappedValue> wrap_in(const Operand& operand) const {
    const auto found = wraps_.find({&warp_->frame(), operand.value});
    return operand.kind == Operand::Kind::reg && found != wraps_.end() ? std::optional(found->second) : std::nullopt;
  }

  [[nodiscard]] int64_t value_of(const Operand& operand) const {
    if (operand.kind != Operand::Kind::reg)
      return operand.kind == Operand::Kind::integer ? static_cast<int32_t>(operand.value) : 0;
    const Slot slot = warp_->frame().routine->register_slots[operand.value];
    if (slot.width == SlotWidth::predicate) return warp_->predicate(slot.offset) >> lane_ & 1;
    return slot.width == SlotWidth::wide ? warp_->values<int64_t>(slot.offset)[lane_]
                                         : warp_->values<int32_t>(slot.offset)[lane_];
  }

  [[nodiscard]] std::string here(const std::string& what) const {
    const std::optional<std::string> source = source_of(run_.program, warp_->place(*step_, lane_).stack);
    return (source ? *source + ": " : "") + what;
  }

  [[nodiscard]] std::optional<WrappedValue> first_wrap(std::span<const Operand> operands) const {
    for (const Operand& operand : operands) {
      if (auto wrap = wrap_in(operand)) return wrap;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<WrappedValue> arithmetic(std::string_view verb, std::span<const Operand> inputs) const {
    const std::optional<WrappedValue> earlier = first_wrap(inputs);
    std::array<__int128, 3> x{};
    for (std::size_t index = 0; index < inputs.size() && index < x.size(); ++index) {
      const std::optional<WrappedValue> wrap = wrap_in(inputs[index]);
      if (wrap && !wrap->exact) return wrap;
      x.at(index) = wrap ? *wrap->exact : value_of(inputs[index]);
    }
    if (verb == "shl") x[1] = __int128{1} << (x[1] & 31);
    const __int128 exact = verb == "add" ? x[0] + x[1] : verb == "sub" ? x[0] - x[1] : x[0] * x[1] + x[2];
    if (exact == static_cast<int32_t>(exact) || exact != static_cast<int64_t>(exact)) return std::nullopt;
    const std::string sum = fmt::format("{} {} {}{}", x[0],
                                        verb == "add"   ? '+'
                                        : verb == "sub" ? '-'
                                                        : '*',
                                        x[1], x[2] == 0 ? "" : fmt::format(" + {}", x[2]));
    return {{exact, earlier ? earlier->cause
                            : here(fmt::format("32-bit overflow: {} is {}, which wraps to {}", sum, exact,
                                               static_cast<int32_t>(exact)))}};
  }

  // An unsigned value up to 2^32 is right after all, once it is widened as one.
  [[nodiscard]] std::optional<WrappedValue> widening(std::span<const Operand> inputs, bool has_sign) const {
    for (const Operand& input : inputs) {
      const std::optional<WrappedValue> wrap = wrap_in(input);
      if (wrap && (has_sign || wrap->exact != static_cast<uint32_t>(value_of(input))))
        return {{std::nullopt, wrap->cause}};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<WrappedValue> result_of(const Instruction& instruction) const {
    const std::string_view opcode = instruction.opcode;
    const std::string_view verb = instruction.verb();
    const std::span inputs = std::span(instruction.operands).subspan(1);
    const auto is = [&](std::initializer_list<std::string_view> verbs) { return std::ranges::count(verbs, verb) > 0; };
    const auto has = [&](std::string_view part) { return opcode.find(part) != std::string_view::npos; };
    if (inputs.empty() || has(".f") || has(".hi")) return std::nullopt;
    if (verb == "selp" && inputs.size() == 3) return wrap_in(inputs[value_of(inputs[2]) != 0 ? 0 : 1]);
    if (opcode == "cvt.u32.u64" && !wrap_in(inputs[0])) {
      const int64_t whole = value_of(inputs[0]);
      if (whole == static_cast<int32_t>(whole)) return std::nullopt;
      return {{whole, here(fmt::format("{} is cut to 32 bits, which gives {}", whole, static_cast<int32_t>(whole)))}};
    }
    if (opcode.ends_with("32") && (has(".wide") || is({"cvt", "div"}) || opcode == "rem.s32" || opcode == "shr.s32"))
      return widening(inputs, opcode.ends_with("s32"));
    if (!is({"add", "sub", "mul", "mad", "shl", "mov", "cvt", "cvta", "or"})) return std::nullopt;
    return opcode.ends_with("32") && !is({"mov", "or"}) ? arithmetic(verb, inputs) : first_wrap(inputs);
  }

  const KernelRun& run_;
  unsigned lane_;
  const Warp* warp_ = nullptr;
  const Step* step_ = nullptr;
  std::map<std::pair<const CallFrame*, int64_t>, WrappedValue> wraps_;  // by register
  std::optional<WrappedValue> last_address_;
};

}  // namespace

std::optional<std::string> wrap_behind(const KernelRun& run, const Trap& trap) {
  WrapTracer tracer(run, trap.place.thread);
  const bool is_same = retrace(run, trap, [&](const Warp& warp, const Step& step) { tracer.see(warp, step); });
  return is_same ? tracer.cause() : std::nullopt;
}

}  // namespace recrash::vgpu
