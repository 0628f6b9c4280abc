// Logic, shifts and bit fields.
#include <algorithm>

#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {
namespace {

template <class T>
constexpr uint32_t kBitsIn = 8 * sizeof(T);

template <class T>
T low_bits(uint32_t count) {
  return count >= kBitsIn<T> ? ~T{0} : (T{1} << count) - 1;
}

Slot flag(Emitter& e, bool value) { return e.constant(value ? 1 : 0, SlotWidth::predicate); }

void bitwise(Emitter& e) {
  const Scalar type = e.take_type();
  const bool inverts = e.verb() == "not";
  const Slot a = e.in(1, type);
  const Slot b = inverts ? e.constant(UINT64_MAX, a.width) : e.in(2, type);
  if (type == Scalar::pred) return e.result(e.logic(e.verb(), a, b));
  e.result(with_bits(type, [&]<class T>(T) {
    return e.verb() == "and"  ? e.compute([](T x, T y) { return x & y; }, a, b)
           : e.verb() == "or" ? e.compute([](T x, T y) { return x | y; }, a, b)
                              : e.compute([](T x, T y) { return x ^ y; }, a, b);
  }));
}

void logical_not(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(with_bits(
      type, [&]<class T>(T) { return e.compute_costly([](T x) { return T{x == 0}; }, e.in_extended(1, type)); }));
}

void by_truth_table(Emitter& e) {
  const Scalar type = e.take_type();
  const auto look_up = [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    const auto row = [&](int index) { return -(table >> index & 1); };
    const auto by_c = [&](int index) { return (c & row(index + 1)) | (~c & row(index)); };
    const auto by_b = [&](int index) { return (b & by_c(index + 2)) | (~b & by_c(index)); };
    return (a & by_b(4)) | (~a & by_b(0));
  };
  const Slot value = e.compute(look_up, e.in(1, type), e.in(2, type), e.in(3, type), e.in(4, type));
  const std::string_view joiner = e.take_any({"and", "or"});
  const std::span results = e.items(0);
  Emitter::require(results.size() == (joiner.empty() ? 1 : 2));
  if (!joiner.empty())
    e.write(results[1], e.logic(joiner, e.compute([](uint32_t x) { return x != 0; }, value), e.in(5, Scalar::pred)));
  e.write(results[0], value);
}

// A shift by the width or more moves every bit out.
void shift(Emitter& e) {
  const Scalar type = e.take_type();
  const Slot a = e.verb() == "shl" ? e.in(1, type) : e.in_extended(1, type);
  const Slot count = e.in(2, Scalar::u32);
  if (const Operand& by = e.operand(2);
      by.kind == Operand::Kind::integer && by.value >= 0 && by.value < bits_of(type) && e.verb() == "shl")
    return e.result(with_bits(type, [&]<class T>(T) {
      return e.compute([](T x, T n) { return x << n; }, a, e.constant(by.value, a.width));
    }));
  e.result(with_bits(type, [&]<class T>(T) {
    constexpr T kLast = kBitsIn<T> - 1;
    if (e.verb() == "shl")
      return e.compute([](T x, uint32_t n) { return (x << (T{n} & kLast)) & -T{n <= kLast}; }, a, count);
    if (!is_signed(type))
      return e.compute([](T x, uint32_t n) { return (x >> (T{n} & kLast)) & -T{n <= kLast}; }, a, count);
    const auto keeping_sign = [](T x, uint32_t n) {
      const T sign = -(x >> kLast);
      return ((x ^ sign) >> T{std::min<uint32_t>(n, kBitsIn<T> - 1)}) ^ sign;
    };
    return e.compute(keeping_sign, a, count);
  }));
}

// The count of a .wrap or a .clamp form.
Slot count_in_mode(Emitter& e, std::size_t index, bool wraps) {
  return wraps ? e.compute([](uint32_t n) { return n & 31; }, e.in(index, Scalar::u32))
               : e.compute([](uint32_t n) { return std::min(n, 32U); }, e.in(index, Scalar::u32));
}

bool take_wrap(Emitter& e) {
  const std::string_view mode = e.take_any({"wrap", "clamp"});
  Emitter::require(!mode.empty());
  return mode == "wrap";
}

void funnel_shift(Emitter& e) {
  const Scalar type = e.take_type();
  const auto shifted = [](uint32_t low, uint32_t high, uint32_t n, bool left) {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (left ? 32 - n : n));
  };
  e.result(e.compute_costly(shifted, e.in(1, type), e.in(2, type), count_in_mode(e, 3, take_wrap(e)),
                            flag(e, e.take_any({"l", "r"}) == "l")));
}

void bit_mask(Emitter& e) {
  e.take_type();
  const bool wraps = take_wrap(e);
  e.result(
      e.compute_costly([](uint32_t at, uint32_t n) { return low_bits<uint32_t>(at + n) & ~low_bits<uint32_t>(at); },
                       count_in_mode(e, 1, wraps), count_in_mode(e, 2, wraps)));
}

