#include "emulators/virtual/checks/race/block_races.hpp"

#include <cstring>

#include "emulators/virtual/checks/race/spare_loads.hpp"
#include "emulators/virtual/machine/lanewise.hpp"

namespace recrash::vgpu {
namespace {

template <std::size_t kBytes>
Lanes land_stores(const WarpAccess& access, Lanes lanes, bool only_compares) {
  const uint64_t view = access.warp.view_of(access.backing);
  Lanes changed = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    void* const target = reinterpret_cast<void*>(access.addresses[lane] + view);  // NOLINT(performance-no-int-to-ptr)
    changed |= Lanes{std::memcmp(target, access.stored + lane * kBytes, kBytes) != 0} << lane;
    if (!only_compares) std::memcpy(target, access.stored + lane * kBytes, kBytes);
  });
  return changed;
}

// Those of the lanes that write a new value. A plain store is made here already, so that of several threads that store
// one value, on any cores, only the first finds it new.
Lanes changing_lanes(const WarpAccess& access, const SiteRole& role, Lanes lanes) {
  constexpr std::array kBySize{land_stores<1>, land_stores<2>,  land_stores<4>,
                               land_stores<8>, land_stores<16>, land_stores<32>};
  if (!role.writes) return 0;
  if (access.stored == nullptr || role.is_atomic()) return lanes;
  return kBySize[std::countr_zero(access.bytes)](access, lanes, role.is_strong() && access.backing != Backing::shared);
}

unsigned alignment_of(uint32_t bytes) { return bytes & -bytes; }

unsigned run_from(const WarpAccess& access, Lanes lanes, unsigned first) {
  const uint64_t room = kPageBytes - access.addresses[first] % kPageBytes;
  if (access.is_run) return std::min<uint64_t>(kWarpLanes - first, room >> std::countr_zero(access.bytes));
  unsigned count = 1;
  while (first + count < kWarpLanes && (lanes >> (first + count) & 1) != 0 && uint64_t{count} * access.bytes < room &&
         access.addresses[first + count] == access.addresses[first + count - 1] + access.bytes)
    ++count;
  return count;
}

}  // namespace

BlockRaces::BlockRaces(RaceCheck& check)
    : check_(check),
      layout_(check.layout_),
      shared_layout_(check.run_),
      region_shift_(std::bit_width(shared_layout_.bytes() / 64)),
      order_(layout_, (check.run_.block.count() + kWarpLanes - 1) / kWarpLanes, check.grid_order_),
      shared_(shared_layout_.bytes() / kPageBytes + 1) {}

void BlockRaces::start(int64_t rank) {
  if (rank < order_.rank()) reported_.clear();
  order_.start(rank);
  deferred_.clear();
  deferred_regions_ = written_regions_ = copies_in_flight_ = 0;
}

// What other blocks did to shared memory was done to their own.
BlockRaces::StampFilter BlockRaces::filter_for(bool is_shared) const {
  const Stamp start = layout_.stamp(order_.rank() + (is_shared ? 1 : 0), 0);
  return {start, layout_.stamp(order_.rank(), order_.last_barrier() + 1) - start, layout_.identity()};
}

void BlockRaces::access(const WarpAccess& access) {
  if (access.backing > Backing::shared) return;
  const uint32_t site = access.step.detail;
  const SiteRole& role = check_.roles_.sites[site];
  const bool is_shared = access.backing == Backing::shared;
  if (is_shared || check_.is_contended_[site] != 0) {
    const BlockTime time = role.is_asynchronous ? layout_.end_of_time() : order_.now();
    const Stamp lane_0 = layout_.stamp(order_.rank(), time, site, access.warp.first_thread());
    const Visit visit{access, role, filter_for(is_shared),
                      lane_0 | (role.is_asynchronous ? StampLayout::kInFlight : 0)};
    // Of lanes that all read one place, the first and the last stand for the rest.
    const bool is_broadcast = !role.writes && access.span.bytes == access.bytes;
    const Lanes lanes = is_broadcast ? (access.lanes & -access.lanes) | std::bit_floor(access.lanes) : access.lanes;
    is_shared ? in_shared(visit, lanes) : in_global(visit, lanes);
  }
  if (role.is_strong() && check_.roles_.has_fences) order_.strong_access(access, role);
}

void BlockRaces::add_to(AccessPage& page, AccessPage::Plane plane, unsigned cell, Stamp own,
                        const StampFilter& filter) {
  const auto far_plane = static_cast<AccessPage::Plane>(plane + 1);
  if (const Stamp latest = page.get(plane, cell); filter.may_race(latest, own)) {
    const Stamp far = page.get(far_plane, cell);
    if (!filter.may_race(far, own) || ((latest ^ own) & filter.identity) > ((far ^ own) & filter.identity))
      page.set(far_plane, cell, latest);
  }
  page.set(plane, cell, own);
}

