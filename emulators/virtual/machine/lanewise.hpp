// Turns a function of one thread's values into a handler for a warp, whose loop the compiler can vectorise.
#pragma once

#include <utility>

#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

template <class T>
constexpr SlotWidth kWidthOf = std::is_same_v<T, bool> ? SlotWidth::predicate
                               : sizeof(T) == 8        ? SlotWidth::wide
                                                       : SlotWidth::narrow;

alignas(32) constexpr std::array<Lanes, kWarpLanes> kLaneBits = [] {
  std::array<Lanes, kWarpLanes> bits{};
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) bits.at(lane) = Lanes{1} << lane;
  return bits;
}();

// As many lanes as one of the CPU's vectors holds. Left to itself, the compiler masks 64-bit lanes by multiplying.
template <class Bits>
struct LaneVector {
  typedef Bits Type __attribute__((vector_size(32)));  // NOLINT(modernize-use-using)
  static constexpr unsigned kLanes = 32 / sizeof(Bits);
  alignas(32) static constexpr std::array<Bits, 8> kBits{1, 2, 4, 8, 16, 32, 64, 128};

  static Type& at(Bits* values, unsigned first) { return *reinterpret_cast<Type*>(values + first); }
  static Type at(const Bits* values, unsigned first) { return *reinterpret_cast<const Type*>(values + first); }
  // All ones in those of `lanes`, from the lane `first` on.
  static Type mask(Lanes lanes, unsigned first) {
    const Type bits = at(kBits.data(), 0) << first;
    return reinterpret_cast<Type>((bits & Bits{lanes}) == bits);
  }
};

template <class Bits>
[[gnu::always_inline]] inline void select_lanes(Bits* to, const Bits* taken, const Bits* others, Lanes lanes) {
  using V = LaneVector<Bits>;
#pragma GCC unroll 8
  for (unsigned first = 0; first < kWarpLanes; first += V::kLanes)
    V::at(to, first) = (V::at(taken, first) & V::mask(lanes, first)) | (V::at(others, first) & ~V::mask(lanes, first));
}

template <class Bits>
[[gnu::noinline]] void blend(Bits* to, const Bits* from, Lanes lanes) {
  select_lanes(to, from, to, lanes);
}

inline void set_lanes(Lanes& predicate, Lanes values, Lanes lanes) { predicate ^= (predicate ^ values) & lanes; }

// Writes `value(lane)` to those lanes of a slot. It is worked out for every lane.
template <class T, class Value>
[[gnu::always_inline]] inline void write_lanes(Warp& warp, uint32_t slot, Lanes lanes, const Value& value) {
  if constexpr (std::is_same_v<T, bool>) {
    Lanes all = 0;
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) all |= -static_cast<Lanes>(value(lane)) & kLaneBits[lane];
    set_lanes(warp.predicate(slot), all, lanes);
  } else {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    alignas(32) std::array<T, kWarpLanes> some;
    T* const out = lanes == kAllLanes ? warp.values<T>(slot) : some.data();
#pragma GCC ivdep
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) out[lane] = value(lane);
    if (lanes != kAllLanes) blend(warp.values<Bits>(slot), reinterpret_cast<const Bits*>(some.data()), lanes);
  }
}

template <class T>
[[gnu::always_inline]] inline auto lanes_of(const Warp& warp, uint32_t slot) {
  if constexpr (std::is_same_v<T, bool>) {
    return [all = warp.predicate(slot)](unsigned lane) { return (all & kLaneBits[lane]) != 0; };
  } else {
    return [all = warp.values<T>(slot)](unsigned lane) { return all[lane]; };
  }
}

// `Formula` is a lambda with no captures. A costly one is called only for the active lanes.
template <class Formula, bool kCostly, class Signature = decltype(&Formula::operator())>
struct Lanewise;

template <class Formula, bool kCostly, class Out, class... In>
struct Lanewise<Formula, kCostly, Out (Formula::*)(In...) const> {
  static constexpr SlotWidth kResult = kWidthOf<Out>;
  static constexpr std::array<SlotWidth, sizeof...(In)> kInputs{kWidthOf<In>...};
  static_assert(((sizeof(In) >= 4 || std::is_same_v<In, bool>) && ...) &&
                (sizeof(Out) >= 4 || std::is_same_v<Out, bool>));

  static const Step* run(const Step& step, Warp& warp, Lanes lanes) {
    with_inputs(step, warp, lanes, std::index_sequence_for<In...>{});
    return &step + 1;
  }

 private:
  template <std::size_t... kIndex>
  [[gnu::always_inline]] static void with_inputs(const Step& step, Warp& warp, Lanes lanes,
                                                 std::index_sequence<kIndex...> /*unused*/) {
    apply(step.slots[0], warp, lanes, lanes_of<In>(warp, step.slots[kIndex + 1])...);
  }

  template <class... Input>
  [[gnu::always_inline]] static void apply(uint32_t slot, Warp& warp, Lanes lanes, Input... input) {
    if constexpr (kCostly) {
      Out* const out = warp.values<Out>(slot);
      for_each_lane(lanes, [&](unsigned lane) { out[lane] = Formula{}(input(lane)...); });
    } else {
      write_lanes<Out>(warp, slot, lanes, [&](unsigned lane) { return Formula{}(input(lane)...); });
    }
  }
};

}  // namespace recrash::vgpu
