#include "emulators/virtual/checks/bounds.hpp"

#include <algorithm>
#include <cstring>

#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

uint64_t pointer_from(const KernelRun& run, const AddressOrigin& origin) {
  uint64_t pointer = origin.kind == AddressOrigin::Kind::variable ? origin.range.start : 0;
  if (origin.kind == AddressOrigin::Kind::parameter &&
      AddressRange{0, run.parameters.size()}.holds(origin.range.start, 8))
    std::memcpy(&pointer, &run.parameters[origin.range.start], sizeof pointer);
  return pointer;
}

std::vector<AddressOrigin> arrays_for(const KernelRun& run, const MemoryAccess& access, const ThreadPlace& place) {
  constexpr uint64_t kWrappedReach = uint64_t{1} << 38;
  const AddressRange dynamic{kSharedWindow.start + kDynamicSharedStart, run.dynamic_shared_bytes};
  const bool is_shared = kSharedWindow.distance_to(access.address) < kWrappedReach;
  const bool is_local = kLocalWindow.distance_to(access.address) < kWrappedReach;
  std::vector<AddressOrigin> arrays;
  for (AddressOrigin origin : access.site->origins) {
    if (origin.kind == AddressOrigin::Kind::local) origin.range.start += access.frame;
    if (origin.range.start == dynamic.start) origin.range = dynamic;
    if (origin.kind == AddressOrigin::Kind::shared ? is_shared : origin.kind == AddressOrigin::Kind::local && is_local)
      arrays.push_back(origin);
  }
  if (!arrays.empty()) return arrays;
  uint64_t frame = kLocalWindow.start;
  for (auto call = place.stack.rbegin(); is_local && call != place.stack.rend();
       frame += call++->routine->stack_bytes) {
    for (const AddressRange& object : call->routine->stack_objects)
      arrays.push_back({AddressOrigin::Kind::local, {frame + object.start, object.bytes}});
  }
  if (!is_shared) return arrays;
  for (const auto& [variable, array] : run.program.shared_arrays) arrays.push_back(array);
  arrays.push_back({AddressOrigin::Kind::shared, dynamic});
  return arrays;
}

std::optional<AddressRange> BoundsCheck::permit(const MemoryAccess& access, const Waiters& who) {
  if (const std::vector<AddressOrigin> arrays = arrays_for(run_, access, who.first_thread()); !arrays.empty()) {
    const auto home = std::ranges::find_if(
        arrays, [&](const auto& array) { return array.range.holds(access.address, access.bytes); });
    return home == arrays.end() ? std::nullopt : std::optional(home->range);
  }
  if (kParameterWindow.holds(access.address)) return kParameterWindow;
  const DeviceBuffer* const buffer = run_.memory.buffer_at(access.address);
  if (buffer == nullptr || !buffer->holds(access.address, access.bytes)) return std::nullopt;
  if (buffer->kind == DeviceBuffer::Kind::pages) return *buffer;
  bool has_another_home = false;
  std::optional<uint64_t> from_its_end;
  const std::scoped_lock lock(mutex_);
  for (const AddressOrigin& origin : access.site->origins) {
    const uint64_t pointer = pointer_from(run_, origin);
    if (buffer->holds(pointer)) {
      uses_[origin.range.start].as_start = true;
      return *buffer;
    }
    if (pointer == buffer->end()) from_its_end = origin.range.start;
    has_another_home |= run_.memory.buffer_at(pointer) != nullptr || run_.memory.buffer_at(pointer - 1) != nullptr;
  }
  if (!from_its_end) return has_another_home ? std::nullopt : std::optional<AddressRange>(*buffer);
  std::optional<Trap>& first = uses_[*from_its_end].as_end;
  if (!first || who.warp->block_rank() < first->place.block)
    first = {Trap::Kind::stray_access, who.first_thread(), {}, access};
  return *buffer;
}

std::optional<Trap> BoundsCheck::late_fault() const {
  for (const auto& [parameter, use] : uses_) {
    if (use.as_start && use.as_end) return use.as_end;
  }
  return std::nullopt;
}

}  // namespace recrash::vgpu
