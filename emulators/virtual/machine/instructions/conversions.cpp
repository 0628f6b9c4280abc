// cvt.
#include <algorithm>

#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

int64_t least_of(Scalar type) { return is_signed(type) ? INT64_MIN >> (64 - bits_of(type)) : 0; }
uint64_t greatest_of(Scalar type) { return UINT64_MAX >> (64 - bits_of(type) + (is_signed(type) ? 1 : 0)); }
Slot wide_constant(Emitter& e, uint64_t bits) { return e.constant(bits, SlotWidth::wide); }

Slot between_integers(Emitter& e, Slot value, Scalar to, Scalar from) {
  if (!e.take("sat"))
    return bits_of(to) > bits_of(from) || value.width != width_of(to) ? e.extended(value, from, width_of(to)) : value;
  const auto clamped = [](uint64_t x, bool has_sign, int64_t least, uint64_t greatest) -> uint64_t {
    return has_sign && static_cast<int64_t>(x) < 0 ? std::max(static_cast<int64_t>(x), least) : std::min(x, greatest);
  };
  value = e.compute_costly(clamped, e.extended(value, from, SlotWidth::wide),
                           e.constant(is_signed(from) ? 1 : 0, SlotWidth::predicate), wide_constant(e, least_of(to)),
                           wide_constant(e, greatest_of(to)));
  return e.extended(value, Scalar::b64, width_of(to));
}

Slot to_whole_number(Emitter& e, Slot value, Rounding rounding) {
  return with_real(value, [&]<class T>(T) {
    if (rounding == Rounding::nearest) return e.compute([](T x) { return canonical(std::nearbyint(x)); }, value);
    if (rounding == Rounding::down) return e.compute([](T x) { return canonical(std::floor(x)); }, value);
    if (rounding == Rounding::up) return e.compute([](T x) { return canonical(std::ceil(x)); }, value);
    return e.compute([](T x) { return canonical(std::trunc(x)); }, value);
  });
}

Slot as_double(Emitter& e, Slot value) {
  return value.width == SlotWidth::wide ? value : e.compute([](float x) { return double{x}; }, value);
}

// It always saturates. A NaN gives 0, unless either type has 64 bits.
Slot float_to_integer(Emitter& e, Slot value, Scalar to, Scalar from) {
  const std::optional<Rounding> rounding = take_rounding(e, "i");
  Emitter::require(rounding.has_value());
  e.take("sat");
  value = widened(e, value, from, e.take("ftz") && from == Scalar::f32);
  if (rounding != Rounding::zero) value = to_whole_number(e, value, *rounding);
  if (to == Scalar::s32 && from != Scalar::f64) {
    const auto saturated = [](float x) {
      const float below = x < 0x1p31F ? x : 0;
      return static_cast<int32_t>(below > -0x1p31F ? below : -0x1p31F) | (x >= 0x1p31F ? INT32_MAX : 0);
    };
    return e.compute(saturated, value);
  }
  const auto saturated = [](double x, int64_t least, uint64_t greatest, uint64_t for_nan) -> uint64_t {
    if (x != x) return for_nan;
    if (x >= static_cast<double>(greatest)) return greatest;
    return x <= static_cast<double>(least) ? least : x < 0 ? static_cast<int64_t>(x) : static_cast<uint64_t>(x);
  };
  const uint64_t for_nan = from == Scalar::f64 || bits_of(to) == 64 ? uint64_t{1} << (bits_of(to) - 1) : 0;
  value = e.compute_costly(saturated, as_double(e, value), wide_constant(e, least_of(to)),
                           wide_constant(e, greatest_of(to)), wide_constant(e, for_nan));
  return e.extended(value, Scalar::b64, width_of(to));
}

template <class Integer>
Slot from_integer(Emitter& e, Slot value, Scalar to, Rounding rounding) {
  if (is_16_bit(to))
    return e.compute_costly([](Integer x) { return rounded_to_odd(static_cast<long double>(x)); }, value);
  return in_rounding_mode(e, rounding, [&] {
    return to == Scalar::f64 ? e.compute([](Integer x) { return static_cast<double>(x); }, value)
                             : e.compute([](Integer x) { return static_cast<float>(x); }, value);
  });
}

Slot integer_to_real(Emitter& e, Slot value, Scalar to, Scalar from, Rounding rounding) {
  if (from == Scalar::u64) return from_integer<uint64_t>(e, value, to, rounding);
  if (from == Scalar::u32 || from == Scalar::s64)
    return from_integer<int64_t>(e, e.extended(value, from, SlotWidth::wide), to, rounding);
  return from_integer<int32_t>(e, e.extended(value, from, SlotWidth::narrow), to, rounding);
}

