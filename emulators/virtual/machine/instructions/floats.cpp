// Arithmetic on floats. An .approx form gives the C library's result, which is within its error bound.
#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

// The sum is rounded to odd first, from its exact error.
float fma_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double error = (product - (sum - from_c)) + (c - from_c);
  if (error == 0 || !std::isfinite(sum)) return rounded_to_odd(sum);
  return rounded_to_odd(std::bit_cast<double>((std::bit_cast<uint64_t>(sum) - ((error < 0) != (sum < 0) ? 1 : 0)) | 1));
}

// A NaN gives way to a number, and -0 is less than 0.
template <class T, bool kLeast>
T extreme_of(T x, T y) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto a = std::bit_cast<Bits>(x);
  const auto b = std::bit_cast<Bits>(y);
  const bool takes_y = static_cast<int>(kLeast ? y < x : y > x) | static_cast<int>(std::isnan(x));
  return canonical(std::bit_cast<T>(x == y ? (kLeast ? a | b : a & b) : takes_y ? b : a));
}

struct FloatForm {
  Scalar type;
  bool approximate, flush, keeps_nan, by_magnitude;
};

Slot extreme_real(Emitter& e, const FloatForm& form, Slot a, Slot b) {
  const auto magnitude = [&](Slot x) {
    return form.by_magnitude ? e.compute([](float y) { return std::abs(y); }, x) : x;
  };
  Slot value = with_real(a, [&]<class T>(T) {
    return e.verb() == "min"
               ? e.compute([](T x, T y) { return extreme_of<T, true>(x, y); }, magnitude(a), magnitude(b))
               : e.compute([](T x, T y) { return extreme_of<T, false>(x, y); }, magnitude(a), magnitude(b));
  });
  if (form.by_magnitude) {
    const auto signed_by = [](float z, uint32_t x, uint32_t y) {
      return canonical(std::copysign(z, std::bit_cast<float>(x ^ y)));
    };
    value = e.compute_costly(signed_by, value, a, b);
  }
  if (!form.keeps_nan) return value;
  return e.compute([](float z, float x, float y) { return std::isunordered(x, y) ? canonical(NAN) : z; }, value, a, b);
}

Slot of_one(Emitter& e, const FloatForm& form, Slot a) {
  const std::string_view verb = e.verb();
  if (verb == "ex2") return e.compute_costly([](float x) { return canonical(std::exp2(x)); }, a);
  if (verb == "lg2") return e.compute_costly([](float x) { return canonical(std::log2(x)); }, a);
  if (verb == "sin") return e.compute_costly([](float x) { return canonical(std::sin(x)); }, a);
  if (verb == "cos") return e.compute_costly([](float x) { return canonical(std::cos(x)); }, a);
  if (verb == "tanh") return e.compute_costly([](float x) { return canonical(std::tanh(x)); }, a);
  if (form.type == Scalar::f64 && form.approximate && form.flush) {  // these read and give only the upper word
    const auto coarse = [](uint64_t bits, bool of_root) {
      const auto x = std::bit_cast<double>(bits >> 32 << 32);
      const double value = 1 / (of_root ? std::sqrt(x) : x);
      return (value == value ? std::bit_cast<uint64_t>(value) >> 32 : 0x7FFFFFFF) << 32;
    };
    return e.compute_costly(coarse, a, e.constant(verb == "rsqrt" ? 1 : 0, SlotWidth::predicate));
  }
  return with_real(a, [&]<class T>(T) {
    if (verb == "abs") return e.compute([](T x) { return canonical(std::abs(x)); }, a);
    if (verb == "neg") return e.compute([](T x) { return canonical(-x); }, a);
    if (verb == "sqrt") return e.compute([](T x) { return canonical(std::sqrt(x)); }, a);
    if (verb == "rcp") return e.compute([](T x) { return canonical(1 / x); }, a);
    Emitter::require(verb == "rsqrt");
    return e.compute([](T x) { return canonical(1 / std::sqrt(x)); }, a);
  });
}