[[gnu::always_inline]] inline void BlockRaces::visit_lane(const Visit& visit, AccessPage& page, unsigned offset,
                                                          unsigned lane, bool changes) {
  using enum AccessPage::Plane;
  const Stamp own = visit.lane_0 + lane;
  const bool is_atomic = visit.role.is_atomic();
  const bool meets_atomics = page.has(kAtomic) && (!is_atomic || check_.roles_.has_block_scopes);
  for (unsigned cell = page.cell_at(offset), end = page.cell_at(offset + visit.access.bytes); cell < end; ++cell) {
    const auto meets = [&](AccessPage::Plane plane) {
      const Stamp earlier = page.get(plane, cell);
      return visit.filter.may_race(earlier, own) && meet(visit, page, cell, earlier, lane, changes);
    };
    // To store again what has just been stored changes nothing. Any other store may, with other data.
    const bool writes = changes || (visit.role.writes && visit.filter.is_settled(page.get(kWrite, cell)));
    const bool is_spoken_for = meets(kWrite);
    if (meets_atomics && !meets(kAtomic)) meets(kFarAtomic);
    if (!writes) {
      if (!is_spoken_for) add_to(page, kRead, cell, own, visit.filter);
      continue;
    }
    meets(kRead);
    meets(kFarRead);
    if (is_atomic) {
      add_to(page, kAtomic, cell, own, visit.filter);
      continue;
    }
    page.set(kWrite, cell, own);
    for (const AccessPage::Plane plane : {kRead, kFarRead, kAtomic, kFarAtomic}) {
      if (page.get(plane, cell) != 0) page.set(plane, cell, 0);
    }
  }
}

// Scattered lanes would otherwise wait for RAM one after another.
void BlockRaces::prefetch(const WarpAccess& access, Lanes lanes) {
  std::array<const AccessPage*, kWarpLanes> pages;
  for_each_lane(lanes, [&](unsigned lane) {
    __builtin_prefetch(pages[lane] = &check_.pages_.at(access.addresses[lane]), /*rw=*/1);
    __builtin_prefetch(check_.run_.memory.view(access.addresses[lane]));
  });
  for_each_lane(lanes, [&](unsigned lane) { pages[lane]->prefetch(access.addresses[lane] % kPageBytes); });
}

void BlockRaces::in_global(const Visit& visit, Lanes lanes) {
  const WarpAccess& access = visit.access;
  const bool needs_lock = access.warp.core().shares_memory;
  const bool can_be_listed = !visit.role.is_atomic() && std::has_single_bit(access.bytes);
  if (access.span.bytes > 4 * kPageBytes) prefetch(access, lanes);
  std::unique_lock<AccessPage> lock;
  AccessPage* page = nullptr;
  for (uint64_t number = 0; lanes != 0;) {
    const unsigned first = std::countr_zero(lanes);
    if (const uint64_t address = access.addresses[first];
        std::exchange(number, address >> kPageBits) != address >> kPageBits) {
      page = &check_.pages_.at(address);
      lock = {};  // never two at once
      if (needs_lock) lock = std::unique_lock(*page);
    }
    const auto offset = static_cast<uint16_t>(access.addresses[first] % kPageBytes);
    const auto count = static_cast<uint8_t>(run_from(access, lanes, first));
    const Lanes run = kAllLanes >> (kWarpLanes - count) << first;
    const Lanes changed = changing_lanes(access, visit.role, run) >> first;
    lanes &= ~run;
    if (can_be_listed && !page->has_cells() &&
        page->try_to_list({visit.lane_0 + first, offset, static_cast<uint8_t>(access.bytes), count, visit.role.writes},
                          layout_))
      continue;
    page->fit(alignment_of(access.bytes), check_.arena_);
    for (unsigned index = 0; index < count; ++index)
      visit_lane(visit, *page, offset + index * access.bytes, first + index, (changed >> index & 1) != 0);
  }
}

