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

template <class Bits>
[[gnu::noinline]] void blend(Bits* __restrict to, const Bits* __restrict from, Lanes lanes) {
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    const Bits taken = -static_cast<Bits>((lanes & kLaneBits[lane]) != 0);
    to[lane] = (from[lane] & taken) | (to[lane] & ~taken);
  }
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
