#include <fmt/format.h>

#include <algorithm>

#include "harness/model/hazard.hpp"
#include "harness/runner/cell_parts.hpp"
#include "harness/runner/grade.hpp"
#include "harness/runner/sanitizer/command.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

// A profile that is larger than the card stands for the whole card.
std::vector<int64_t> limits_on_gpu(const Task& task, int64_t card) {
  if (!task.memory.empty()) return task.memory;
  std::vector<int64_t> limits;
  for (const Profile& profile : task.gpus) {
    const int64_t limit = std::min(profile.memory, card);
    if (std::ranges::count(limits, limit) == 0) limits.push_back(limit);
  }
  return limits;
}

// The executions that look for stray accesses. They run once, with the whole card.
struct CheckedExecutions {
  Execution guarded;
  std::optional<Execution> sanitized = {};
  std::vector<Execution> for_hazards = {};  // under racecheck and initcheck
};

CheckedExecutions run_checks(const Task& task, const Execute& execute, const std::vector<Job::Mode>& sanitized) {
  CheckedExecutions checks{execute(job_for(task, Job::Mode::guarded))};
  for (const Job::Mode mode : sanitized) {
    if (mode == Job::Mode::sanitized) {
      checks.sanitized = execute(job_for(task, mode));
    } else if (yields_to_hazard(checks.guarded.verdict.outcome) &&
               yields_to_hazard(checks.sanitized.value().verdict.outcome)) {
      Verdict& verdict = checks.for_hazards.emplace_back(execute(job_for(task, mode))).verdict;
      // The op has returned in time twice, so it is the tool that is slow.
      if (verdict.outcome == Outcome::timeout)
        verdict = unavailable(fmt::format("{} could not check this cell within --timeout", tool_of(mode)));
    }
  }
  return checks;
}

// Hazards are weighed afterwards.
bool shows_a_defect(const Verdict& verdict) {
  return verdict.outcome != Outcome::ok && verdict.outcome != Outcome::out_of_memory &&
         verdict.outcome != Outcome::skipped && !is_hazard(verdict.outcome);
}

int64_t launches_in(const Execution& execution) {
  return std::ranges::count_if(execution.trace,
                               [](const auto& event) { return std::holds_alternative<KernelLaunch>(event); });
}

bool names_a_kernel(const Verdict& verdict) { return verdict.fault && verdict.fault->kernel; }

// A launch is reported before it is tried. So where the driver found no room for a kernel, the last one never ran.
bool comes_before_memory_ran_out(const Execution& faulty, const Execution& plain) {
  const int64_t ran = launches_in(plain) - (names_a_kernel(plain.verdict) ? 1 : 0);
  const int64_t last = launches_in(faulty);
  // A fault that is not in that last launch may lie anywhere before the next.
  return last > 0 && names_a_kernel(faulty.verdict) ? last <= ran : last < ran;
}

// Only the sanitizer's precise findings say which way an access went, and they say more than a guard can. But it
// misses a stray access that lands in another tensor, and may then stop at a later kernel.
bool sanitizer_knows_better(const Execution& sanitized, const Execution& guarded) {
  if (sanitized.verdict.outcome != Outcome::illegal_access) return false;
  if (guarded.verdict.outcome != Outcome::illegal_access) return true;
  return sanitized.verdict.fault && sanitized.verdict.fault->access && launches_in(sanitized) <= launches_in(guarded);
}

Verdict deciding(const CheckedExecutions& checks, const Execution& plain) {
  std::vector<const Execution*> ranked{&checks.guarded};
  if (checks.sanitized) {
    const bool first = sanitizer_knows_better(*checks.sanitized, checks.guarded);
    ranked.insert(first ? ranked.begin() : ranked.end(), &*checks.sanitized);
  }
  ranked.push_back(&plain);
  for (const Execution& execution : checks.for_hazards) ranked.push_back(&execution);
  for (const Execution* const execution : ranked) {
    if (execution->verdict.outcome == Outcome::hardware_fault) return execution->verdict;
  }
  const bool exhausted = plain.verdict.outcome == Outcome::out_of_memory;
  for (const Execution* const execution : ranked) {
    if (shows_a_defect(execution->verdict) && (!exhausted || comes_before_memory_ran_out(*execution, plain)))
      return execution->verdict;
  }
  return checks.guarded.verdict.outcome == Outcome::skipped && !exhausted ? checks.guarded.verdict : plain.verdict;
}

void take_verdict(Cell& cell, const CheckedExecutions& checks, const Execution& plain) {
  cell.verdict = deciding(checks, plain);
  cell.notes = plain.notes;
  cell.suppressed = plain.suppressed;
  const Outcome outcome = cell.verdict.outcome;
  if (plain.verdict.outcome != outcome) {
    cell.notes.push_back("without guards the outcome was " + to_text(plain.verdict.outcome));
  }
  if (!checks.sanitized) return;
  cell.sanitizer_log = checks.sanitized->log;
  const Outcome sanitized = checks.sanitized->verdict.outcome;
  if (sanitized != outcome && sanitized != Outcome::skipped && outcome != Outcome::out_of_memory) {
    cell.notes.push_back("under compute-sanitizer the outcome was " + to_text(sanitized));
  }
}

