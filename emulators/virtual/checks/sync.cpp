#include "emulators/virtual/checks/sync.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulators/virtual/machine/warp.hpp"

namespace recrash::vgpu {

// Threads may meet at different barriers only through the `barrier` instruction, which CUDA's __syncthreads is not.
void SyncCheck::barrier(std::span<const Waiters> all) {
  const auto other = std::ranges::find_if(all, [&](const Waiters& group) { return group.step != all[0].step; });
  if (other == all.end() || !is_news(all[0])) return;
  if (all[0].step->instruction->verb() != "bar" || other->step->instruction->verb() != "bar") return;
  const ThreadPlace elsewhere = other->first_thread();
  add(all[0], fmt::format("{} never reaches this barrier: it waits at another{}", thread_name(run_, elsewhere),
                          where(elsewhere)));
}

void SyncCheck::wrong_mask(const Waiters& came, const std::optional<Waiters>& absent) {
  if (!is_news(came)) return;
  if (!absent) return add(came, "the mask of this warp operation leaves out the thread that runs it");
  const ThreadPlace elsewhere = absent->first_thread();
  add(came, fmt::format("the mask of this warp operation names {}, which waits elsewhere{}",
                        thread_name(run_, elsewhere), where(elsewhere)));
}

std::string SyncCheck::where(const ThreadPlace& place) const {
  const std::optional<std::string> source = source_of(run_.program, place.stack);
  return source ? " (" + *source + ")" : "";
}

bool SyncCheck::is_news(const Waiters& who) {
  const std::scoped_lock lock(mutex_);
  const auto known = found_.find(who.step);
  return known == found_.end() || who.warp->block_rank() < known->second.first;
}

void SyncCheck::add(const Waiters& who, const std::string& what) {
  Fault fault = fault_at(run_, who.first_thread());
  fault.cause = what;
  const std::pair finding{who.warp->block_rank(),
                          Verdict{Outcome::crashed, fmt::format("in {}, {}", *fault.kernel, what), fault}};
  const std::scoped_lock lock(mutex_);
  auto& kept = found_.try_emplace(who.step, finding).first->second;
  if (finding.first < kept.first) kept = finding;
}

std::vector<Verdict> SyncCheck::findings(int64_t last_block) const {
  std::vector<Verdict> all;
  for (const auto& [step, finding] : found_) {
    if (finding.first <= last_block) all.push_back(finding.second);
  }
  return all;
}

}  // namespace recrash::vgpu