// Most often a cell of shared memory has had no other user since the last barrier. Returns the lanes from the first for
// which that is not so.
Lanes BlockRaces::stamp_lone_lanes(const Visit& visit, Lanes lanes) {
  using enum AccessPage::Plane;
  const WarpAccess& access = visit.access;
  const uint32_t start = shared_layout_.offset_of(access.span.start);
  AccessPage& page = shared_[start / kPageBytes];
  const AccessPage::Plane own_plane = visit.role.writes ? kWrite : kRead;
  if (start % kPageBytes + access.span.bytes > kPageBytes || page.cell_at(access.bytes) == 0 || !page.has(own_plane) ||
      page.has(kAtomic) || visit.role.is_atomic())
    return lanes;
  const StampFilter filter = visit.filter;
  const uint64_t page_start = access.span.start - start % kPageBytes;
  const Stamp lane_0 = visit.lane_0;
  const unsigned cells = page.cell_at(access.bytes);
  const int shift = std::countr_zero(access.bytes / cells);
  const uint64_t* const addresses = access.addresses;
  Stamp* const own = page.cells_of(own_plane);
  const Stamp* const other = page.cells_of(visit.role.writes ? kRead : kWrite);
  const Stamp* const far = page.cells_of(kFarRead);
  for (; lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = std::countr_zero(lanes);
    const Stamp stamp = lane_0 + lane;
    for (uint64_t cell = (addresses[lane] - page_start) >> shift, end = cell + cells; cell < end; ++cell) {
      if (filter.may_race(own[cell], stamp) || filter.may_race(other[cell], stamp) || filter.may_race(far[cell], stamp))
        return lanes;
      own[cell] = stamp;
    }
  }
  return 0;
}

void BlockRaces::in_shared(const Visit& visit, Lanes lanes) {
  constexpr std::size_t kMostDeferred = 1 << 15;
  const WarpAccess& access = visit.access;
  const unsigned low = shared_layout_.offset_of(access.span.start) >> region_shift_;
  const unsigned high = shared_layout_.offset_of(access.span.end() - 1) >> region_shift_;
  const uint64_t regions = low <= high ? (uint64_t{2} << high) - (uint64_t{1} << low) : UINT64_MAX;
  if (!visit.role.writes && (regions & written_regions_) == 0) {
    if (deferred_.size() == kMostDeferred) record_deferred_reads();
    deferred_.emplace_back(visit.lane_0, lanes, access);
    deferred_regions_ |= regions;
    return;
  }
  if (visit.role.writes && (regions & deferred_regions_) != 0) record_deferred_reads();
  if (visit.role.writes) written_regions_ |= regions;
  if (visit.role.is_asynchronous) copies_in_flight_ += std::popcount(lanes);
  const Lanes left = stamp_lone_lanes(visit, lanes);
  if (left == 0) return;
  const Lanes changed = changing_lanes(access, visit.role, lanes);
  for_each_lane(left, [&](unsigned lane) {
    const uint32_t offset = shared_layout_.offset_of(access.addresses[lane]);
    AccessPage& page = shared_[offset / kPageBytes];
    page.fit(access.bytes, check_.arena_);
    visit_lane(visit, page, offset % kPageBytes, lane, (changed >> lane & 1) != 0);
  });
}

void BlockRaces::record_deferred_reads() {
  const StampFilter filter = filter_for(/*is_shared=*/true);
  for (const DeferredRead& read : deferred_) {
    for_each_lane(read.lanes, [&](unsigned lane) {
      const uint32_t offset = shared_layout_.offset_of(read.offsets[lane]);
      AccessPage& page = shared_[offset / kPageBytes];
      page.fit(read.bytes, check_.arena_);
      const unsigned first = page.cell_at(offset % kPageBytes);
      for (unsigned cell = first; cell < first + page.cell_at(read.bytes); ++cell)
        add_to(page, AccessPage::kRead, cell, read.lane_0 + lane, filter);
    });
  }
  deferred_.clear();
  deferred_regions_ = 0;
}

void BlockRaces::copy_landed(const Warp& warp, const PendingCopy& copy) {
  const uint32_t offset =
      shared_layout_.offset_of(reinterpret_cast<uint64_t>(copy.target) - warp.view_of(Backing::shared));
  AccessPage& page = shared_[offset / kPageBytes];
  const Stamp landed = layout_.stamp(order_.rank(), order_.now(), copy.site, warp.first_thread() + copy.lane);
  const unsigned first = page.cell_at(offset % kPageBytes);
  for (unsigned cell = first; cell < first + page.cell_at(copy.bytes); ++cell)
    page.set(AccessPage::kWrite, cell, landed);
  --copies_in_flight_;
}

void BlockRaces::fence(const Warp& warp, const Step& step, Lanes lanes) {
  order_.fence(warp.index(), lanes, has_modifier(*step.instruction, "cta"));
}

void BlockRaces::lanes_met(Warp& warp, const Step& step, Lanes lanes) {
  const std::string_view opcode = step.instruction->opcode;
  if (opcode.starts_with("shfl") || opcode.starts_with("vote") || opcode.starts_with("match") ||
      opcode.starts_with("redux"))
    return order_.converge(warp.index(), lanes);
  while (lanes != 0) {
    const Lanes members = warp.members[std::countr_zero(lanes)];
    order_.sync_lanes(warp.index(), members, warp.alive());
    lanes &= ~members;
  }
}

