// What the instructions on floats share. The 16-bit types are widened, worked on as floats, and rounded once.
#pragma once

#include <cmath>

#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {

enum class Rounding : uint8_t { nearest, down, up, zero };  // as x86 numbers them

// A card gives one NaN, whatever its operands held. That is so of all but doubles.
inline float canonical(float x) { return x == x ? x : std::bit_cast<float>(0x7FFFFFFF); }
inline double canonical(double x) { return x; }

inline float without_denormal(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::bit_cast<float>((bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits);
}

inline float from_half(uint32_t bits) { return std::bit_cast<_Float16>(static_cast<uint16_t>(bits)); }
inline float from_bfloat(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

// In the rounding mode that is set.
inline uint32_t to_half(float x) { return x == x ? std::bit_cast<uint16_t>(static_cast<_Float16>(x)) : 0x7FFF; }

inline uint32_t to_bfloat(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return x == x ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : 0x7FFF;
}

// A float that is cut towards zero, and odd if it is not exact, rounds to 16 bits as the exact value would.
template <class Exact>
float rounded_to_odd(Exact x) {
  const auto near = static_cast<float>(x);
  if (near == x || std::isnan(x)) return near;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(near) - (std::abs(near) > std::abs(x) ? 1 : 0)) | 1);
}

constexpr bool is_pair(Scalar type) { return type == Scalar::f16x2 || type == Scalar::bf16x2; }
constexpr bool is_16_bit(Scalar type) { return type >= Scalar::f16 && type <= Scalar::bf16x2; }

// "rn", "rm", "rp" or "rz", with this suffix.
std::optional<Rounding> take_rounding(Emitter& e, const std::string& suffix = "");
// The steps that `make` emits run in that mode.
Slot in_rounding_mode(Emitter& e, Rounding rounding, const std::function<Slot()>& make);

// A value of any float type as a float or a double. `upper` picks that half of a pair.
Slot widened(Emitter& e, Slot value, Scalar type, bool flush, bool upper = false);
// A float as one value of a 16-bit type.
Slot narrowed(Emitter& e, Slot value, Scalar type, Rounding rounding);
Slot flushed(Emitter& e, Slot value, Scalar type);
// Takes .sat or .relu, and returns what applies it to a float or a double.
std::function<Slot(Slot)> take_clamp(Emitter& e);
Slot paired(Emitter& e, Slot lower, Slot upper);

// For the verbs that integers have too.
void float_arithmetic(Emitter& e, Scalar type);

template <class Visit>
Slot with_real(Slot value, const Visit& visit) {
  return value.width == SlotWidth::wide ? visit(double{}) : visit(float{});
}

}  // namespace recrash::vgpu