void take_hazards(Cell& cell, const CheckedExecutions& checks) {
  // Only a virtual card finds one in the guarded execution, and it has most likely found it in the plain one too.
  if (is_hazard(checks.guarded.verdict.outcome) && yields_to_hazard(cell.verdict.outcome))
    weigh_hazard(checks.guarded.verdict, cell.verdict, cell.notes);
  for (const Execution& execution : checks.for_hazards) {
    add_suppressed(cell.suppressed, execution.suppressed);
    if (is_hazard(execution.verdict.outcome)) weigh_hazard(execution.verdict, cell.verdict, cell.notes);
    if (execution.verdict.outcome != Outcome::ok && cell.verdict == execution.verdict)
      cell.sanitizer_log = execution.log;
  }
}

// Why a pass would claim more than was checked. A failure stands regardless.
std::optional<Verdict> check_left_undone(const CheckedExecutions& checks) {
  if (checks.guarded.verdict.outcome == Outcome::skipped) return checks.guarded.verdict;
  if (checks.guarded.verdict.outcome == Outcome::out_of_memory) {
    return Verdict{Outcome::skipped, "this GPU has too little memory to run the cell with guard pages"};
  }
  std::vector sanitized{checks.sanitized ? checks.sanitized->verdict : Verdict{}};
  for (const Execution& execution : checks.for_hazards) sanitized.push_back(execution.verdict);
  for (const Verdict& verdict : sanitized) {
    if (verdict.outcome == Outcome::skipped) return verdict;
    if (verdict.outcome == Outcome::out_of_memory)
      return Verdict{Outcome::skipped, "this GPU has too little memory to run the cell under compute-sanitizer"};
  }
  return std::nullopt;
}

// Upstream's entry runs in Python, where a real card has no guard pages and names no launch.
void grade_upstream(Cell& cell, Expectation expectation, const MemoryConfiguration& configuration, bool sanitized) {
  if (!names_a_kernel(cell.verdict)) expectation.kernel.reset();
  const Outcome found = cell.verdict.outcome;
  if (!sanitized && expectation.outcome == Outcome::illegal_access &&
      (found == Outcome::ok || found == Outcome::mismatch)) {
    cell.verdict = {Outcome::skipped, fmt::format("the card did not fault, and the outcome was {}; a stray access that "
                                                  "lands in mapped memory needs --sanitizer or --device virtual",
                                                  to_text(found))};
  }
  grade(cell, expectation, configuration);
}

}  // namespace

std::vector<Cell> cuda_cells(const Task& task, const Execute& execute, const DeviceOpened& gpu,
                             const std::vector<Job::Mode>& sanitized) {
  const std::optional<std::string> profile = virtual_profile(gpu);
  std::optional<CheckedExecutions> checks;
  std::vector<Cell> cells;
  for (const int64_t limit : limits_on_gpu(task, gpu.memory)) {
    const MemoryConfiguration configuration{limit, kAssumedContext, task.resident, gpu.threads};
    Cell& cell =
        cells.emplace_back(new_cell(task, profile ? "virtual" : "cuda", profile.value_or(gpu.gpu_name), limit));
    cell.gpu_memory = gpu.memory;
    cell.checks = sanitized.empty() ? "guard_pages" : "sanitizer";
    if (profile) cell.unchecked = unchecked_on(inherited_card().value_or(vgpu::VirtualCard{}));
    cell.memory.context = configuration.context;
    cell.memory.resident = configuration.resident;
    if (limit > gpu.memory) {
      cell.verdict = {Outcome::skipped, fmt::format("this GPU has only {}", format_size(gpu.memory))};
      grade(cell, task.expectation, configuration);
      continue;
    }
    if (!checks) checks = run_checks(task, execute, sanitized);
    const Execution plain = execute(job_for(task, Job::Mode::plain, configuration.available()));
    take_verdict(cell, *checks, plain);
    take_hazards(cell, *checks);
    take_measurements(cell, plain, configuration);
    if (task.upstream && (!profile || !inherited_card().value_or(vgpu::VirtualCard{}).check_bounds)) {
      grade_upstream(cell, task.expectation, configuration, !sanitized.empty());
    } else {
      grade(cell, task.expectation, configuration);
    }
    const std::optional<Verdict> undone = check_left_undone(*checks);
    if (undone && cell.status == Status::pass && cell.verdict.outcome != Outcome::out_of_memory) {
      cell.verdict = *undone;
      cell.status = Status::skip;
    }
  }
  return cells;
}

std::vector<Cell> cells_without_gpu(const Task& task, const std::string& reason) {
  std::vector<Cell> cells;
  for (const int64_t limit : limits_on_gpu(task, kLargestSize)) {
    Cell cell = new_cell(task, "cuda", "none", limit);
    cell.verdict = unavailable(reason);
    grade(cell, task.expectation, {limit, kAssumedContext, task.resident, 0});
    cells.push_back(cell);
  }
  return cells;
}

}  // namespace recrash
