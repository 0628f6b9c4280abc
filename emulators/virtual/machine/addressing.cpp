#include "emulators/virtual/machine/addressing.hpp"

#include <algorithm>

#include "emulators/virtual/machine/lanewise.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): a thread's addresses are integers
namespace recrash::vgpu {
namespace {

uint64_t generic_address(const Step& access, const AccessSite& site, const Warp& warp, unsigned lane, uint64_t offset) {
  const uint64_t base =
      site.wide_address ? warp.values<uint64_t>(access.slots[0])[lane] : warp.values<uint32_t>(access.slots[0])[lane];
  const uint64_t address = base + access.immediate + offset;
  return site.window == 0 ? address : site.window + static_cast<uint32_t>(address);
}

// What a card would let the access reach.
std::optional<std::pair<AddressRange, Backing>> mapped_around(const MemoryAccess& access, const Warp& warp) {
  const KernelRun& run = warp.core().run;
  const StateSpace space = access.site->space;
  if (space != StateSpace::global && space != StateSpace::constant) {
    if (kSharedWindow.holds(access.address)) return {{{kSharedWindow.start, run.program.shared_end}, Backing::shared}};
    if (kLocalWindow.holds(access.address)) return {{{kLocalWindow.start, run.program.stack_bytes}, Backing::local}};
    if (kParameterWindow.holds(access.address) && !access.site->write)
      return {{{kParameterWindow.start, run.parameters.size()}, Backing::parameter}};
  }
  const DeviceBuffer* const mapping = run.memory.mapping_at(access.address);
  if (mapping == nullptr || !run.memory.can_reach(run.gpu, *mapping)) return std::nullopt;
  return {{mapping->mapped(), mapping->kind == DeviceBuffer::Kind::host ? Backing::host : Backing::device}};
}

[[gnu::noinline]] SiteWindow window_for(const Step& step, const Warp& warp, unsigned lane, MemoryAccess access) {
  access.frame = kLocalWindow.start + warp.frame().stack_offset;
  const auto stop = [&](Trap::Kind kind) { return Trap{kind, warp.place(step, lane), {}, access}; };
  const auto mapped = mapped_around(access, warp);
  if (!mapped || !mapped->first.holds(access.address, access.bytes)) throw stop(Trap::Kind::stray_access);
  if (access.address % access.site->bytes != 0) throw stop(Trap::Kind::misaligned);
  uint64_t start = mapped->first.start;
  uint64_t end = mapped->first.end();
  for (KernelObserver* const observer : warp.core().run.observers) {
    const std::optional<AddressRange> allowed = observer->permit(access, {&warp, &step, Lanes{1} << lane});
    if (!allowed) throw stop(Trap::Kind::stray_access);
    start = std::max(start, allowed->start);
    end = std::min(end, allowed->end());
  }
  return {start, end - start - access.bytes + 1, mapped->second};
}

std::byte* pointer_to(uint64_t address, Backing backing, const Warp& warp, unsigned lane) {
  const uint64_t own_stack = backing == Backing::local ? uint64_t{lane} * warp.core().run.program.stack_bytes : 0;
  return reinterpret_cast<std::byte*>(address + warp.view_of(backing) + own_stack);
}

using Addresses = LaneVector<uint64_t>;

bool is_zero(Addresses::Type all) { return (all[0] | all[1] | all[2] | all[3]) == 0; }

// Most often every lane is in the window that the site used last.
template <bool kEveryLane, class AddressesFrom>
[[gnu::always_inline]] inline bool resolve_in_window(const AddressesFrom& addresses_from, const SiteWindow& window,
                                                     uint64_t bytes, uint64_t view, Lanes lanes,
                                                     LanePointers& pointers) {
  const uint64_t start = window.start;
  const uint64_t last = window.start + window.starts - 1;
  Addresses::Type outside{};  // in its sign bit
  Addresses::Type low_bits{};
#pragma GCC unroll 8
  for (unsigned first = 0; first < kWarpLanes; first += Addresses::kLanes) {
    const Addresses::Type addresses = addresses_from(first);
    const Addresses::Type counted = kEveryLane ? ~Addresses::Type{} : Addresses::mask(lanes, first);
    outside |= ((addresses - start) | (last - addresses)) & counted;
    low_bits |= addresses & counted;
    Addresses::at(reinterpret_cast<uint64_t*>(pointers.data()), first) = addresses + view;
  }
  return is_zero(outside >> 63 | (low_bits & (bytes - 1)));
}

template <bool kEveryLane>
bool resolve_in_window(const Step& access, const AccessSite& site, const Warp& warp, Lanes lanes,
                       LanePointers& pointers) {
  using Narrow = uint32_t __attribute__((vector_size(16)));
  const SiteWindow& window = warp.core().windows[access.detail];
  const uint64_t view = warp.view_of(window.backing);
  const uint64_t offset = access.immediate;
  const uint64_t base = site.window;
  const uint64_t* const wide = warp.values<uint64_t>(access.slots[0]);
  const auto generic = [=](unsigned first) { return Addresses::at(wide, first) + offset; };
  const auto from_wide = [=](unsigned first) { return (generic(first) & UINT32_MAX) + base; };
  const auto from_narrow = [=](unsigned first) {
    const Narrow low = reinterpret_cast<const Narrow*>(wide)[first / Addresses::kLanes] + static_cast<uint32_t>(offset);
    return Addresses::Type{low[0], low[1], low[2], low[3]} + base;
  };
  if (base == 0) return resolve_in_window<kEveryLane>(generic, window, site.bytes, view, lanes, pointers);
  return site.wide_address ? resolve_in_window<kEveryLane>(from_wide, window, site.bytes, view, lanes, pointers)
                           : resolve_in_window<kEveryLane>(from_narrow, window, site.bytes, view, lanes, pointers);
}

template <class Address>
bool are_side_by_side(const Address* addresses, Address bytes) {
  using V = LaneVector<Address>;
  if (addresses[kWarpLanes - 1] - addresses[0] != (kWarpLanes - 1) * bytes) return false;
  typename V::Type wanted;
  for (unsigned lane = 0; lane < V::kLanes; ++lane) wanted[lane] = addresses[0] + lane * bytes;
  typename V::Type different{};
#pragma GCC unroll 8
  for (unsigned first = 0; first < kWarpLanes; first += V::kLanes, wanted += V::kLanes * bytes)
    different |= V::at(addresses, first) ^ wanted;
  return is_zero(reinterpret_cast<Addresses::Type>(different));
}

struct alignas(32) LaneAddresses : std::array<uint64_t, kWarpLanes> {};

[[gnu::always_inline]] inline void find_addresses(const Step& access, const AccessSite& site, const Warp& warp,
                                                  LaneAddresses& addresses) {
  const uint64_t offset = access.immediate;
  const uint64_t window = site.window;
  const uint64_t kept = window == 0 ? UINT64_MAX : UINT32_MAX;
  const auto from = [&](const auto* __restrict bases) {
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) addresses[lane] = ((bases[lane] + offset) & kept) + window;
  };
  site.wide_address ? from(warp.values<uint64_t>(access.slots[0])) : from(warp.values<uint32_t>(access.slots[0]));
}

AddressRange span_of(const LaneAddresses& addresses, Lanes lanes, uint32_t bytes) {
  using Signed = LaneVector<int64_t>::Type;  // the CPU compares no other
  const Signed any = Signed{} + static_cast<int64_t>(addresses[std::countr_zero(lanes)]);
  Signed low = any;
  Signed high = any;
#pragma GCC unroll 8
  for (unsigned first = 0; first < kWarpLanes; first += Addresses::kLanes) {
    auto some = reinterpret_cast<Signed>(Addresses::at(addresses.data(), first));
    if (lanes != kAllLanes) some = Addresses::mask(lanes, first) != 0 ? some : any;
    low = some < low ? some : low;
    high = some > high ? some : high;
  }
  const uint64_t start = std::min({low[0], low[1], low[2], low[3]});
  return {start, std::max({high[0], high[1], high[2], high[3]}) - start + bytes};
}

Backing backing_at(uint64_t address, const DeviceMemory& memory) {
  return kSharedWindow.holds(address)        ? Backing::shared
         : memory.is_device_address(address) ? Backing::device
         : kLocalWindow.holds(address)       ? Backing::local
         : kParameterWindow.holds(address)   ? Backing::parameter
                                             : Backing::host;
}

// Through a generic pointer, a warp's lanes may use several kinds of memory at once.
void show_addresses(const Step& step, Warp& warp, Lanes lanes, const LaneAddresses& addresses, uint32_t bytes,
                    const void* stored) {
  const DeviceMemory& memory = warp.core().run.memory;
  const bool is_run = lanes == kAllLanes && are_side_by_side<uint64_t>(addresses.data(), bytes);
  const AddressRange span =
      is_run ? AddressRange{addresses[0], uint64_t{bytes} * kWarpLanes} : span_of(addresses, lanes, bytes);
  const Backing backing = backing_at(span.start, memory);
  if (span.bytes >= kWindowBytes) {
    Lanes others = 0;
    for_each_lane(
        lanes, [&](unsigned lane) { others |= backing_at(addresses[lane], memory) != backing ? kLaneBits[lane] : 0; });
    if (others != 0) {
      show_addresses(step, warp, lanes & ~others, addresses, bytes, stored);
      return show_addresses(step, warp, others, addresses, bytes, stored);
    }
  }
  const WarpAccess access{
      warp, step, lanes, bytes, backing, addresses.data(), span, is_run, static_cast<const std::byte*>(stored)};
  for (const auto& observer : warp.observers()) observer->access(access);
}

}  // namespace

