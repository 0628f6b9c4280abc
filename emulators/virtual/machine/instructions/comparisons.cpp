// Comparing and selecting.
#include "emulators/virtual/machine/instructions/floats.hpp"

namespace recrash::vgpu {
namespace {

Slot compare_integers(Emitter& e, std::string_view test, Scalar type, Slot a, Slot b) {
  if (test == "eq")
    return with_bits(type, [&]<class T>(T) { return e.compute([](T x, T y) { return x == y; }, a, b); });
  if (test == "ne")
    return with_bits(type, [&]<class T>(T) { return e.compute([](T x, T y) { return x != y; }, a, b); });
  return with_integer(type, [&]<class T>(T) {
    if (test == "lt" || test == "lo") return e.compute([](T x, T y) { return x < y; }, a, b);
    Emitter::require(test == "le" || test == "ls");
    return e.compute([](T x, T y) { return x <= y; }, a, b);
  });
}

Slot compare_reals(Emitter& e, std::string_view test, Slot a, Slot b) {
  // A test that a NaN passes is the negation of one that it fails.
  if (test == "equ") return e.negation(compare_reals(e, "ne", a, b));
  if (test == "neu") return e.negation(compare_reals(e, "eq", a, b));
  if (test == "ltu") return e.negation(compare_reals(e, "le", b, a));
  if (test == "leu") return e.negation(compare_reals(e, "lt", b, a));
  if (test == "num") return e.negation(compare_reals(e, "nan", a, b));
  if (test == "ne") return e.logic("or", compare_reals(e, "lt", a, b), compare_reals(e, "lt", b, a));
  return with_real(a, [&]<class T>(T) {
    if (test == "eq") return e.compute([](T x, T y) { return x == y; }, a, b);
    if (test == "lt") return e.compute([](T x, T y) { return x < y; }, a, b);
    if (test == "le") return e.compute([](T x, T y) { return x <= y; }, a, b);
    Emitter::require(test == "nan");
    return e.compute([](T x, T y) { return std::isunordered(x, y); }, a, b);
  });
}

// The comparison of set or setp. It gives one result, or two for a pair of halves.
class ComparisonForm {
 public:
  ComparisonForm(Emitter& e, Scalar type)
      : e_(e),
        type_(type),
        test_(e.take_any({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu", "gtu",
                          "geu", "num", "nan"})),
        joiner_(e.take_any({"and", "or", "xor"})),
        flush_(e.take("ftz")) {}

  Slot compared(bool upper) {
    const auto input = [&](std::size_t index) {
      return is_float(type_) ? widened(e_, e_.in(index, type_), type_, flush_, upper) : e_.in_extended(index, type_);
    };
    const std::map<std::string_view, std::string_view> mirrors{{"gt", "lt"}, {"ge", "le"},   {"hi", "lo"},
                                                               {"hs", "ls"}, {"gtu", "ltu"}, {"geu", "leu"}};
    const bool swaps = mirrors.contains(test_);
    const std::string_view test = swaps ? mirrors.at(test_) : test_;
    const Slot a = input(swaps ? 2 : 1);
    const Slot b = input(swaps ? 1 : 2);
    return is_float(type_) ? compare_reals(e_, test, a, b) : compare_integers(e_, test, type_, a, b);
  }

  Slot joined(Slot result) { return joiner_.empty() ? result : e_.logic(joiner_, result, e_.in(3, Scalar::pred)); }

 private:
  Emitter& e_;
  Scalar type_;
  std::string_view test_, joiner_;
  bool flush_;
};

template <class Bits>
const Step* select_values(const Step& step, Warp& warp, Lanes lanes) {
  alignas(32) std::array<Bits, kWarpLanes> some;
  Bits* const out = lanes == kAllLanes ? warp.values<Bits>(step.slots[0]) : some.data();
  select_lanes(out, warp.values<Bits>(step.slots[1]), warp.values<Bits>(step.slots[2]), warp.predicate(step.slots[3]));
  if (lanes != kAllLanes) blend(warp.values<Bits>(step.slots[0]), out, lanes);
  return &step + 1;
}

Slot selected(Emitter& e, Slot a, Slot b, Slot condition) {
  Emitter::require(a.width != SlotWidth::predicate);
  return e.emit_value(a.width == SlotWidth::wide ? select_values<uint64_t> : select_values<uint32_t>, a.width,
                      {a, b, condition});
}

void set_predicate(Emitter& e) {
  const Scalar type = e.take_type();
  ComparisonForm form(e, type);
  const std::span results = e.items(0);
  Emitter::require(results.size() == 1 || results.size() == 2);
  const Slot plain = form.compared(false);
  const Slot first = form.joined(plain);
  if (results.size() == 2) e.write(results[1], form.joined(is_pair(type) ? form.compared(true) : e.negation(plain)));
  e.write(results[0], first);
}

void set_value(Emitter& e) {
  const Scalar to = e.take_type();
  const Scalar from = e.take_type();
  ComparisonForm form(e, from);
  const uint32_t one = !is_float(to)         ? UINT32_MAX
                       : to == Scalar::f32   ? 0x3F800000
                       : to <= Scalar::f16x2 ? 0x3C00
                                             : 0x3F80;
  const auto part = [&](bool upper) {
    return selected(e, e.constant(one), e.constant(0), form.joined(form.compared(upper)));
  };
  e.result(is_pair(from) ? paired(e, part(false), part(true)) : part(false));
}

void select_by_predicate(Emitter& e) {
  const Scalar type = e.take_type();
  e.result(selected(e, e.in(1, type), e.in(2, type), e.in(3, Scalar::pred)));
}

void select_by_sign(Emitter& e) {
  const Scalar type = e.take_type();
  const Scalar by = e.take_type();
  const Slot first = is_float(by) ? compare_reals(e, "le", e.constant(0), widened(e, e.in(3, by), by, e.take("ftz")))
                                  : compare_integers(e, "le", by, e.constant(0), e.in(3, by));
  e.result(selected(e, e.in(1, type), e.in(2, type), first));
}

void test_class(Emitter& e) {
  constexpr int kNormal = 1 << FP_NORMAL | 1 << FP_ZERO;
  constexpr int kFinite = kNormal | 1 << FP_SUBNORMAL;
  const std::map<std::string_view, int> classes{{"finite", kFinite},         {"infinite", 1 << FP_INFINITE},
                                                {"notanumber", 1 << FP_NAN}, {"number", kFinite | 1 << FP_INFINITE},
                                                {"normal", kNormal},         {"subnormal", 1 << FP_SUBNORMAL}};
  const auto test = classes.find(e.take_any({"finite", "infinite", "number", "notanumber", "normal", "subnormal"}));
  Emitter::require(test != classes.end());
  const Slot a = e.in(1, e.take_type());
  e.result(with_real(a, [&]<class T>(T) {
    return e.compute([](T x, int32_t wanted) { return (wanted >> std::fpclassify(x) & 1) != 0; }, a,
                     e.constant(test->second));
  }));
}

}  // namespace

void add_comparisons(InstructionSet& set) {
  set["setp"] = set_predicate;
  set["set"] = set_value;
  set["selp"] = select_by_predicate;
  set["slct"] = select_by_sign;
  set["testp"] = test_class;
}

}  // namespace recrash::vgpu
