#include "emulators/virtual/checks/race/vector_clock.hpp"

namespace recrash::vgpu {
namespace {

uint64_t clock_key(int64_t block, unsigned warp) { return static_cast<uint64_t>(block) << 6 | warp; }
uint64_t bits_above(uint64_t key, uint64_t bit) { return key & ~(2 * bit - 1); }

}  // namespace

struct VectorClock::Node {
  uint64_t key;      // of a branch, the bits above `bit`
  uint64_t bit = 0;  // in which its two sides first differ. A leaf has none.
  Tree low = {}, high = {};
};

struct VectorClock::Leaf : Node {
  LaneTimes times;
};

VectorClock::VectorClock(int64_t block, unsigned warp, const LaneTimes& times)
    : root_(std::make_shared<Leaf>(Node{clock_key(block, warp)}, times)) {}

VectorClock::Tree VectorClock::joined_leaves(const Tree& a, const Tree& b) {
  const LaneTimes& first = static_cast<const Leaf&>(*a).times;
  const LaneTimes& second = static_cast<const Leaf&>(*b).times;
  LaneTimes later;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) later[lane] = std::max(first[lane], second[lane]);
  return later == second ? b : later == first ? a : std::make_shared<Leaf>(Node{a->key}, later);
}

// Where it can, this returns one of the two, and `b` if either will do. Later joins then stop at the shared nodes.
VectorClock::Tree VectorClock::joined(const Tree& a, const Tree& b) {
  if (a == b || a == nullptr) return b;
  const auto with_sides = [&](const Tree& like, const Tree& low, const Tree& high) -> Tree {
    for (const Tree* const each : {&b, &a}) {
      if ((*each)->low == low && (*each)->high == high) return *each;
    }
    return std::make_shared<Node>(like->key, like->bit, low, high);
  };
  if (a->bit == b->bit && a->key == b->key)
    return a->bit == 0 ? joined_leaves(a, b) : with_sides(a, joined(a->low, b->low), joined(a->high, b->high));
  if (a->bit > b->bit && bits_above(b->key, a->bit) == a->key)
    return (b->key & a->bit) == 0 ? with_sides(a, joined(a->low, b), a->high)
                                  : with_sides(a, a->low, joined(a->high, b));
  if (b->bit > a->bit && bits_above(a->key, b->bit) == b->key)
    return (a->key & b->bit) == 0 ? with_sides(b, joined(a, b->low), b->high)
                                  : with_sides(b, b->low, joined(a, b->high));
  const uint64_t bit = std::bit_floor(a->key ^ b->key);
  const bool is_in_order = (a->key & bit) == 0;
  return std::make_shared<Node>(bits_above(a->key, bit), bit, is_in_order ? a : b, is_in_order ? b : a);
}

BlockTime VectorClock::time_of(uint64_t key, unsigned lane) const {
  const Node* node = root_.get();
  while (node->bit != 0) node = ((key & node->bit) == 0 ? node->low : node->high).get();
  return node->key == key ? static_cast<const Leaf*>(node)->times[lane] : 0;
}

bool VectorClock::covers(int64_t block, unsigned thread, BlockTime time) const {
  return !empty() && (time <= time_of(clock_key(block, kEveryWarp), 0) ||
                      time <= time_of(clock_key(block, thread / kWarpLanes), thread % kWarpLanes));
}

}  // namespace recrash::vgpu
