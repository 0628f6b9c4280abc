// Integer arithmetic. The verbs that floats share go on to floats.cpp.
#include <algorithm>

#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

template <class T>
using Doubled = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
                                   std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

Slot sum(Emitter& e, Slot a, Slot b) {
  return with_bits(a.width == SlotWidth::wide ? Scalar::b64 : Scalar::b32,
                   [&]<class T>(T) { return e.compute([](T x, T y) { return x + y; }, a, b); });
}

Slot saturated_sum(Emitter& e, Scalar type, Slot a, Slot b, int sign) {
  Emitter::require(type == Scalar::s32);
  return e.compute_costly(
      [](int32_t x, int32_t y, int32_t by) {
        return static_cast<int32_t>(std::clamp<int64_t>(x + int64_t{by} * y, INT32_MIN, INT32_MAX));
      },
      a, b, e.constant(sign));
}

// add, sub and mad, with the carry flag in, out or both. After a subtraction it holds the borrow.
void with_carry(Emitter& e, Scalar type, Slot a, Slot b, bool subtracts, bool carries_in, bool carries_out) {
  Emitter::require(bits_of(type) >= 32);
  const Slot carry = carries_in ? kCarry : e.constant(0, SlotWidth::predicate);
  const Slot minus = e.constant(subtracts ? 1 : 0, SlotWidth::predicate);
  const Slot total = with_bits(type, [&]<class T>(T) {
    const Slot value =
        e.compute_costly([](T x, T y, bool c, bool less) { return less ? x - y - c : x + y + c; }, a, b, carry, minus);
    const auto overflows = [](T x, T y, bool c, bool less) {
      return less ? x < y || (c && x == y) : x > ~y || (c && x == ~y);
    };
    if (carries_out) e.copy(kCarry, e.compute(overflows, a, b, carry, minus));
    return value;
  });
  e.result(total);
}

void add_or_subtract(Emitter& e) {
  const Scalar type = e.take_type();
  if (is_float(type)) return float_arithmetic(e, type);
  const bool subtracts = e.verb().starts_with("sub");
  const Slot a = e.in(1, type);
  const Slot b = e.in(2, type);
  if (const bool out = e.take("cc"); out || e.verb().ends_with('c'))
    return with_carry(e, type, a, b, subtracts, e.verb().ends_with('c'), out);
  if (e.take("sat")) return e.result(saturated_sum(e, type, a, b, subtracts ? -1 : 1));
  if (!subtracts) return e.result(sum(e, a, b));
  e.result(with_bits(type, [&]<class T>(T) { return e.compute([](T x, T y) { return x - y; }, a, b); }));
}

Slot product(Emitter& e, Scalar type, std::string_view part) {
  Slot a = e.in_extended(1, type);
  Slot b = e.in_extended(2, type);
  if (e.verb().ends_with("24")) {
    const auto of_24_bits = [](uint32_t x, uint32_t y, bool has_sign, uint32_t shift) {
      const auto low = [&](uint32_t z) { return has_sign ? int64_t{static_cast<int32_t>(z << 8) >> 8} : z & 0xFFFFFF; };
      return static_cast<uint32_t>(low(x) * low(y) >> shift);
    };
    return e.compute_costly(of_24_bits, a, b, e.constant(is_signed(type) ? 1 : 0, SlotWidth::predicate),
                            e.constant(part == "hi" ? 16 : 0));
  }
  if (part == "lo" || bits_of(type) == 16) {
    const Slot low = with_bits(type, [&]<class T>(T) { return e.compute([](T x, T y) { return x * y; }, a, b); });
    return part == "hi" ? e.compute([](uint32_t x) { return x >> 16; }, low) : low;
  }
  const Operand& factor = e.operand(2);
  const auto power =
      static_cast<uint32_t>(factor.kind == Operand::Kind::integer && factor.value < INT32_MAX ? factor.value : 0);
  if (part == "wide" && factor.value > 0 && std::has_single_bit(power)) {  // most are, and a CPU shifts far faster
    const Slot by = e.constant(std::countr_zero(power), SlotWidth::wide);
    return is_signed(type)
               ? e.compute([](int32_t x, uint64_t n) { return static_cast<uint64_t>(int64_t{x}) << n; }, a, by)
               : e.compute([](uint32_t x, uint64_t n) { return uint64_t{x} << n; }, a, by);
  }
  if (part == "wide") {
    return is_signed(type) ? e.compute([](int32_t x, int32_t y) { return int64_t{x} * y; }, a, b)
                           : e.compute([](uint32_t x, uint32_t y) { return uint64_t{x} * y; }, a, b);
  }
  return with_integer(type, [&]<class T>(T) {
    return e.compute([](T x, T y) { return static_cast<T>(Doubled<T>{x} * y >> 8 * sizeof(T)); }, a, b);
  });
}

void multiply(Emitter& e) {
  const Scalar type = e.take_type();
  if (is_float(type)) return float_arithmetic(e, type);
  const std::string_view part = e.take_any({"lo", "hi", "wide"});
  Emitter::require(!part.empty());
  if (e.verb().starts_with("mul")) return e.result(product(e, type, part));
  const Slot addend = e.in(3, part == "wide" && bits_of(type) == 32 ? Scalar::b64 : type);
  if (const bool out = e.take("cc"); out || e.verb() == "madc")
    return with_carry(e, type, product(e, type, part), addend, false, e.verb() == "madc", out);
  if (e.take("sat")) return e.result(saturated_sum(e, type, product(e, type, part), addend, 1));
  if (e.verb() != "mad" || part != "lo" || bits_of(type) != 32) return e.result(sum(e, product(e, type, part), addend));
  e.result(
      e.compute([](uint32_t x, uint32_t y, uint32_t z) { return x * y + z; }, e.in(1, type), e.in(2, type), addend));
}

