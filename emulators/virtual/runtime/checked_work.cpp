#include "emulators/virtual/runtime/checked_work.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "emulators/virtual/checks/bounds.hpp"
#include "emulators/virtual/checks/known_harmless.hpp"
#include "emulators/virtual/checks/race/check.hpp"
#include "emulators/virtual/checks/streams/kernel_footprint.hpp"
#include "emulators/virtual/checks/sync.hpp"
#include "emulators/virtual/checks/unwritten/check.hpp"
#include "emulators/virtual/checks/unwritten/library_calls.hpp"

namespace recrash::vgpu {
namespace {

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

CudaError error_for(const Trap& trap) {
  using enum Trap::Kind;
  return trap.kind == stray_access     ? kIllegalAddress
         : trap.kind == misaligned     ? kMisalignedAddress
         : trap.kind == assertion      ? kAssertFailed
         : trap.kind == stack_overflow ? kStackError
                                       : kLaunchFailure;
}

void report_trap(CudaDriver& driver, const KernelRun& run, const Trap& trap,
                 std::span<const UnwrittenCheck::Finding> reads) {
  if (trap.kind == Trap::Kind::unrunnable) {
    const std::optional<std::string> source = source_of(run.program, trap.place.stack);
    throw Unrunnable(
        fmt::format("the kernel {} cannot be run{}: {}{}", kernel_name(run.program.kernel().head->name),
                    source ? " at " + *source : "", trap.text,
                    run.program.module->target > 80 ? ". Code that is compiled for sm_80 may do without it" : ""));
  }
  Diagnosis found = diagnose(run, trap);
  for (const UnwrittenCheck::Finding& read : reads) {
    if (!trap.access || read.place.stack[0].instruction != trap.access->site->instruction) continue;
    const Fault& load = *read.diagnosis.verdict.fault;
    found.verdict.fault->cause = fmt::format("{}the address comes from an unwritten value in {}",
                                             load.source ? *load.source + ": " : "", *load.buffer);
  }
  driver.report(found);
  driver.fail(error_for(trap));
}

}  // namespace

// The first finding is the run's outcome, so a fault comes before the hazards beside it.
void run_checked(CudaDriver& driver, DeviceKernel& kernel, KernelRun& run, const void* stream) {
  const SiteRoles& roles = kernel.roles.try_emplace(run.gpu, run.program).first->second;
  BoundsCheck bounds(run);
  SyncCheck sync(run);
  UnwrittenCheck unwritten(run, driver.written);
  std::optional<RaceCheck> races;
  KernelFootprint footprint(run, roles, driver.has_several_streams);
  if (card().check_bounds) run.observers.push_back(&bounds);
  if (card().check_sync) run.observers.push_back(&sync);
  if (card().check_unwritten) run.observers.push_back(&unwritten);
  if (card().check_race)
    run.observers.insert(run.observers.end(), {&races.emplace(run, roles, card().capability < 70), &footprint});
  std::optional<Trap> trap = execute(run, races && roles.orders_blocks ? 1 : usable_cores());
  if (!trap) trap = bounds.late_fault();

  for (const Verdict& verdict : sync.findings(trap ? trap->place.block : INT64_MAX)) driver.report({verdict});
  std::vector<UnwrittenCheck::Finding> reads = unwritten.findings();
  std::erase_if(reads, [&](const UnwrittenCheck::Finding& read) { return races && races->has_raced(read.load); });
  if (trap) report_trap(driver, run, *trap, reads);
  if (races) {
    for (const Diagnosis& race : races->findings()) driver.report(race);
    for (const Diagnosis& race : driver.order.add(driver.stream_id(stream, run.gpu), footprint.take(), driver.memory))
      driver.report(race);
  }
  for (const UnwrittenCheck::Finding& read : reads)
    driver.report(with_known_excuse(read.diagnosis, run.program, read.load));
}

// Between two GPUs, PyTorch has each one's stream wait for the other's.
void check_call(CudaDriver& driver, const char* call, std::span<const LibraryOperand> operands) {
  if (operands.empty() || driver.has_failed()) return;
  if (card().check_race) {
    const StreamId stream = driver.stream_id(operands[0].stream, operands[0].gpu);
    std::set<StreamId> peers;
    for (const LibraryOperand& operand : operands) {
      if (operand.gpu != stream.gpu) peers.insert(driver.stream_id(operand.stream, operand.gpu));
    }
    for (const StreamId peer : peers) driver.order.wait(stream, driver.order.record(peer));
    Footprint footprint = footprint_of(driver.memory, call, operands, driver.has_several_streams);
    for (const Diagnosis& race : driver.order.add(stream, std::move(footprint), driver.memory)) driver.report(race);
    for (const StreamId peer : peers) driver.order.wait(peer, driver.order.record(stream));
  }
  if (!card().check_unwritten) return;
  if (const auto finding = follow_library_call(driver.written, driver.memory, call, operands)) driver.report(*finding);
}

}  // namespace recrash::vgpu
