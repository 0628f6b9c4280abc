#include "emulators/virtual/checks/race/access_page.hpp"

namespace recrash::vgpu {

bool AccessPage::try_to_list(const AccessRun& run, const StampLayout& layout) {
  for (auto old = runs_.rbegin(); run.offset < listed_end_ && old != runs_.rend(); ++old) {
    if (old->offset >= run.end() || run.offset >= old->end()) continue;
    const bool is_alike = old->offset == run.offset && old->bytes == run.bytes && old->count == run.count;
    if (!is_alike || ((old->first ^ run.first) & layout.identity()) != 0) return false;
    // The same threads again. One stamp will do for both, unless a write and a later read are ordered differently.
    if (old->writes && !run.writes && layout.time(old->first) != layout.time(run.first)) return false;
    if (run.writes || !old->writes) old->first = run.first;
    old->writes |= run.writes;
    return true;
  }
  if (runs_.size() >= 16 && listed_bytes_ < runs_.size() * sizeof(AccessRun)) return false;
  runs_.push_back(run);
  listed_end_ = std::max<unsigned>(listed_end_, run.end());
  listed_bytes_ += run.end() - run.offset;
  return true;
}

void AccessPage::refine(unsigned alignment, StampArena& arena) {
  arena_ = &arena;
  for (const AccessRun& run : runs_) alignment = std::min<unsigned>(alignment, run.bytes);
  const unsigned parts = std::exchange(width_, alignment) / alignment;
  for (Stamp*& plane : planes_) {
    if (plane == no_stamps()) continue;
    Stamp* const finer = arena.take(cell_at(kPageBytes));
    for (unsigned cell = 0; cell < cell_at(kPageBytes); ++cell) finer[cell] = plane[cell / parts];
    plane = finer;
  }
  for (const AccessRun& run : std::exchange(runs_, {})) {
    const unsigned first = cell_at(run.offset);
    const int cells_a_lane = std::countr_zero(cell_at(run.bytes));
    for (unsigned cell = first; cell < cell_at(run.end()); ++cell)
      set(run.writes ? kWrite : kRead, cell, run.first + ((cell - first) >> cells_a_lane));
  }
}

}  // namespace recrash::vgpu