// A card does not trap on a zero divisor: it gives all ones. A double divides any two 32-bit integers exactly.
template <class T>
T quotient(T x, T y) {
  using Bits = std::make_unsigned_t<T>;
  const Bits by_zero = -static_cast<Bits>(y == 0);
  const Bits negates = -static_cast<Bits>(std::is_signed_v<T> && y == static_cast<T>(-1));
  const T divisor = static_cast<T>((y ^ negates) - negates - by_zero);
  const auto plain = static_cast<Bits>(sizeof(T) == 4 ? static_cast<T>(static_cast<double>(x) / divisor) : x / divisor);
  return static_cast<T>(((plain ^ negates) - negates) | by_zero);
}

template <class T>
T remainder_of(T x, T y) {
  using Bits = std::make_unsigned_t<T>;
  return static_cast<T>((x - static_cast<Bits>(quotient(x, y)) * y) | -static_cast<Bits>(y == 0));
}

void divide(Emitter& e) {
  const Scalar type = e.take_type();
  if (is_float(type)) return float_arithmetic(e, type);
  const Slot a = e.in_extended(1, type);
  const Slot b = e.in_extended(2, type);
  e.result(with_integer(type, [&]<class T>(T) {
    const auto whole = [](T x, T y) { return quotient(x, y); };
    const auto left = [](T x, T y) { return remainder_of(x, y); };
    if constexpr (sizeof(T) == 8) {
      return e.verb() == "div" ? e.compute_costly(whole, a, b) : e.compute_costly(left, a, b);
    } else {
      return e.verb() == "div" ? e.compute(whole, a, b) : e.compute(left, a, b);
    }
  }));
}

void change_sign(Emitter& e) {
  const Scalar type = e.take_type();
  if (is_float(type)) return float_arithmetic(e, type);
  const Slot a = e.in_extended(1, type);
  e.result(with_bits(type, [&]<class T>(T) {
    return e.verb() == "neg" ? e.compute([](T x) { return -x; }, a)
                             : e.compute([](T x) { return static_cast<std::make_signed_t<T>>(x) < 0 ? -x : x; }, a);
  }));
}

Slot extreme(Emitter& e, Scalar type, bool least, Slot a, Slot b) {
  return with_integer(type, [&]<class T>(T) {
    return least ? e.compute([](T x, T y) { return x < y ? x : y; }, a, b)
                 : e.compute([](T x, T y) { return x > y ? x : y; }, a, b);
  });
}

void least_or_greatest(Emitter& e) {
  const Scalar type = e.take_type();
  if (is_float(type)) return float_arithmetic(e, type);
  const Slot value = extreme(e, type, e.verb() == "min", e.in_extended(1, type), e.in_extended(2, type));
  e.result(e.take("relu") ? extreme(e, type, false, value, e.constant(0, value.width)) : value);
}

void sum_of_difference(Emitter& e) {
  const Scalar type = e.take_type();
  const Slot a = e.in_extended(1, type);
  const Slot b = e.in_extended(2, type);
  e.result(with_bits(type, [&]<class T>(T) {
    return e.compute_costly([](T high, T low, T c) { return high - low + c; }, extreme(e, type, false, a, b),
                            extreme(e, type, true, a, b), e.in(3, type));
  }));
}

// dp4a multiplies four bytes by four, and dp2a two halves by two of the bytes.
void dot_product(Emitter& e) {
  const Scalar a_type = e.take_type();
  const Scalar b_type = e.take_type();
  const bool of_halves = e.verb() == "dp2a";
  const int first_byte = of_halves && e.take_any({"lo", "hi"}) == "hi" ? 2 : 0;
  const auto part = [&](std::size_t index, Scalar type, int bits, int place) {
    const Slot moved = e.compute([](uint32_t x, uint32_t by) { return x >> by; }, e.in(index, Scalar::b32),
                                 e.constant(int64_t{place} * bits));
    const Scalar narrow = bits == 8         ? (is_signed(type) ? Scalar::s8 : Scalar::u8)
                          : is_signed(type) ? Scalar::s16
                                            : Scalar::u16;
    return e.extended(moved, narrow, SlotWidth::narrow);
  };
  Slot total = e.in(3, Scalar::b32);
  for (int place = 0; place < (of_halves ? 2 : 4); ++place) {
    total = e.compute([](uint32_t x, uint32_t y, uint32_t z) { return x * y + z; },
                      part(1, a_type, of_halves ? 16 : 8, place), part(2, b_type, 8, first_byte + place), total);
  }
  e.result(total);
}

}  // namespace

void add_integer_instructions(InstructionSet& set) {
  for (const char* const verb : {"add", "sub", "addc", "subc"}) set[verb] = add_or_subtract;
  for (const char* const verb : {"mul", "mad", "madc", "mul24", "mad24"}) set[verb] = multiply;
  set["div"] = set["rem"] = divide;
  set["neg"] = set["abs"] = change_sign;
  set["min"] = set["max"] = least_or_greatest;
  set["sad"] = sum_of_difference;
  set["dp4a"] = set["dp2a"] = dot_product;
}

}  // namespace recrash::vgpu
