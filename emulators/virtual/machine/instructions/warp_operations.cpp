// What lanes do together: shuffles, votes, matches, reductions and barriers.
// Each has slots[1] for what a lane offers and slots[2] for its mask. The rest are for `finish`.
#include "emulators/virtual/machine/instructions/warp_operations.hpp"

#include <algorithm>

namespace recrash::vgpu {
namespace {

template <class T>
void offer(const Step& step, Warp& warp, Lanes lanes) {
  const auto values = lanes_of<T>(warp, step.slots[1]);
  alignas(32) std::array<uint64_t, kWarpLanes> all;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) all[lane] = values(lane);
  blend(warp.offered.data(), all.data(), lanes);
}

template <class T>
const Step* offer_and_meet(const Step& step, Warp& warp, Lanes lanes) {
  offer<T>(step, warp, lanes);
  return warp.meet(step, lanes, warp.values<Lanes>(step.slots[2]));
}

Step& emit_meeting(Emitter& e, Handler finish, Slot result, Slot offered, Slot mask) {
  Step& step = e.emit(offered.width == SlotWidth::predicate ? offer_and_meet<bool>
                      : offered.width == SlotWidth::narrow  ? offer_and_meet<uint32_t>
                                                            : offer_and_meet<uint64_t>,
                      {result, offered, mask});
  step.finish = finish;
  return step;
}

const Step* go_on(const Step& step, Warp& /*warp*/, Lanes /*lanes*/) { return &step + 1; }

// slots[3] has the lane that each reads from. One that takes no part gives whatever it offered last.
const Step* finish_shuffle(const Step& step, Warp& warp, Lanes lanes) {
  const uint32_t* const sources = warp.values<uint32_t>(step.slots[3]);
  write_lanes<uint32_t>(warp, step.slots[0], lanes,
                        [&](unsigned lane) { return warp.offered[sources[lane] % kWarpLanes]; });
  return &step + 1;
}

// The source lane, or with 32 added, the lane itself where the source is out of range.
template <char kMode>
Slot shuffle_source(Emitter& e) {
  const auto source = [](int32_t lane, int32_t b, int32_t c) {
    const int32_t segment = c >> 8 & 31;
    const int32_t limit = (lane & segment) | (c & 31 & ~segment);
    b &= 31;
    const int32_t from = kMode == 'u'   ? lane - b
                         : kMode == 'd' ? lane + b
                         : kMode == 'b' ? lane ^ b
                                        : (lane & segment) | (b & ~segment);
    return (kMode == 'u' ? from >= limit : from <= limit) ? from : lane + 32;
  };
  return e.compute(source, read_special_register(e, "%laneid"), e.in(2, Scalar::b32), e.in(3, Scalar::b32));
}

Slot active_lanes(Emitter& e) {
  const Handler read = [](const Step& step, Warp& warp, Lanes lanes) {
    write_lanes<Lanes>(warp, step.slots[0], lanes, [&](unsigned) { return lanes; });
    return &step + 1;
  };
  return e.emit_value(read, SlotWidth::narrow);
}

// The forms from before Volta have no mask.
Slot take_mask(Emitter& e, std::size_t index) { return e.take("sync") ? e.in(index, Scalar::b32) : active_lanes(e); }

void shuffle(Emitter& e) {
  const std::string_view mode = e.take_any({"up", "down", "bfly", "idx"});
  const std::span results = e.items(0);
  Emitter::require(!mode.empty() && e.take_type() == Scalar::b32 && !results.empty());
  const Slot source = (mode == "up"     ? shuffle_source<'u'>
                       : mode == "down" ? shuffle_source<'d'>
                       : mode == "bfly" ? shuffle_source<'b'>
                                        : shuffle_source<'i'>)(e);
  const Slot value = e.in(1, Scalar::b32);
  emit_meeting(e, finish_shuffle, e.destination(results[0], SlotWidth::narrow), value, take_mask(e, 4)).slots[3] =
      source.offset;
  if (results.size() == 2) e.write(results[1], e.compute([](uint32_t from) { return from < kWarpLanes; }, source));
}

// Gives each lane `Result` of its own value and the lanes that it met. slots[3] gets those lanes.
template <class Result>
const Step* finish_with_members(const Step& step, Warp& warp, Lanes lanes) {
  Lanes last_met = 0;
  uint64_t last_own = 0;
  uint32_t result = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const Lanes met = warp.members[lane] & warp.alive();
    const uint64_t own = step.immediate != 0 ? warp.offered[lane] : 0;  // only a match depends on it
    if (met != last_met || own != last_own) result = Result{}(warp.offered, last_met = met, last_own = own);
    warp.values<uint32_t>(step.slots[0])[lane] = result;
    warp.values<Lanes>(step.slots[3])[lane] = met;
  });
  return &step + 1;
}

