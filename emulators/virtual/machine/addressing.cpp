#include "emulators/virtual/machine/addressing.hpp"

#include <algorithm>

#include "emulators/virtual/machine/lanewise.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): a thread's addresses are integers
namespace recrash::vgpu {
namespace {

uint64_t window_of(StateSpace space) {
  return space == StateSpace::shared  ? kSharedWindow.start
         : space == StateSpace::local ? kLocalWindow.start
         : space == StateSpace::param ? kParameterWindow.start
                                      : 0;
}

uint64_t generic_address(const Step& access, const AccessSite& site, const Warp& warp, unsigned lane, uint64_t offset) {
  const uint64_t base =
      site.wide_address ? warp.values<uint64_t>(access.slots[0])[lane] : warp.values<uint32_t>(access.slots[0])[lane];
  const uint64_t address = base + access.immediate + offset;
  return window_of(site.space) == 0 ? address : window_of(site.space) + static_cast<uint32_t>(address);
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

// Most often every lane is in the window that the site used last.
template <class Address>
[[gnu::always_inline]] inline bool resolve_in_window(const Address& address_of, const SiteWindow& window,
                                                     uint64_t bytes, const Warp& warp, Lanes lanes,
                                                     LanePointers& pointers) {
  const uint64_t start = window.start;
  const uint64_t last = window.starts - 1;
  const uint64_t view = warp.view_of(window.backing);
  uint64_t outside = 0;  // in its sign bit
  uint64_t low_bits = 0;
  for (unsigned lane = 0; lane < kWarpLanes; ++lane) {
    const uint64_t address = address_of(lane);
    const uint64_t counts = -static_cast<uint64_t>((lanes & kLaneBits[lane]) != 0);
    outside |= ((address - start) | (last - (address - start))) & counts;
    low_bits |= address & counts;
    pointers[lane] = reinterpret_cast<std::byte*>(address + view);
  }
  return static_cast<int64_t>(outside) >= 0 && (low_bits & (bytes - 1)) == 0;
}

}  // namespace

void resolve(const Step& access, Warp& warp, Lanes lanes, LanePointers& pointers) {
  const AccessSite& site = warp.core().run.program.sites[access.detail];
  const SiteWindow& window = warp.core().windows[access.detail];
  const uint64_t offset = access.immediate;
  const uint64_t base = window_of(site.space);
  const uint64_t kept = base == 0 ? UINT64_MAX : UINT32_MAX;
  const uint64_t* const wide = warp.values<uint64_t>(access.slots[0]);
  const uint32_t* const narrow = warp.values<uint32_t>(access.slots[0]);
  const auto from_wide = [=](unsigned lane) { return base + ((wide[lane] + offset) & kept); };
  const auto from_narrow = [=](unsigned lane) { return base + (narrow[lane] + static_cast<uint32_t>(offset)); };
  if (site.wide_address ? resolve_in_window(from_wide, window, site.bytes, warp, lanes, pointers)
                        : resolve_in_window(from_narrow, window, site.bytes, warp, lanes, pointers)) {
    if (window.backing != Backing::local) return;
    const uint64_t stride = warp.core().run.program.stack_bytes;
    for (unsigned lane = 0; lane < kWarpLanes; ++lane) pointers[lane] += lane * stride;
    return;
  }
  for_each_lane(lanes, [&](unsigned lane) { pointers[lane] = resolve_lane(access, warp, lane, 0, site.bytes); });
}

std::byte* resolve_lane(const Step& access, Warp& warp, unsigned lane, uint64_t offset, uint64_t bytes) {
  const AccessSite& site = warp.core().run.program.sites[access.detail];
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