Slot of_two(Emitter& e, const FloatForm& form, Slot a, Slot b) {
  const std::string_view verb = e.verb();
  if (verb == "min" || verb == "max") return extreme_real(e, form, a, b);
  if (verb == "div" && form.approximate)  // it multiplies by a reciprocal that has no denormals
    return e.compute([](float x, float y) { return canonical(std::abs(y) > 0x1p126F ? x * (0 / y) : x / y); }, a, b);
  return with_real(a, [&]<class T>(T) {
    if (verb == "add") return e.compute([](T x, T y) { return canonical(x + y); }, a, b);
    if (verb == "sub") return e.compute([](T x, T y) { return canonical(x - y); }, a, b);
    if (verb == "mul") return e.compute([](T x, T y) { return canonical(x * y); }, a, b);
    Emitter::require(verb == "div");
    return e.compute([](T x, T y) { return canonical(x / y); }, a, b);
  });
}

Slot of_three(Emitter& e, const FloatForm& form, Slot a, Slot b, Slot c) {
  if (e.verb() == "min" || e.verb() == "max") return extreme_real(e, form, extreme_real(e, form, a, b), c);
  Emitter::require(e.verb() == "fma" || e.verb() == "mad");
  if (is_16_bit(form.type))
    return e.compute_costly([](float x, float y, float z) { return fma_to_odd(x, y, z); }, a, b, c);
  return with_real(a, [&]<class T>(T) {
    if (e.take("less_c")) return e.compute([](T x, T y, T z) { return canonical(std::fma(x, y, -z)); }, a, b, c);
    if (e.take("from_c")) return e.compute([](T x, T y, T z) { return canonical(std::fma(-x, y, z)); }, a, b, c);
    return e.compute([](T x, T y, T z) { return canonical(std::fma(x, y, z)); }, a, b, c);
  });
}

void copy_sign(Emitter& e) {
  const Scalar type = e.take_type();
  const Slot sign = e.in(1, type);
  e.result(with_real(
      sign, [&]<class T>(T) { return e.compute([](T x, T y) { return std::copysign(y, x); }, sign, e.in(2, type)); }));
}

}  // namespace

void float_arithmetic(Emitter& e, Scalar type) {
  const FloatForm form{type, e.take("approx"), e.take("ftz"), e.take("NaN"), e.take("xorsign") && e.take("abs")};
  e.take("full");
  const Rounding rounding = take_rounding(e).value_or(Rounding::nearest);
  const std::function clamp = take_clamp(e);
  Emitter::require(!is_16_bit(type) || rounding == Rounding::nearest);
  const auto part = [&](bool upper) {
    std::vector<Slot> x;
    for (std::size_t index = 1; index < e.operand_count(); ++index)
      x.push_back(widened(e, e.in(index, type), type, form.flush, upper));
    Emitter::require(!x.empty() && x.size() <= 3);
    Slot value = clamp(in_rounding_mode(e, rounding, [&] {
      return x.size() == 1   ? of_one(e, form, x[0])
             : x.size() == 2 ? of_two(e, form, x[0], x[1])
                             : of_three(e, form, x[0], x[1], x[2]);
    }));
    if (is_16_bit(type)) value = narrowed(e, value, type, Rounding::nearest);
    return form.flush ? flushed(e, value, type) : value;
  };
  e.result(is_pair(type) ? paired(e, part(false), part(true)) : part(false));
}

void add_float_instructions(InstructionSet& set) {
  for (const char* const verb : {"fma", "sqrt", "rsqrt", "rcp", "ex2", "lg2", "sin", "cos", "tanh"})
    set[verb] = [](Emitter& e) { float_arithmetic(e, e.take_type()); };
  set["copysign"] = copy_sign;
}

}  // namespace recrash::vgpu
