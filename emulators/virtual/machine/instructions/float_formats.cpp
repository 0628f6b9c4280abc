#include <immintrin.h>

#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

const Step* set_rounding_mode(const Step& step, Warp& /*warp*/, Lanes /*lanes*/) {
  _mm_setcsr(_MM_MASK_MASK | step.immediate << 13);
  return &step + 1;
}

uint32_t to_bfloat_directed(float x, uint32_t mode) {
  const auto bits = std::bit_cast<uint32_t>(x);
  const bool goes_outwards = static_cast<Rounding>(mode) == (x < 0 ? Rounding::down : Rounding::up);
  return x == x ? (bits + (goes_outwards ? 0xFFFF : 0)) >> 16 : 0x7FFF;
}

}  // namespace

std::optional<Rounding> take_rounding(Emitter& e, const std::string& suffix) {
  const std::array<std::string, 4> names{"rn", "rm", "rp", "rz"};
  for (std::size_t mode = 0; mode < names.size(); ++mode) {
    if (e.take(names.at(mode) + suffix)) return static_cast<Rounding>(mode);
  }
  return std::nullopt;
}

Slot in_rounding_mode(Emitter& e, Rounding rounding, const std::function<Slot()>& make) {
  if (rounding == Rounding::nearest) return make();
  e.emit(set_rounding_mode).immediate = static_cast<int64_t>(rounding);
  const Slot made = make();
  e.emit(set_rounding_mode);
  return made;
}

Slot flushed(Emitter& e, Slot value, Scalar type) {
  if (type == Scalar::f32) return e.compute([](float x) { return without_denormal(x); }, value);
  if (type == Scalar::f64) return e.compute_costly([](double x) { return std::abs(x) < 0x1p-1022 ? x * 0 : x; }, value);
  return e.compute([](uint32_t x, uint32_t exponent) { return (x & exponent) == 0 ? x & 0x8000 : x; }, value,
                   e.constant(type == Scalar::f16 || type == Scalar::f16x2 ? 0x7C00 : 0x7F80));
}

Slot widened(Emitter& e, Slot value, Scalar type, bool flush, bool upper) {
  Emitter::require(is_float(type) && type != Scalar::tf32);
  if (upper) value = e.compute([](uint32_t x) { return x >> 16; }, value);
  if (flush) value = flushed(e, value, type);
  if (!is_16_bit(type)) return value;
  return type == Scalar::f16 || type == Scalar::f16x2 ? e.compute([](uint32_t x) { return from_half(x); }, value)
                                                      : e.compute([](uint32_t x) { return from_bfloat(x); }, value);
}

Slot narrowed(Emitter& e, Slot value, Scalar type, Rounding rounding) {
  if (type == Scalar::f16 || type == Scalar::f16x2)
    return in_rounding_mode(e, rounding, [&] { return e.compute([](float x) { return to_half(x); }, value); });
  if (rounding == Rounding::nearest) return e.compute([](float x) { return to_bfloat(x); }, value);
  return e.compute_costly([](float x, uint32_t mode) { return to_bfloat_directed(x, mode); }, value,
                          e.constant(static_cast<uint64_t>(rounding)));
}

std::function<Slot(Slot)> take_clamp(Emitter& e) {
  const std::string_view clamp = e.take_any({"sat", "relu"});
  return [&e, clamp](Slot value) {
    if (clamp.empty()) return value;
    if (clamp == "relu") return e.compute([](float x) { return x <= 0 ? 0.0F : x; }, value);
    return with_real(value,
                     [&]<class T>(T) { return e.compute([](T x) { return x > 0 ? x < 1 ? x : T{1} : T{0}; }, value); });
  };
}

Slot paired(Emitter& e, Slot lower, Slot upper) {
  return e.compute([](uint32_t low, uint32_t high) { return (low & 0xFFFF) | high << 16; }, lower, upper);
}

}  // namespace recrash::vgpu
