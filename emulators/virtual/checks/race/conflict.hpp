// Two accesses to one place that nothing orders: whether that is a race, and what would have ordered them.
#pragma once

#include "emulators/virtual/checks/diagnosis.hpp"
#include "emulators/virtual/checks/site_roles.hpp"

namespace recrash::vgpu {

struct Conflict {
  enum class Distance : uint8_t { warp, block, grid };
  enum class Harm : uint8_t { none, equal_values, lock_step, race };

  const SiteRole* earlier;
  const SiteRole* later;
  Distance distance;
  bool is_in_shared;
  bool is_in_flight;  // The earlier is a cp.async that has not been waited for.
  bool was_observed;  // through a flag, with no fence after it
  bool is_silent;     // Both write, and the later changes nothing.

  // Before Volta, a warp's lanes run in lock step.
  [[nodiscard]] Harm harm(bool has_lock_step) const;
};

struct ConflictPlaces {
  MemoryAccess access;
  ThreadPlace later, earlier;
};

Diagnosis diagnose_conflict(const KernelRun& run, const Conflict& conflict, Conflict::Harm harm,
                            const ConflictPlaces& places);

}  // namespace recrash::vgpu
