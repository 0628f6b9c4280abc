#include "harness/runner/cell_parts.hpp"
#include "harness/runner/grade.hpp"

namespace recrash {
namespace {

Cell modelled_cell(const Task& task, const Execution& execution, const Profile& profile, int64_t limit) {
  const MemoryConfiguration configuration{limit, profile.context, task.resident, profile.threads()};
  const ModelledMemory modelled = model_memory(execution.trace, configuration);
  Cell cell = new_cell(task, "host", profile.name, limit);
  cell.verdict = modelled.out_of_memory.value_or(execution.verdict);
  cell.memory = modelled.usage;
  cell.configuration = configuration;
  add_launches(cell, std::span(execution.trace).first(modelled.events_replayed));
  if (modelled.out_of_memory) {
    close_cell(cell, execution, cell.memory.curve.back().seconds, false);
  } else {
    cell.notes = execution.notes;
    close_cell(cell, execution, execution.op_ended, execution.op_returned);
  }
  grade(cell, task.expectation, configuration);
  return cell;
}

}  // namespace

std::vector<Cell> host_cells(const Task& task, const Execute& execute, const PtxasReports& ptxas) {
  const Job job = job_for(task, Job::Mode::guarded);
  Execution execution = execute(job);
  if (job.python.empty()) use_ptxas(execution.trace, ptxas);  // a user's kernel may share a name with one of ours
  const auto trace = std::make_shared<const Trace>(execution.trace);
  std::vector<Cell> cells;
  for (const Profile& profile : task.gpus) {
    for (const int64_t limit : task.memory.empty() ? std::vector{profile.memory} : task.memory) {
      cells.push_back(modelled_cell(task, execution, profile, limit));
      cells.back().trace = trace;
    }
  }
  return cells;
}

}  // namespace recrash
