// The accesses to 4 KiB of memory that a later one could race with.
#pragma once

#include <thread>

#include "emulators/virtual/checks/page_table.hpp"
#include "emulators/virtual/checks/race/stamp_arena.hpp"

namespace recrash::vgpu {

// Lanes that follow one another, each using the bytes after the last one's.
struct AccessRun {
  Stamp first;
  uint16_t offset;
  uint8_t bytes, count;
  bool writes;

  [[nodiscard]] unsigned end() const { return offset + bytes * count; }
};

// Most pages are used in runs that no other thread touches, so at first a page only lists those. After that it has
// cells, each as wide as the narrowest access, with a stamp in each plane.
class AccessPage {
 public:
  // Of many readers, two stand for all: the latest, and the one that is farthest from it in the grid. A store that
  // repeats the last one's value counts as a read.
  enum Plane : uint8_t { kWrite, kRead, kFarRead, kAtomic, kFarAtomic, kPlanes };

  AccessPage() { planes_.fill(no_stamps()); }
  AccessPage(const AccessPage&) = delete;
  AccessPage& operator=(const AccessPage&) = delete;

  void lock() {
    while (is_locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

  // Returns false if that takes cells, since the run may race with another or the list is too long.
  bool try_to_list(const AccessRun& run, const StampLayout& layout);
  // Makes cells for accesses whose offsets and sizes are multiples of this power of two.
  void fit(unsigned alignment, StampArena& arena) {
    if (alignment < width_) refine(alignment, arena);
  }

  [[nodiscard]] bool has_cells() const { return width_ != kNoCells; }
  [[nodiscard]] unsigned cell_at(unsigned offset) const { return offset >> std::countr_zero(width_); }
  [[nodiscard]] bool has(Plane plane) const { return planes_[plane] != no_stamps(); }
  [[nodiscard]] Stamp get(Plane plane, unsigned cell) const { return planes_[plane][cell]; }
  [[nodiscard]] Stamp* cells_of(Plane plane) { return planes_[plane]; }
  // It needs no lock, since a wrong address does no harm.
  void prefetch(unsigned offset) const {
    for (const Plane plane : {kWrite, kRead}) {
      if (has(plane)) __builtin_prefetch(planes_[plane] + cell_at(offset), /*rw=*/1);
    }
  }
  void set(Plane plane, unsigned cell, Stamp stamp) {
    if (!has(plane)) [[unlikely]]
      planes_[plane] = arena_->take(cell_at(kPageBytes));
    planes_[plane][cell] = stamp;
  }

 private:
  static constexpr uint8_t kNoCells = 64;

  static Stamp* no_stamps() {
    static constinit std::array<Stamp, kPageBytes> none{};
    return none.data();
  }
  void refine(unsigned alignment, StampArena& arena);

  std::atomic<bool> is_locked_ = false;
  uint8_t width_ = kNoCells;
  uint16_t listed_end_ = 0, listed_bytes_ = 0;
  std::array<Stamp*, kPlanes> planes_;
  std::vector<AccessRun> runs_;
  StampArena* arena_ = nullptr;
};

}  // namespace recrash::vgpu
