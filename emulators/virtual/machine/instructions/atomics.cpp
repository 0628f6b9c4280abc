// atom and red.
#include <algorithm>
#include <atomic>

#include "emulators/virtual/machine/addressing.hpp"
#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

// `Update` gives the new bits from the old ones, the two operands, and whether they are in global memory.
template <class Bits, class Update>
const Step* update_atomically(const Step& step, Warp& warp, Lanes lanes) {
  using Register = std::conditional_t<sizeof(Bits) == 8, uint64_t, uint32_t>;
  LanePointers pointers;
  resolve(step, warp, lanes, pointers);
  show_access(step, warp, lanes);
  const CoreState& core = warp.core();
  const bool is_global = core.windows[step.detail].backing <= Backing::host;
  const bool is_contended = core.shares_memory && core.run.program.sites[step.detail].space != StateSpace::shared;
  const bool is_retraced = core.watch != nullptr;
  Register* const results = warp.values<Register>(step.slots[1]);
  const Register* const b = warp.values<Register>(step.slots[2]);
  const Register* const c = warp.values<Register>(step.slots[3]);
  bool changed = false;
  for_each_lane(lanes, [&](unsigned lane) {
    const std::atomic_ref target(*reinterpret_cast<Bits*>(pointers[lane]));
    const auto updated = [&](Bits old) {
      return static_cast<Bits>(Update{}(old, static_cast<Bits>(b[lane]), static_cast<Bits>(c[lane]), is_global));
    };
    Bits old = target.load(std::memory_order_relaxed);
    if (is_contended) {
      while (!target.compare_exchange_weak(old, updated(old))) {
      }
    } else if (!is_retraced || !is_read_only(warp, pointers[lane])) {
      target.store(updated(old), std::memory_order_relaxed);
    }
    changed |= updated(old) != old;
    results[lane] = old;
  });
  warp.polled = true;
  warp.wrote |= changed && is_global;
  return &step + 1;
}

template <class Bits, class Update>
Handler updater(Update /*update*/) {
  return update_atomically<Bits, Update>;
}

template <class T>
Handler integer_updater(std::string_view operation, bool has_sign) {
  using Signed = std::make_signed_t<T>;
  if (operation == "cas") return updater<T>([](T old, T b, T c, bool) { return old == b ? c : old; });
  if constexpr (sizeof(T) >= 4) {
    if (operation == "exch") return updater<T>([](T, T b, T, bool) { return b; });
    if (operation == "add") return updater<T>([](T old, T b, T, bool) { return old + b; });
    if (operation == "and") return updater<T>([](T old, T b, T, bool) { return old & b; });
    if (operation == "or") return updater<T>([](T old, T b, T, bool) { return old | b; });
    if (operation == "xor") return updater<T>([](T old, T b, T, bool) { return old ^ b; });
    if (operation == "inc") return updater<T>([](T old, T b, T, bool) { return old >= b ? 0 : old + 1; });
    if (operation == "dec") return updater<T>([](T old, T b, T, bool) { return old == 0 || old > b ? b : old - 1; });
    if (operation == "min" && has_sign) return updater<T>([](T old, T b, T, bool) { return std::min<Signed>(old, b); });
    if (operation == "max" && has_sign) return updater<T>([](T old, T b, T, bool) { return std::max<Signed>(old, b); });
    if (operation == "min") return updater<T>([](T old, T b, T, bool) { return std::min(old, b); });
    if (operation == "max") return updater<T>([](T old, T b, T, bool) { return std::max(old, b); });
  }
  return nullptr;
}

uint32_t half_sum(uint32_t a, uint32_t b) { return to_half(from_half(a) + from_half(b)); }
uint32_t bfloat_sum(uint32_t a, uint32_t b) { return to_bfloat(from_bfloat(a) + from_bfloat(b)); }

// Only in global memory does it flush denormals.
uint32_t float_sum(uint32_t a, uint32_t b, bool flush) {
  const auto x = std::bit_cast<float>(a);
  const auto y = std::bit_cast<float>(b);
  return std::bit_cast<uint32_t>(
      canonical(flush ? without_denormal(without_denormal(x) + without_denormal(y)) : x + y));
}

Handler float_adder(Scalar type) {
  using U16 = uint16_t;
  using U32 = uint32_t;
  using U64 = uint64_t;
  if (type == Scalar::f32)
    return updater<U32>([](U32 old, U32 b, U32, bool flush) { return float_sum(old, b, flush); });
  if (type == Scalar::f16) return updater<U16>([](U16 old, U16 b, U16, bool) { return half_sum(old, b); });
  if (type == Scalar::bf16) return updater<U16>([](U16 old, U16 b, U16, bool) { return bfloat_sum(old, b); });
  if (type == Scalar::f16x2)
    return updater<U32>(
        [](U32 old, U32 b, U32, bool) { return half_sum(old, b) | half_sum(old >> 16, b >> 16) << 16; });
  if (type == Scalar::bf16x2)
    return updater<U32>(
        [](U32 old, U32 b, U32, bool) { return bfloat_sum(old, b) | bfloat_sum(old >> 16, b >> 16) << 16; });
  Emitter::require(type == Scalar::f64);
  return updater<U64>([](U64 old, U64 b, U64, bool) {
    return std::bit_cast<U64>(std::bit_cast<double>(old) + std::bit_cast<double>(b));
  });
}

void emit_atomic(Emitter& e) {
  e.take_any({"relaxed", "acquire", "release", "acq_rel"});
  e.take_any({"cta", "cluster", "gpu", "sys"});
  e.take("noftz");
  if (e.take("L2::cache_hint")) e.operand(e.operand_count() - 1);
  const StateSpace space = e.take_space();
  const Scalar type = e.take_type();
  const std::string_view operation = e.take_any({"cas", "exch", "add", "and", "or", "xor", "inc", "dec", "min", "max"});
  const Handler run = is_float(type)        ? (operation == "add" ? float_adder(type) : nullptr)
                      : bits_of(type) == 64 ? integer_updater<uint64_t>(operation, is_signed(type))
                      : bits_of(type) == 32 ? integer_updater<uint32_t>(operation, is_signed(type))
                                            : integer_updater<uint16_t>(operation, false);
  Emitter::require(run != nullptr && bits_of(type) >= 16);
  const std::size_t at = e.verb() == "atom" ? 1 : 0;
  const Slot old = at == 1 ? e.destination(e.operand(0), width_of(type)) : e.temporary(width_of(type));
  const Slot b = e.in(at + 1, type);
  const Slot c = operation == "cas" ? e.in(at + 2, type) : b;
  Step& step = e.emit_access(run, e.operand(at), space, bits_of(type) / 8, true);
  step.slots = {step.slots[0], old.offset, b.offset, c.offset};
  if (at == 1 && space != StateSpace::shared && e.is_read(e.operand(0)))
    e.linker().program().depends_on_block_order = true;
}

}  // namespace

void add_atomics(InstructionSet& set) { set["atom"] = set["red"] = emit_atomic; }

}  // namespace recrash::vgpu