void show_access(const Step& access, Warp& warp, Lanes lanes, const void* stored) {
  if (warp.observers().empty()) return;
  const AccessSite& site = warp.core().sites[access.detail];
  LaneAddresses addresses;
  find_addresses(access, site, warp, addresses);
  show_addresses(access, warp, lanes, addresses, site.bytes, stored);
}

void show_access(const Step& access, Warp& warp, Lanes lanes, const std::array<uint64_t, kWarpLanes>& offsets,
                 uint32_t bytes) {
  if (warp.observers().empty()) return;
  LaneAddresses addresses;
  find_addresses(access, warp.core().sites[access.detail], warp, addresses);
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) addresses[lane] += offsets[lane];
  show_addresses(access, warp, lanes, addresses, bytes, nullptr);
}

std::byte* resolve_run(const Step& access, const Warp& warp) {
  const AccessSite& site = warp.core().sites[access.detail];
  if (site.wide_address ? !are_side_by_side<uint64_t>(warp.values<uint64_t>(access.slots[0]), site.bytes)
                        : !are_side_by_side<uint32_t>(warp.values<uint32_t>(access.slots[0]), site.bytes))
    return nullptr;
  const SiteWindow& window = warp.core().windows[access.detail];
  const uint64_t first = generic_address(access, site, warp, 0, 0);
  const bool is_allowed = AddressRange{window.start, window.starts}.holds(first, (kWarpLanes - 1) * site.bytes + 1);
  if (!is_allowed || (first & (site.bytes - 1)) != 0 || window.backing == Backing::local) return nullptr;
  return reinterpret_cast<std::byte*>(first + warp.view_of(window.backing));
}

