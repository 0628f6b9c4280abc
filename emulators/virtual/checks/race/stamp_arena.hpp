// Room for one launch's stamps. Scattered accesses miss the TLB less when much of it is in huge pages.
#pragma once

#include <sys/mman.h>

#include <memory_resource>
#include <mutex>

#include "emulators/virtual/checks/race/stamp.hpp"

namespace recrash::vgpu {

class StampArena final : std::pmr::memory_resource {
 public:
  // They are 0.
  Stamp* take(std::size_t count) {
    std::unique_lock lock(mutex_);
    auto* const stamps = static_cast<Stamp*>(pieces_.allocate(count * sizeof(Stamp), 64));
    lock.unlock();
    std::fill_n(stamps, count, 0);
    return stamps;
  }

 private:
  static std::align_val_t alignment_for(std::size_t bytes) {
    return std::align_val_t{bytes >= DeviceMemory::kPage ? DeviceMemory::kPage : 64};
  }

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* const start = operator new(bytes, alignment_for(bytes));
    if (bytes >= DeviceMemory::kPage) madvise(start, bytes, MADV_HUGEPAGE);
    return start;
  }
  void do_deallocate(void* start, std::size_t bytes, std::size_t /*alignment*/) override {
    operator delete(start, alignment_for(bytes));
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::mutex mutex_;
  std::pmr::monotonic_buffer_resource pieces_{this};
};

}  // namespace recrash::vgpu
