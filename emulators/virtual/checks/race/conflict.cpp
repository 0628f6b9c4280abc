#include "emulators/virtual/checks/race/conflict.hpp"

#include <fmt/format.h>

namespace recrash::vgpu {
namespace {

bool lacks_scope(const Conflict& conflict) {
  return conflict.distance == Conflict::Distance::grid &&
         (conflict.earlier->is_block_scoped || conflict.later->is_block_scoped);
}

// PTX lets any two volatile accesses meet. But `volatile` is no atomic, so that is allowed here only of a flag.
bool are_compatible(const Conflict& conflict) {
  const SiteRole& earlier = *conflict.earlier;
  const SiteRole& later = *conflict.later;
  const SiteRole& reader = earlier.writes ? later : earlier;
  if (!reader.writes && (earlier.is_compare_and_swap || later.is_compare_and_swap)) return true;  // its first guess
  if (!earlier.is_strong() || !later.is_strong() || lacks_scope(conflict)) return false;
  if (earlier.is_atomic() || later.is_atomic() || reader.writes) return true;
  return conflict.distance == Conflict::Distance::warp && conflict.is_in_shared ? reader.spins : reader.reads_a_flag;
}

std::string what_would_order(const Conflict& conflict) {
  using enum Conflict::Distance;
  const bool are_stores = conflict.earlier->writes && conflict.later->writes && !conflict.earlier->is_atomic() &&
                          !conflict.later->is_atomic();
  if (conflict.is_in_flight)
    return "the cp.async is still under way; wait for its group, and then at a barrier if other threads use it";
  if (conflict.earlier->is_strong() && conflict.later->is_strong() && lacks_scope(conflict))
    return "an atomic of block scope does not cover other blocks; give both the device's scope";
  if (conflict.was_observed)
    return "a flag or a lock was read between them, but no fence follows that; add __threadfence(), or read it with "
           "acquire order";
  if (conflict.earlier == conflict.later && are_stores)
    return "several threads run this store on one element; use an atomic, or give each its own";
  const char* const or_atomics = "; if both update one value, use atomics";
  if (conflict.distance == warp) return fmt::format("a __syncwarp() between them would order them{}", or_atomics);
  if (conflict.distance == block) return fmt::format("a __syncthreads() between them would order them{}", or_atomics);
  return fmt::format(
      "no barrier of a block orders other blocks; use two kernels, a grid's barrier, or a flag or lock with "
      "__threadfence() on both sides{}",
      or_atomics);
}

std::string access_name(const SiteRole& role) {
  return role.is_asynchronous ? "a cp.async" : !role.writes ? "a read" : role.is_atomic() ? "an atomic" : "a write";
}

}  // namespace

Conflict::Harm Conflict::harm(bool has_lock_step) const {
  if (is_in_flight) return later->is_asynchronous && distance == Distance::warp ? Harm::none : Harm::race;
  if (are_compatible(*this) || (was_observed && later->is_strong())) return Harm::none;
  if (is_silent) return Harm::equal_values;
  // Without `volatile`, the compiler may have moved a load ahead of a store that it was meant to follow.
  const bool is_as_written = !later->writes || (earlier->is_strong() && later->is_strong());
  return has_lock_step && distance == Distance::warp && is_as_written ? Harm::lock_step : Harm::race;
}

Diagnosis diagnose_conflict(const KernelRun& run, const Conflict& conflict, Conflict::Harm harm,
                            const ConflictPlaces& places) {
  constexpr std::array kThreads{"in one warp", "in different warps", "in different blocks"};
  Diagnosis found = describe_access(run, places.access, places.later);
  Fault& fault = *found.verdict.fault;
  fault.other = as_other_place(fault_at(run, places.earlier));
  fault.other->access = conflict.earlier->writes ? "write" : "read";
  const char* const threads = kThreads.at(static_cast<std::size_t>(conflict.distance));
  found.is_note = harm != Conflict::Harm::race;
  found.verdict.outcome = Outcome::race;
  if (harm == Conflict::Harm::equal_values) {
    found.verdict.message =
        fmt::format("in {}, threads {} write equal values to {}", *fault.kernel, threads, *fault.buffer);
  } else if (harm == Conflict::Harm::lock_step) {
    found.verdict.message =
        fmt::format("in {}, threads in one warp share {} with no __syncwarp(), which is safe only before Volta",
                    *fault.kernel, *fault.buffer);
  } else {
    found.verdict.message = fmt::format("in {}, {} of {} races with {} by {}", *fault.kernel,
                                        access_name(*conflict.later), *fault.buffer, access_name(*conflict.earlier),
                                        conflict.distance == Conflict::Distance::grid    ? "another block"
                                        : conflict.distance == Conflict::Distance::block ? "another warp"
                                                                                         : "the same warp");
    fault.cause = what_would_order(conflict);
  }
  return found;
}

}  // namespace recrash::vgpu
