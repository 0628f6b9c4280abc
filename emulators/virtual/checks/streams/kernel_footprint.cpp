#include "emulators/virtual/checks/streams/kernel_footprint.hpp"

#include "emulators/virtual/checks/streams/byte_set.hpp"
#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {
namespace {

void widen(Footprint::Part& part, const Footprint::Part& more) {
  const uint64_t end = std::max(part.hull.end(), more.hull.end());
  if (std::tie(more.hull.start, more.block) < std::tie(part.hull.start, part.block)) part = more;
  part.hull.bytes = end - part.hull.start;
}

}  // namespace

class KernelFootprint::Recorder final : public BlockObserver {
 public:
  explicit Recorder(KernelFootprint& whole) : whole_(whole), latest_(whole.run_.program.sites.size()) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  ~Recorder() override {
    const std::scoped_lock lock(whole_.mutex_);
    for (const auto& [key, part] : parts_) widen(whole_.parts_.try_emplace(key, part).first->second, part);
    for (const auto& [touch, bytes] : bytes_)
      bytes.for_each_run([&](AddressRange run) { whole_.footprint_.add(touch, run); });
  }

  void access(const WarpAccess& access) override {
    if (access.backing > Backing::host) return;
    const auto& [buffer, part] = latest_[access.step.detail];
    if (buffer.holds(access.span.start, access.span.bytes) && access.span.start >= part->hull.start) {
      part->hull.bytes = std::max(part->hull.bytes, access.span.end() - part->hull.start);
    } else {
      for_each_lane(access.lanes, [&](unsigned lane) { add_lane(access, lane); });
    }
    if (!whole_.is_exact_) return;
    ByteSet& bytes = bytes_[touch_of(access)];
    if (access.is_run) return bytes.add(access.span);
    for_each_lane(access.lanes, [&](unsigned lane) { bytes.add({access.addresses[lane], access.bytes}); });
  }

 private:
  [[nodiscard]] Touch touch_of(const WarpAccess& access) const {
    const SiteRole& role = whole_.roles_.sites[access.step.detail];
    return role.is_atomic() ? Touch::atomic : role.writes ? Touch::write : Touch::read;
  }

  void add_lane(const WarpAccess& access, unsigned lane) {
    const uint32_t site = access.step.detail;
    const uint64_t address = access.addresses[lane];
    const Footprint::Part own{{address, access.bytes},
                              touch_of(access),
                              &whole_.run_.program.sites[site],
                              access.warp.block_rank(),
                              access.warp.first_thread() + lane};
    auto& [buffer, part] = latest_[site];
    if (!buffer.holds(address)) {
      const DeviceBuffer* const found = whole_.run_.memory.buffer_at(address);
      if (found == nullptr) return;  // with bounds unchecked
      buffer = *found;
      part = &parts_.try_emplace({site, buffer.start}, own).first->second;
    }
    widen(*part, own);
  }

  KernelFootprint& whole_;
  std::vector<std::pair<AddressRange, Footprint::Part*>> latest_;  // by site: the buffer that it used last
  std::map<std::pair<uint32_t, uint64_t>, Footprint::Part> parts_;
  std::map<Touch, ByteSet> bytes_;
};

std::unique_ptr<BlockObserver> KernelFootprint::observe_blocks() { return std::make_unique<Recorder>(*this); }

Footprint KernelFootprint::take() {
  for (const auto& [key, part] : parts_) {
    footprint_.parts.push_back(part);
    if (!is_exact_) footprint_.add(part.touch, part.hull);
  }
  footprint_.settle();
  return std::move(footprint_);
}

}  // namespace recrash::vgpu