void BlockRaces::barrier_opened(unsigned barrier, uint32_t warps, bool is_for_all) {
  if (!is_for_all) return order_.open(barrier, warps);
  order_.sync_block();
  deferred_.clear();
  deferred_regions_ = 0;
  if (copies_in_flight_ == 0) written_regions_ = 0;
}

// Some conflicts are harmless because of a third access to the cell.
bool BlockRaces::is_excused(const Visit& visit, const AccessPage& page, unsigned cell, const Conflict& conflict,
                            unsigned thread) const {
  using enum AccessPage::Plane;
  const auto is_ours = [&](Stamp stamp) {
    const bool is_of_warp =
        layout_.block(stamp) == order_.rank() && StampLayout::thread(stamp) / kWarpLanes == thread / kWarpLanes;
    return is_of_warp || order_.order_of(stamp, false, thread) == BlockOrder::Order::before;
  };
  const auto any_reader = [&](const auto& test) {
    return std::ranges::any_of(std::array{page.get(kRead, cell), page.get(kFarRead, cell)}, [&](Stamp stamp) {
      return stamp != 0 && (!conflict.is_in_shared || layout_.block(stamp) == order_.rank()) && test(stamp);
    });
  };
  if (conflict.earlier->is_atomic() && conflict.earlier->writes && !visit.role.is_atomic()) {
    // The thread that took a counter's last ticket, or that polled it, has seen every update.
    const Stamp latest = page.get(kAtomic, cell);
    return (role_of(latest).observes && order_.order_of(latest, false, thread) == BlockOrder::Order::before) ||
           any_reader([&](Stamp stamp) { return role_of(stamp).spins && is_ours(stamp); });
  }
  // A reader that has stored the same value itself needs no other thread's store.
  return !visit.role.writes && any_reader([&](Stamp stamp) {
    return role_of(stamp).writes && (conflict.distance == Conflict::Distance::grid || is_ours(stamp));
  });
}

// A thread that did make that store would race as a writer.
bool BlockRaces::is_spare(uint32_t load, uint32_t store) {
  const std::vector<AccessSite>& sites = check_.run_.program.sites;
  if (!sites[store].instruction->guard) return false;
  const auto [known, is_new] = spare_loads_.try_emplace({load, store});
  if (is_new) known->second = is_dead_unless_stored(sites[load], sites[store]);
  return known->second;
}

// Returns whether the conflict is excused, in which case the cell must keep its excuse.
bool BlockRaces::meet(const Visit& visit, const AccessPage& page, unsigned cell, Stamp earlier, unsigned lane,
                      bool changes) {
  using enum Conflict::Distance;
  const WarpAccess& access = visit.access;
  const unsigned thread = access.warp.first_thread() + lane;
  const SiteRole& role = role_of(earlier);
  const BlockOrder::Order order = order_.order_of(earlier, !role.writes, thread);
  if (order == BlockOrder::Order::before) return false;
  const int64_t other_block = layout_.block(earlier);
  const unsigned other_thread = StampLayout::thread(earlier);
  const Conflict conflict{&role,
                          &visit.role,
                          other_block != order_.rank()                       ? grid
                          : other_thread / kWarpLanes != access.warp.index() ? block
                                                                             : warp,
                          access.backing == Backing::shared,
                          (earlier & StampLayout::kInFlight) != 0,
                          order == BlockOrder::Order::observed,
                          role.writes && visit.role.writes && !changes};
  const Conflict::Harm harm = conflict.harm(check_.has_lock_step_);
  if (harm == Conflict::Harm::none) return false;
  if (is_excused(visit, page, cell, conflict, thread)) return true;
  const uint32_t site = layout_.site(earlier);
  if (conflict.distance != grid && role.writes != visit.role.writes &&
      (role.writes ? is_spare(access.step.detail, site) : is_spare(site, access.step.detail)))
    return false;
  const uint64_t kind = static_cast<uint64_t>(harm) << 2 | static_cast<uint64_t>(conflict.distance);
  if (!reported_.insert(uint64_t{site} << 34 | uint64_t{access.step.detail} << 5 | kind).second) return false;
  const std::vector<AccessSite>& sites = check_.run_.program.sites;
  check_.add(conflict, harm,
             {{&sites[access.step.detail], access.addresses[lane], access.bytes},
              access.warp.place(access.step, lane),
              {other_block, other_thread, {{sites[site].routine, sites[site].instruction}}}},
             &sites[site]);
  return false;
}

}  // namespace recrash::vgpu