using Offers = const std::array<uint64_t, kWarpLanes>&;

// Returns the result, and the lanes that met.
template <class Result>
std::pair<Slot, Slot> emit_collective(Emitter& e, Result /*result*/, Slot offered, bool by_own_value = false) {
  const std::pair slots{e.temporary(SlotWidth::narrow), e.temporary(SlotWidth::narrow)};
  Step& step = emit_meeting(e, finish_with_members<Result>, slots.first, offered, take_mask(e, 2));
  step.slots[3] = slots.second.offset;
  step.immediate = by_own_value ? 1 : 0;
  return slots;
}

Lanes offering(Offers offers, Lanes met, uint64_t value) {
  Lanes found = 0;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) found |= offers[lane] == value ? kLaneBits[lane] : 0;
  return found & met;
}

void vote(Emitter& e) {
  const std::string_view mode = e.take_any({"all", "any", "uni", "ballot"});
  Emitter::require(e.take_type() == (mode == "ballot" ? Scalar::b32 : Scalar::pred));
  const auto [ayes, met] = emit_collective(
      e, [](Offers offers, Lanes all, uint64_t) { return offering(offers, all, 1); }, e.in(1, Scalar::pred));
  if (mode == "ballot") return e.result(ayes);
  if (mode == "any") return e.result(e.compute([](Lanes some) { return some != 0; }, ayes));
  e.result(mode == "all" ? e.compute([](Lanes some, Lanes all) { return some == all; }, ayes, met)
                         : e.compute([](Lanes some, Lanes all) { return some == all || some == 0; }, ayes, met));
}

void match(Emitter& e) {
  const bool wants_all = e.take_any({"any", "all"}) == "all";
  const auto [same, met] = emit_collective(
      e, [](Offers offers, Lanes all, uint64_t own) { return offering(offers, all, own); }, e.in(1, e.take_type()),
      true);
  const std::span results = e.items(0);
  Emitter::require(!results.empty());
  if (results.size() == 2) e.write(results[1], e.compute([](Lanes some, Lanes all) { return some == all; }, same, met));
  e.write(results[0],
          wants_all ? e.compute([](Lanes some, Lanes all) { return some == all ? all : 0; }, same, met) : same);
}

template <class Combine>
void reduce_by(Emitter& e, Combine /*combine*/) {
  const auto fold = [](Offers offers, Lanes met, uint64_t) {
    auto total = static_cast<uint32_t>(offers[std::countr_zero(met)]);
    for_each_lane(met & (met - 1),
                  [&](unsigned lane) { total = Combine{}(total, static_cast<uint32_t>(offers[lane])); });
    return total;
  };
  e.result(emit_collective(e, fold, e.in(1, Scalar::b32)).first);
}