template <class T>
T field_of(T x, uint32_t at, uint32_t length, bool has_sign) {
  if (length == 0) return 0;
  const T kept = low_bits<T>(std::min(length, kBitsIn<T> - std::min(at, kBitsIn<T>)));
  const bool is_negative = has_sign && (x >> std::min(at + length - 1, kBitsIn<T> - 1) & 1) != 0;
  return (x >> at % kBitsIn<T> & kept) | (is_negative ? ~kept : 0);
}

void extend_field(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(e.compute_costly([](uint32_t x, uint32_t n, bool has_sign) { return field_of(x, 0, n, has_sign); },
                            e.in(1, type), count_in_mode(e, 2, take_wrap(e)), flag(e, is_signed(type))));
}

void extract_field(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(with_bits(type, [&]<class T>(T) {
    return e.compute_costly(
        [](T x, uint32_t at, uint32_t n, bool has_sign) { return field_of(x, at & 0xFF, n & 0xFF, has_sign); },
        e.in(1, type), e.in(2, Scalar::u32), e.in(3, Scalar::u32), flag(e, is_signed(type)));
  }));
}

void insert_field(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(with_bits(type, [&]<class T>(T) {
    const auto inserted = [](T field, T x, uint32_t at, uint32_t length) {
      const T place = low_bits<T>((at & 0xFF) + (length & 0xFF)) & ~low_bits<T>(at & 0xFF);
      return (field << at % kBitsIn<T> & place) | (x & ~place);
    };
    return e.compute_costly(inserted, e.in(1, type), e.in(2, type), e.in(3, Scalar::u32), e.in(4, Scalar::u32));
  }));
}

void count_bits(Emitter& e) {
  const Scalar type = e.take_type();
  const Slot a = e.in(1, type);
  e.result(with_bits(type, [&]<class T>(T) {
    if (e.verb() == "popc") return e.compute_costly([](T x) { return std::popcount(x); }, a);
    if (e.verb() == "clz") return e.compute_costly([](T x) { return std::countl_zero(x); }, a);
    const auto highest = [](T x, bool has_sign, bool as_shift) {
      if (has_sign && x >> (kBitsIn<T> - 1) != 0) x = ~x;
      return x == 0 ? -1 : as_shift ? std::countl_zero(x) : static_cast<int>(std::bit_width(x)) - 1;
    };
    return e.compute_costly(highest, a, flag(e, is_signed(type)), flag(e, e.take("shiftamt")));
  }));
}

void reverse_bits(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(with_bits(type, [&]<class T>(T) {
    const auto reversed = [](T x) {
      T made = 0;
      for (uint32_t bit = 0; bit < kBitsIn<T>; ++bit, x >>= 1) made = made << 1 | (x & 1);
      return made;
    };
    return e.compute_costly(reversed, e.in(1, type));
  }));
}

void find_nth_set(Emitter& e) {
  const Scalar type = e.take_type();
  const auto find = [](uint32_t mask, uint32_t at, int32_t nth) {
    int64_t left = std::abs(int64_t{nth});
    for (; at < 32; at += nth > 0 ? 1 : -1) {
      if ((mask >> at & 1) != 0 && --left <= 0) return at;
      if (nth == 0) break;
    }
    return UINT32_MAX;
  };
  e.result(e.compute_costly(find, e.in(1, type), e.in(2, type), e.in(3, type)));
}

void permute_bytes(Emitter& e) {
  // Each mode is the plain form with one of four selectors.
  const std::map<std::string_view, uint64_t> modes{{"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
                                                   {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
                                                   {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  const Scalar type = e.take_type();
  Slot selector = e.in(3, type);
  if (const std::string_view mode = e.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); !mode.empty()) {
    selector =
        e.compute_costly([](uint64_t all, uint32_t which) { return static_cast<uint32_t>(all >> which % 4 * 16); },
                         e.constant(modes.at(mode), SlotWidth::wide), selector);
  }
  const auto permuted = [](uint32_t low, uint32_t high, uint32_t picks) {
    const auto byte = [&](int place) {
      const uint32_t pick = picks >> 4 * place;
      const uint32_t value = ((pick & 4) != 0 ? high : low) >> (pick & 3) * 8 & 0xFF;
      return ((pick & 8) != 0 ? (value >> 7) * 0xFF : value) << 8 * place;
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
  };
  e.result(e.compute(permuted, e.in(1, type), e.in(2, type), selector));
}

}  // namespace

void add_bit_instructions(InstructionSet& set) {
  set["and"] = set["or"] = set["xor"] = set["not"] = bitwise;
  set["cnot"] = logical_not;
  set["lop3"] = by_truth_table;
  set["shl"] = set["shr"] = shift;
  set["shf"] = funnel_shift;
  set["bmsk"] = bit_mask;
  set["szext"] = extend_field;
  set["bfe"] = extract_field;
  set["bfi"] = insert_field;
  set["popc"] = set["clz"] = set["bfind"] = count_bits;
  set["brev"] = reverse_bits;
  set["fns"] = find_nth_set;
  set["prmt"] = permute_bytes;
}

}  // namespace recrash::vgpu
