#include <algorithm>

#include "harness/runner/cell_parts.hpp"
#include "harness/runner/grade.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

struct CardExecution {
  vgpu::VirtualCard card;
  Execution execution;
};

// The pool gives memory back only when it runs short. So one that never shrank went the same way on any card that holds
// it, unless the op asked how much was free, which only a user's may.
bool would_go_alike(const CardExecution& earlier, const vgpu::VirtualCard& card, int64_t available) {
  const auto kind_of = [](const vgpu::VirtualCard& each) {
    return std::tuple(each.sms, each.threads_per_sm, each.shared_memory_per_block, each.capability);
  };
  const std::vector<Measurement>& points = earlier.execution.measurements;
  const Outcome outcome = earlier.execution.verdict.outcome;
  if (kind_of(earlier.card) != kind_of(card) || points.empty() || outcome == Outcome::out_of_memory ||
      outcome == Outcome::skipped || !std::ranges::is_sorted(points, {}, &Measurement::reserved))
    return false;
  return points.back().reserved + points.back().driver_reserved <= available;
}

}  // namespace

std::vector<Cell> virtual_cells(const Task& task, const ExecuteOnCard& execute, int64_t seed) {
  std::vector<CardExecution> done;
  std::vector<Cell> cells;
  for (const Profile& profile : task.gpus) {
    for (const int64_t limit : task.memory.empty() ? std::vector{profile.memory} : task.memory) {
      const MemoryConfiguration configuration{limit, profile.context, task.resident, profile.threads()};
      const int64_t available = configuration.available();
      // The worker holds all but what is available, so a limit may be less than a card can be.
      vgpu::VirtualCard card = virtual_card(profile, std::max(limit, profile.memory));
      card.schedule_seed = seed;
      auto same = std::ranges::find_if(done, [&](const CardExecution& earlier) {
        return task.python.empty() && would_go_alike(earlier, card, available);
      });
      // The card checks each tensor's own bounds inside PyTorch's pool, so guard pages would add nothing.
      if (same == done.end())
        same = done.insert(same, {card, execute(job_for(task, Job::Mode::plain, available), card)});
      Cell& cell = cells.emplace_back(new_cell(task, "virtual", profile.name, limit));
      cell.gpu_memory = profile.memory;
      cell.checks = "every_access";
      cell.verdict = same->execution.verdict;
      cell.notes = same->execution.notes;
      cell.suppressed = same->execution.suppressed;
      cell.seed = seed;
      cell.memory.context = configuration.context;
      cell.memory.resident = configuration.resident;
      take_measurements(cell, same->execution, configuration);
      grade(cell, task.expectation, configuration);
    }
  }
  return cells;
}

}  // namespace recrash