void reduce(Emitter& e) {
  const Scalar type = e.take_type();
  Emitter::require(!is_float(type));
  if (e.take("add")) return reduce_by(e, std::plus{});
  if (e.take("and")) return reduce_by(e, std::bit_and{});
  if (e.take("or")) return reduce_by(e, std::bit_or{});
  if (e.take("xor")) return reduce_by(e, std::bit_xor{});
  const bool least = e.take_any({"min", "max"}) == "min";
  if (is_signed(type) && least) return reduce_by(e, [](int32_t a, int32_t b) { return std::min(a, b); });
  if (is_signed(type)) return reduce_by(e, [](int32_t a, int32_t b) { return std::max(a, b); });
  if (least) return reduce_by(e, [](uint32_t a, uint32_t b) { return std::min(a, b); });
  reduce_by(e, [](uint32_t a, uint32_t b) { return std::max(a, b); });
}

// slots[2] has the barrier, and slots[3] its count of threads. `immediate` says that it is a reduction.
template <bool kGoesOn>
const Step* come_to_barrier(const Step& step, Warp& warp, Lanes lanes) {
  const unsigned lane = std::countr_zero(lanes);
  if (step.immediate != 0) offer<bool>(step, warp, lanes);
  return warp.wait_at_barrier(step, lanes, warp.values<uint32_t>(step.slots[2])[lane] % 16,
                              warp.values<uint32_t>(step.slots[3])[lane], kGoesOn);
}

const Step* count_votes(const Step& step, Warp& warp, Lanes lanes) {
  write_lanes<uint32_t>(warp, step.slots[0], lanes, [&](unsigned) { return warp.barrier_votes; });
  write_lanes<uint32_t>(warp, step.slots[4], lanes, [&](unsigned) { return warp.barrier_voters; });
  return &step + 1;
}

void reduce_at_barrier(Emitter& e) {
  const std::string_view operation = e.take_any({"popc", "and", "or"});
  e.take_type();
  const Slot votes = e.temporary(SlotWidth::narrow);
  const Slot voters = e.temporary(SlotWidth::narrow);
  const Slot threads = e.operand_count() == 4 ? e.in(2, Scalar::u32) : e.constant(0);
  Step& step = e.emit(come_to_barrier<false>,
                      {votes, e.in(e.operand_count() - 1, Scalar::pred), e.in(1, Scalar::u32), threads, voters});
  step.immediate = 1;
  step.finish = count_votes;
  if (operation == "popc") return e.result(votes);
  e.result(operation == "and" ? e.compute([](uint32_t some, uint32_t all) { return some == all; }, votes, voters)
                              : e.compute([](uint32_t some) { return some != 0; }, votes));
}

void emit_lane_barrier(Emitter& e, Slot mask) {
  const Handler meet = [](const Step& step, Warp& warp, Lanes lanes) {
    return warp.meet(step, lanes, warp.values<Lanes>(step.slots[0]));
  };
  e.emit(meet, {mask}).finish = go_on;
}

void barrier(Emitter& e) {
  e.take("cta");
  e.take("aligned");
  const std::string_view kind = e.take_any({"sync", "arrive", "red"});
  Emitter::require(!kind.empty());
  if (kind == "red") return reduce_at_barrier(e);
  if (e.take("warp")) return emit_lane_barrier(e, e.in(0, Scalar::b32));
  const Slot threads = e.operand_count() == 2 ? e.in(1, Scalar::u32) : e.constant(0);
  e.emit(kind == "arrive" ? come_to_barrier<true> : come_to_barrier<false>,
         {kTrue, kTrue, e.in(0, Scalar::u32), threads})
      .finish = go_on;
}

}  // namespace

void emit_warp_barrier(Emitter& e) { emit_lane_barrier(e, e.constant(kAllLanes)); }

void add_warp_instructions(InstructionSet& set) {
  set["shfl"] = shuffle;
  set["vote"] = vote;
  set["match"] = match;
  set["redux"] = reduce;
  set["bar"] = set["barrier"] = barrier;
  set["activemask"] = [](Emitter& e) {
    e.take_type();
    e.result(active_lanes(e));
  };
}

}  // namespace recrash::vgpu
