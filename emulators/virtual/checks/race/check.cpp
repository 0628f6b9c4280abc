#include "emulators/virtual/checks/race/check.hpp"

#include <ranges>

#include "emulators/virtual/checks/bounds.hpp"
#include "emulators/virtual/checks/known_harmless.hpp"
#include "emulators/virtual/checks/race/block_races.hpp"

namespace recrash::vgpu {
namespace {

constexpr uint64_t kAnyBuffer = 0;

// The starts of the buffers in global memory that a site may use.
std::vector<uint64_t> buffers_for(const KernelRun& run, const AccessSite& site) {
  if (site.space != StateSpace::generic && site.space != StateSpace::global) return {};
  std::vector<uint64_t> buffers;
  bool is_lost = site.origins.empty();
  for (const AddressOrigin& origin : site.origins) {
    const uint64_t pointer = pointer_from(run, origin);
    const DeviceBuffer* buffer = run.memory.buffer_at(pointer);
    if (buffer == nullptr) buffer = run.memory.buffer_at(pointer - 1);
    if (buffer != nullptr) buffers.push_back(buffer->start);
    is_lost |= pointer != 0;
  }
  return buffers.empty() && is_lost ? std::vector{kAnyBuffer} : buffers;
}

// There can be no race in a buffer that a kernel only reads, or only uses atomically. That is most of them.
std::vector<uint8_t> contended_sites(const KernelRun& run, const SiteRoles& roles) {
  enum : uint8_t { kReads = 1, kAtomics = 2, kBoth = kReads | kAtomics };
  std::vector<std::vector<uint64_t>> buffers;
  std::map<uint64_t, uint8_t> uses{{kAnyBuffer, 0}};
  uint8_t all_uses = 0;
  for (const SiteRole& role : roles.sites) {
    const uint8_t use = role.is_atomic() && !role.is_block_scoped ? kAtomics : role.writes ? kBoth : kReads;
    for (const uint64_t buffer : buffers.emplace_back(buffers_for(run, run.program.sites[buffers.size()])))
      all_uses |= uses[buffer] |= use;
  }
  std::vector<uint8_t> contended;
  contended.reserve(buffers.size());
  for (const std::vector<uint64_t>& own : buffers) {
    contended.push_back(std::ranges::any_of(own, [&](uint64_t buffer) {
      return (buffer == kAnyBuffer ? all_uses : uses[buffer] | uses[kAnyBuffer]) == kBoth;
    }));
  }
  return contended;
}

}  // namespace

RaceCheck::RaceCheck(const KernelRun& run, const SiteRoles& roles, bool has_lock_step)
    : run_(run),
      roles_(roles),
      has_lock_step_(has_lock_step),
      layout_(run),
      is_contended_(contended_sites(run, roles)) {}

std::unique_ptr<BlockObserver> RaceCheck::observe_blocks() { return std::make_unique<BlockRaces>(*this); }

void RaceCheck::add(const Conflict& conflict, Conflict::Harm harm, const ConflictPlaces& places,
                    const AccessSite* earlier) {
  const auto [first, second] = std::minmax(earlier, places.access.site);
  const Pair pair{harm != Conflict::Harm::race, first, second};
  const Rank rank{-static_cast<int>(conflict.distance), places.later.block};
  const std::scoped_lock lock(mutex_);
  if (const auto known = found_.find(pair); known == found_.end() || rank < known->second.first)
    found_[pair] = {rank, diagnose_conflict(run_, conflict, harm, places)};
}

bool RaceCheck::has_raced(const AccessSite* site) const {
  return std::ranges::any_of(found_ | std::views::keys, [&](const Pair& pair) {
    const auto& [is_note, first, second] = pair;
    return !is_note && (first == site || second == site);
  });
}

// A store that races has no need of a note too.
std::vector<Diagnosis> RaceCheck::findings() const {
  std::vector<Diagnosis> all;
  for (const auto& [pair, finding] : found_) {
    const auto& [is_note, first, second] = pair;
    if (is_note && (has_raced(first) || has_raced(second))) continue;
    all.push_back(with_known_excuse(finding.second, run_.program,
                                    !first->write    ? first
                                    : !second->write ? second
                                                     : nullptr));
  }
  return all;
}

}  // namespace recrash::vgpu
