#include "emulators/virtual/checks/diagnosis.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <algorithm>

#include "emulators/virtual/checks/bounds.hpp"
#include "emulators/virtual/checks/wraps.hpp"
#include "harness/events/kernel_names.hpp"

namespace recrash::vgpu {
namespace {

void add_cause(Fault& fault, const std::string& cause) {
  fault.cause = fault.cause ? cause + "; " + *fault.cause : cause;
}

bool is_host_memory(uint64_t address) {
  unsigned char resident = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return mincore(reinterpret_cast<void*>(address / 4096 * 4096), 1, &resident) == 0;
}

void place_in(Fault& fault, AddressRange buffer, AddressRange access) {
  fault.buffer_bytes = buffer.bytes;
  const bool straddles = buffer.holds(access.start) && !buffer.holds(access.start, access.bytes);
  fault.byte_offset = (straddles ? buffer.end() : access.start) - buffer.start;
  if (straddles)
    add_cause(fault, fmt::format("its {} bytes start at byte {}", access.bytes, access.start - buffer.start));
}

std::string array_name(const AddressOrigin& array) {
  if (array.kind == AddressOrigin::Kind::local) return "a per-thread array";
  if (array.range.start == kSharedWindow.start + kDynamicSharedStart) return "dynamic shared memory";
  const std::string name = demangle(std::string(array.name));
  return "the shared array " + name.substr(name.rfind(':') + 1);
}

std::string argument_name(const KernelRun& run, const AddressOrigin& origin) {
  if (origin.kind != AddressOrigin::Kind::parameter) return {};
  const std::vector<AddressRange> layout = parameter_layout(*run.program.kernel().head);
  const auto found =
      std::ranges::find_if(layout, [&](const AddressRange& each) { return each.holds(origin.range.start); });
  return fmt::format("{}the kernel's argument {}", found != layout.end() && found->bytes > 8 ? "a pointer in " : "",
                     found - layout.begin() + 1);
}

Diagnosis diagnose_access(const KernelRun& run, const Trap& trap, Fault fault) {
  MemoryAccess access = *trap.access;
  fault.access = access.site->write ? "write" : "read";
  fault.cause = wrap_behind(run, trap);
  if (trap.kind == Trap::Kind::misaligned)
    add_cause(fault, fmt::format("the address is misaligned for {} bytes", access.site->bytes));
  if (const std::vector<AddressOrigin> arrays = arrays_for(run, access, trap.place); !arrays.empty()) {
    // In its own space, an address just below 0 has wrapped to the top.
    if (access.site->space != StateSpace::generic && static_cast<int32_t>(access.address) < 0)
      access.address -= kWindowBytes;
    const AddressOrigin& array =
        *std::ranges::min_element(arrays, {}, [&](const auto& each) { return each.range.distance_to(access.address); });
    fault.buffer = array_name(array);
    place_in(fault, array.range, {access.address, access.bytes});
    return {illegal_access(fault)};
  }
  if (kLocalWindow.holds(access.address)) add_cause(fault, "the address is outside the thread's own stack");
  std::vector<std::pair<uint64_t, std::string>> pointers;
  pointers.reserve(access.site->origins.size());
  for (const AddressOrigin& origin : access.site->origins)
    pointers.emplace_back(pointer_from(run, origin), argument_name(run, origin));
  return diagnose_device_access(run.memory, run.gpu, fault, {access.address, access.bytes}, pointers);
}

std::string buffer_name(const DeviceBuffer& buffer) {
  return !buffer.name.empty() ? buffer.name : buffer.kind == DeviceBuffer::Kind::tensor ? "a tensor" : "device memory";
}

}  // namespace

Diagnosis describe_device_access(const DeviceMemory& memory, Fault fault, uint64_t address) {
  const DeviceBuffer* buffer = memory.buffer_at(address);
  if (buffer == nullptr) buffer = memory.mapping_at(address);
  if (buffer == nullptr) {  // a kernel has freed it
    fault.buffer = fault.buffer.value_or("device memory");
    return {{.fault = fault}};
  }
  if (!fault.buffer || !buffer->name.empty()) fault.buffer = buffer_name(*buffer);
  place_in(fault, *buffer, {address, 0});
  return {{.fault = fault}, buffer->start};
}

Diagnosis describe_access(const KernelRun& run, const MemoryAccess& access, const ThreadPlace& place) {
  Fault fault = fault_at(run, place);
  fault.access = access.site->write ? "write" : "read";
  const bool is_shared = kSharedWindow.holds(access.address);
  if (is_shared || kLocalWindow.holds(access.address)) {
    fault.buffer = is_shared ? "shared memory" : "a per-thread array";
    for (const AddressOrigin& array : arrays_for(run, access, place)) {
      if (!array.range.holds(access.address)) continue;
      fault.buffer = array_name(array);
      place_in(fault, array.range, {access.address, 0});
    }
    return {{.fault = fault}};
  }
  const DeviceBuffer* const buffer = run.memory.buffer_at(access.address);
  for (const AddressOrigin& origin : access.site->origins) {
    if (buffer != nullptr && buffer->holds(pointer_from(run, origin))) fault.buffer = argument_name(run, origin);
  }
  return describe_device_access(run.memory, fault, access.address);
}

Diagnosis diagnose_device_access(const DeviceMemory& memory, int gpu, Fault fault, AddressRange access,
                                 const std::vector<std::pair<uint64_t, std::string>>& pointers) {
  constexpr uint64_t kNearNull = uint64_t{1} << 32;
  std::optional<DeviceBuffer> buffer;
  for (const auto& [pointer, role] : pointers) {
    std::optional<DeviceBuffer> home = memory.nearest(pointer);
    if (!home || home->distance_to(pointer) > 1) continue;
    if (home->name.empty()) home->name = role;
    if (!buffer || home->distance_to(access.start) < buffer->distance_to(access.start)) buffer = home;
  }
  if (!buffer) buffer = memory.nearest(access.start);
  if (!buffer) {
    if (pointers.size() == 1 && !pointers[0].second.empty()) fault.buffer = pointers[0].second;
    if (access.start < kNearNull || -access.start < kNearNull) {
      add_cause(fault, "the pointer is null, as an empty tensor's is");
    } else if (!memory.is_device_address(access.start) && is_host_memory(access.start)) {
      add_cause(fault, "the address is in the host's memory, as a CPU tensor is");
    }
    return {illegal_access(fault)};
  }
  fault.buffer = buffer_name(*buffer);
  place_in(fault, *buffer, access);
  const DeviceBuffer* const hit = memory.buffer_at(access.start);
  if (hit != nullptr && hit->start != buffer->start)
    add_cause(fault, "it lands in another buffer, where a GPU would not fault");
  if (buffer->freed) add_cause(fault, "the buffer has been freed");
  if (!memory.can_reach(gpu, *buffer))
    add_cause(fault, fmt::format("the buffer is on GPU {}, and this runs on GPU {}", buffer->gpu, gpu));
  return {illegal_access(fault), buffer->start};
}

Diagnosis diagnose(const KernelRun& run, const Trap& trap) {
  Fault fault = fault_at(run, trap.place);
  if (trap.access) return diagnose_access(run, trap, fault);
  const bool overflows = trap.kind == Trap::Kind::stack_overflow;
  fault.cause = overflows ? "the thread's stack overflows"
                : trap.kind == Trap::Kind::deadlock
                    ? "this barrier waits for threads that can never come, so a GPU would hang"
                    : trap.text;
  return {{overflows ? Outcome::illegal_access : Outcome::crashed,
           fmt::format("in {}, {}", *fault.kernel, *fault.cause), fault}};
}

}  // namespace recrash::vgpu
