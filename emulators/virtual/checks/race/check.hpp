// Races between the threads of one launch. Each lane is a thread of its own, and two accesses race if nothing in PTX's
// memory model orders them, whichever happened to come first here.
#pragma once

#include <mutex>

#include "emulators/virtual/checks/race/access_page.hpp"
#include "emulators/virtual/checks/race/block_order.hpp"
#include "emulators/virtual/checks/race/conflict.hpp"

namespace recrash::vgpu {

class RaceCheck final : public KernelObserver {
 public:
  // If `roles.orders_blocks`, the kernel must run on one core.
  RaceCheck(const KernelRun& run, const SiteRoles& roles, bool has_lock_step);

  std::unique_ptr<BlockObserver> observe_blocks() override;

  // One for each pair of instructions, in the order of the program. Races come before notes.
  [[nodiscard]] std::vector<Diagnosis> findings() const;
  [[nodiscard]] bool has_raced(const AccessSite* site) const;

 private:
  friend class BlockRaces;
  using Pair = std::tuple<bool, const AccessSite*, const AccessSite*>;  // led by whether it is a note
  // The least is kept: that of the farthest threads, whose cure also orders nearer ones, and then of the lowest block.
  using Rank = std::pair<int, int64_t>;

  void add(const Conflict& conflict, Conflict::Harm harm, const ConflictPlaces& places, const AccessSite* earlier);

  const KernelRun& run_;
  const SiteRoles& roles_;
  bool has_lock_step_;
  StampLayout layout_;
  std::vector<uint8_t> is_contended_;  // by site
  StampArena arena_;
  PageTable<AccessPage> pages_;
  GridOrder grid_order_;
  std::mutex mutex_;
  std::map<Pair, std::pair<Rank, Diagnosis>> found_;
};

}  // namespace recrash::vgpu