Slot real_as(Emitter& e, Slot value, Scalar to, Rounding rounding) {
  if (to == Scalar::f64) return as_double(e, value);
  if (value.width == SlotWidth::narrow) return value;
  if (is_16_bit(to)) return e.compute_costly([](double x) { return rounded_to_odd(x); }, value);
  return in_rounding_mode(e, rounding,
                          [&] { return e.compute([](double x) { return static_cast<float>(x); }, value); });
}

Slot to_tf32(Emitter& e, Slot value) {
  const std::string_view mode = e.take_any({"rna", "rn", "rz"});
  const auto rounded = [](uint32_t x, uint32_t half, uint32_t to_even) {
    return (x & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFFE000 : (x + half + (x >> 13 & to_even)) & ~0x1FFFU;
  };
  return e.compute(rounded, value,
                   e.constant(mode == "rna"  ? 0x1000
                              : mode == "rn" ? 0xFFF
                                             : 0),
                   e.constant(mode == "rn" ? 1 : 0));
}

// .satfinite turns an infinity into the number before it.
Slot finite(Emitter& e, Slot value, Scalar type) {
  const bool is_tf32 = type == Scalar::tf32;
  const uint32_t infinity = is_tf32 ? 0x7F800000 : type == Scalar::f16 || type == Scalar::f16x2 ? 0x7C00 : 0x7F80;
  return e.compute(
      [](uint32_t x, uint32_t size, uint32_t top, uint32_t unit) { return (x & size) == top ? x - unit : x; }, value,
      e.constant(is_tf32 ? 0x7FFFFFFF : 0x7FFF), e.constant(infinity), e.constant(is_tf32 ? 0x2000 : 1));
}

Slot to_float(Emitter& e, Scalar to, Scalar from) {
  const std::optional<Rounding> whole = take_rounding(e, "i");
  const Rounding rounding = to == Scalar::tf32 ? Rounding::nearest : take_rounding(e).value_or(Rounding::nearest);
  const bool flush = e.take("ftz");
  const bool stays_finite = e.take("satfinite");
  const std::function clamp = take_clamp(e);
  const auto part = [&](std::size_t index) {
    Slot value = e.read_low_bits(e.operand(index), from);
    value = is_float(from) ? widened(e, value, from, flush && from == Scalar::f32)
                           : integer_to_real(e, value, to, from, rounding);
    if (whole) value = to_whole_number(e, value, *whole);
    value = clamp(real_as(e, value, to, rounding));
    if (to == Scalar::tf32) value = to_tf32(e, value);
    if (is_16_bit(to)) value = narrowed(e, value, to, rounding);
    if (stays_finite) value = finite(e, value, to);
    return flush && to == Scalar::f32 ? flushed(e, value, to) : value;
  };
  return is_pair(to) ? paired(e, part(2), part(1)) : part(1);
}

// Two saturated fields, and above them what is left of the third operand.
void pack_saturated(Emitter& e) {
  const std::string_view field = e.take_any({"u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"});
  Emitter::require(!field.empty() && e.take("sat") && e.take("s32"));
  const auto packed = [](int32_t a, int32_t b, uint32_t c, int32_t signed_bits) {
    const int bits = std::abs(signed_bits);
    const int32_t least = signed_bits < 0 ? -(1 << (bits - 1)) : 0;
    const auto part = [&](int32_t x) -> uint64_t {
      return std::clamp(x, least, least + (1 << bits) - 1) & ((1 << bits) - 1);
    };
    return static_cast<uint32_t>((uint64_t{c} << bits | part(a)) << bits | part(b));
  };
  const int bits = field.size() == 3 ? 16 : field[1] - '0';
  e.result(e.compute_costly(packed, e.in(1, Scalar::s32), e.in(2, Scalar::s32),
                            e.take("b32") ? e.in(3, Scalar::b32) : e.constant(0),
                            e.constant(field[0] == 's' ? -bits : bits)));
}

void convert(Emitter& e) {
  if (e.take("pack")) return pack_saturated(e);
  const Scalar to = e.take_type();
  const Scalar from = e.take_type();
  Emitter::require(to != Scalar::pred && from != Scalar::pred && !is_pair(from));
  const Slot value = is_float(to)     ? to_float(e, to, from)
                     : is_float(from) ? float_to_integer(e, e.read_low_bits(e.operand(1), from), to, from)
                                      : between_integers(e, e.read_low_bits(e.operand(1), from), to, from);
  const SlotWidth width = e.width_of_register(e.operand(0), to);
  e.result(is_float(to) && width == value.width ? value : e.extended(value, to, width));
}

}  // namespace

void add_conversions(InstructionSet& set) { set["cvt"] = convert; }

}  // namespace recrash::vgpu
