#include "emulators/virtual/checks/streams/footprint.hpp"

namespace recrash::vgpu {

void Footprint::settle() {
  for (ByteRanges& ranges : bytes) {
    std::ranges::sort(ranges, {}, &AddressRange::start);
    ByteRanges merged;
    for (const AddressRange& range : ranges) {
      if (merged.empty() || merged.back().end() < range.start) merged.push_back(range);
      merged.back().bytes = std::max(merged.back().end(), range.end()) - merged.back().start;
    }
    ranges = std::move(merged);
  }
}

Fault Footprint::user_of(uint64_t address, Touch touch) const {
  Fault fault{.kernel = program != nullptr ? kernel_name(name) : std::string(name),
              .access = touch == Touch::read ? "read" : "write"};
  const Part* nearest = nullptr;
  for (const Part& part : parts) {
    if (part.touch == touch && part.hull.holds(address) &&
        (nearest == nullptr || part.hull.start > nearest->hull.start))
      nearest = &part;
  }
  if (nearest == nullptr) return fault;
  fault.source = source_of(*program, {{nearest->site->routine, nearest->site->instruction}});
  if (nearest->hull.start != address) return fault;
  fault.block = grid.place_of(nearest->block);
  fault.thread = block.place_of(nearest->thread);
  return fault;
}

std::optional<uint64_t> first_shared_byte(const ByteRanges& a, const ByteRanges& b) {
  if (a.size() > b.size()) return first_shared_byte(b, a);
  for (const AddressRange& range : a) {
    const auto other = std::ranges::upper_bound(b, range.start, {}, &AddressRange::end);
    if (other != b.end() && other->start < range.end()) return std::max(range.start, other->start);
  }
  return std::nullopt;
}

// Two calls that each write some of a tensor, as index_put_ does, may well write different elements.
Footprint footprint_of(const DeviceMemory& memory, const char* call, std::span<const LibraryOperand> operands,
                       bool is_exact) {
  using enum LibraryOperand::Use;
  Footprint made{call};
  for (const LibraryOperand& operand : operands) {
    const OperandLayout layout(operand);
    if (operand.use == kPoisons || layout.hull().bytes == 0 || memory.mapping_at(layout.hull().start) == nullptr)
      continue;
    const Touch touch = operand.use == kWrites       ? Touch::write
                        : operand.use == kWritesSome ? Touch::atomic
                                                     : Touch::read;
    const auto add = [&](AddressRange range) { made.add(touch, range); };
    is_exact ? layout.for_each_run(add) : add(layout.hull());
  }
  made.settle();
  return made;
}

}  // namespace recrash::vgpu
