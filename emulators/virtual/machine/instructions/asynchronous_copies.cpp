// cp.async. A copy lands as late as it may: when its thread waits for it, and after the block's other warps have had a
// turn. So a missing wait shows, and code that counts on a copy's latency works, as both do on a card.
#include <algorithm>
#include <cstring>

#include "emulators/virtual/machine/addressing.hpp"
#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {
namespace {

const Step* commit_copies(const Step& step, Warp& warp, Lanes lanes) {
  for_each_lane(lanes, [&](unsigned lane) { ++warp.committed_copy_groups[lane]; });
  return &step + 1;
}

// All but the newest `immediate` groups.
const Step* land_copies(const Step& step, Warp& warp, Lanes lanes) {
  std::erase_if(warp.pending_copies, [&](const PendingCopy& copy) {
    const bool is_due =
        (lanes >> copy.lane & 1) != 0 && warp.committed_copy_groups[copy.lane] - copy.group > step.immediate;
    if (!is_due) return false;
    std::memcpy(copy.target, copy.data.data(), copy.bytes);
    for (const auto& observer : warp.observers()) observer->copy_landed(warp, copy);
    return true;
  });
  return &step + 1;
}

void wait_for_copies(Emitter& e, int64_t groups_left) {
  e.emit([](const Step& step, Warp& warp, Lanes) { return warp.stall(step); });
  e.emit(land_copies).immediate = groups_left;
}

// How many bytes are read. The rest of the target gets zeros.
Slot source_size(Emitter& e, uint32_t bytes, bool is_given) {
  if (!is_given) return e.constant(bytes);
  if (e.operand(3).kind != Operand::Kind::reg ||
      e.width_of_register(e.operand(3), Scalar::pred) != SlotWidth::predicate)
    return e.in(3, Scalar::u32);
  return e.compute([](bool ignores, uint32_t all) { return ignores ? 0 : all; }, e.in(3, Scalar::pred),
                   e.constant(bytes));
}

void start_copy(Emitter& e) {
  const bool has_policy = e.take("L2::cache_hint");
  e.take_starting("L2::");
  e.take_any({"ca", "cg"});
  const auto bytes = static_cast<uint32_t>(e.operand(2).value);
  Emitter::require(e.take("global") && e.take_space() == StateSpace::shared &&
                   e.operand(2).kind == Operand::Kind::integer && (bytes == 4 || bytes == 8 || bytes == 16));
  const Slot size = source_size(e, bytes, e.operand_count() == (has_policy ? 5 : 4));
  if (has_policy) e.operand(e.operand_count() - 1);
  const Step to = e.access(e.operand(0), StateSpace::shared, bytes, true);
  const Step from = e.access(e.operand(1), StateSpace::global, bytes, false);
  e.emit_closure([=](const Step& step, Warp& warp, Lanes lanes) {
    LanePointers targets;
    resolve(to, warp, lanes, targets);
    Lanes whole = 0;
    for_each_lane(lanes, [&](unsigned lane) {
      PendingCopy& copy =
          warp.pending_copies.emplace_back(targets[lane], to.detail, lane, warp.committed_copy_groups[lane], bytes);
      const uint32_t read = std::min(warp.values<uint32_t>(size.offset)[lane], bytes);
      if (read > 0) std::memcpy(copy.data.data(), resolve_lane(from, warp, lane, 0, read), read);
      if (read == bytes) whole |= kLaneBits[lane];
      if (read > 0 && read < bytes) show_access(from, warp, kLaneBits[lane], {}, read);
    });
    if (whole != 0) show_access(from, warp, whole);
    show_access(to, warp, lanes);
    return &step + 1;
  });
}

void copy_asynchronously(Emitter& e) {
  Emitter::require(e.take("async"));
  const std::string_view kind = e.take_any({"commit_group", "wait_group", "wait_all"});
  if (kind.empty()) return start_copy(e);
  if (kind != "wait_group") e.emit(commit_copies);
  if (kind != "commit_group") wait_for_copies(e, kind == "wait_all" ? 0 : e.operand(0).value);
}

}  // namespace

void add_asynchronous_copies(InstructionSet& set) { set["cp"] = copy_asynchronously; }

}  // namespace recrash::vgpu