void resolve(const Step& access, Warp& warp, Lanes lanes, LanePointers& pointers) {
  const AccessSite& site = warp.core().sites[access.detail];
  if (lanes == kAllLanes ? resolve_in_window<true>(access, site, warp, lanes, pointers)
                         : resolve_in_window<false>(access, site, warp, lanes, pointers)) {
    if (warp.core().windows[access.detail].backing != Backing::local) return;
    const uint32_t stride = warp.core().run.program.stack_bytes;
    for (uint32_t lane = 0; lane < kWarpLanes; ++lane) pointers[lane] += static_cast<uint32_t>(lane * stride);
    return;
  }
  for_each_lane(lanes, [&](unsigned lane) { pointers[lane] = resolve_lane(access, warp, lane, 0, site.bytes); });
}

std::byte* resolve_lane(const Step& access, Warp& warp, unsigned lane, uint64_t offset, uint64_t bytes) {
  const AccessSite& site = warp.core().sites[access.detail];
  const uint64_t address = generic_address(access, site, warp, lane, offset);
  if (bytes != site.bytes)
    return pointer_to(address, window_for(access, warp, lane, {&site, address, bytes}).backing, warp, lane);
  SiteWindow& window = warp.core().windows[access.detail];
  if (address - window.start >= window.starts || (address & (bytes - 1)) != 0)
    window = window_for(access, warp, lane, {&site, address, bytes});
  return pointer_to(address, window.backing, warp, lane);
}

const std::byte* resolve_generic(const Step& step, Warp& warp, unsigned lane, uint64_t address, uint64_t bytes) {
  static const AccessSite* const anywhere = new AccessSite{StateSpace::generic, 1};
  return pointer_to(address, window_for(step, warp, lane, {anywhere, address, bytes}).backing, warp, lane);
}

bool is_read_only(const Warp& warp, const std::byte* pointer) {
  if (warp.core().watch == nullptr) return false;
  const DeviceMemory& memory = warp.core().run.memory;
  const auto address = reinterpret_cast<uint64_t>(pointer);
  return memory.is_device_address(address - memory.view_offset()) || memory.mapping_at(address) != nullptr;
}

}  // namespace recrash::vgpu
// NOLINTEND(performance-no-int-to-ptr)
