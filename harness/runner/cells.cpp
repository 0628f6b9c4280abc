#include "harness/runner/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "harness/runner/grade.hpp"

namespace recrash {
namespace {

Cell new_cell(const Task& task, const std::string& device, const std::string& gpu, int64_t limit) {
  Cell cell;
  cell.case_name = task.case_name;
  cell.scenario = task.scenario;
  cell.impl = task.expectation.impl;
  cell.device = device;
  cell.gpu = gpu;
  cell.memory_limit = limit;
  cell.fixture = task.fixture.path;
  cell.fixture_origin = task.fixture.origin;
  cell.provenance = task.provenance;
  cell.memory.basis = device == "host" ? "modelled" : "measured";
  return cell;
}

Job job_for(const Task& task, Job::Mode mode, int64_t available = 0) {
  return {.mode = mode,
          .fixture = task.fixture.path,
          .impl = task.expectation.impl,
          .original = task.original,
          .available = available};
}

void add_launches(Cell& cell, std::span<const Trace::value_type> trace) {
  for (const auto& event : trace) {
    const auto* const launch = std::get_if<KernelLaunch>(&event);
    if (launch == nullptr) continue;
    if (std::ranges::count(cell.kernels, launch->kernel) == 0) cell.kernels.push_back(launch->kernel);
    if (launch->local_bytes < cell.memory.local_bytes_per_thread) continue;
    cell.memory.local_bytes_per_thread = launch->local_bytes;
    cell.memory.local_bytes_basis = launch->local_bytes_basis;
  }
}

// Carries the curve on to when the op ended, and takes the execution's times.
void close_cell(Cell& cell, const Execution& execution, std::optional<double> op_ended, bool op_returned) {
  std::vector<CurvePoint>& curve = cell.memory.curve;
  if (op_ended && !curve.empty() && *op_ended > curve.back().seconds) {
    curve.push_back({*op_ended, curve.back().allocated, curve.back().reserved});
  }
  cell.memory.close(op_returned);
  if (execution.op_started && op_ended) cell.seconds = std::max(*op_ended - *execution.op_started, 0.0);
  cell.worker_seconds = execution.worker_seconds;
  cell.worker_peak_rss = execution.worker_peak_rss;
}

void use_ptxas(Trace& trace, const PtxasReports& ptxas) {
  for (auto& event : trace) {
    auto* const launch = std::get_if<KernelLaunch>(&event);
    if (const auto bytes = launch != nullptr ? ptxas.local_bytes(launch->symbol) : std::nullopt) {
      launch->local_bytes = *bytes;
      launch->local_bytes_basis = "ptxas";
    }
  }
}

Cell modelled_cell(const Task& task, const Execution& execution, const Profile& profile, int64_t limit) {
  const MemoryConfiguration configuration{limit, profile.context, task.resident, profile.threads()};
  const ModelledMemory modelled = model_memory(execution.trace, configuration);
  Cell cell = new_cell(task, "host", profile.name, limit);
  cell.verdict = modelled.out_of_memory.value_or(execution.verdict);
  cell.memory = modelled.usage;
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

void take_measurements(Cell& cell, const Execution& guarded, const Execution& plain) {
  const Outcome first = guarded.verdict.outcome;
  const bool guarded_decides =
      plain.verdict.outcome != Outcome::out_of_memory && first != Outcome::ok && first != Outcome::out_of_memory;
  cell.verdict = (guarded_decides ? guarded : plain).verdict;
  cell.notes = plain.notes;
  if (guarded_decides && plain.verdict.outcome != first) {
    cell.notes.push_back("without guards the outcome was " + to_text(plain.verdict.outcome));
  }
  if (first == Outcome::out_of_memory && plain.verdict.outcome != first) {
    cell.notes.emplace_back(
        "the guarded execution ran out of memory, so a silent stray access would not have been seen");
  }
  for (const Measurement& point : plain.measurements) {
    cell.memory.curve.push_back({point.seconds, point.allocated, point.reserved});
    cell.memory.driver_reserved = point.driver_reserved;
  }
  add_launches(cell, plain.trace);
  close_cell(cell, plain, plain.op_ended, plain.op_returned);
}

}  // namespace

std::vector<Cell> host_cells(const Task& task, const Execute& execute, const PtxasReports& ptxas) {
  Execution execution = execute(job_for(task, Job::Mode::guarded));
  use_ptxas(execution.trace, ptxas);
  std::vector<Cell> cells;
  for (const Profile& profile : task.gpus) {
    for (const int64_t limit : task.memory.empty() ? std::vector{profile.memory} : task.memory) {
      cells.push_back(modelled_cell(task, execution, profile, limit));
    }
  }
  return cells;
}

std::vector<Cell> cuda_cells(const Task& task, const Execute& execute, const DeviceOpened& gpu) {
  std::optional<Execution> guarded;
  std::vector<Cell> cells;
  for (const int64_t limit : limits_on_gpu(task, gpu.memory)) {
    const MemoryConfiguration configuration{limit, kAssumedContext, task.resident, gpu.threads};
    Cell cell = new_cell(task, "cuda", gpu.gpu_name, limit);
    cell.memory.context = configuration.context;
    cell.memory.resident = configuration.resident;
    if (limit > gpu.memory) {
      cell.verdict = {Outcome::skipped, fmt::format("this GPU has only {}", format_size(gpu.memory))};
    } else {
      if (!guarded) guarded = execute(job_for(task, Job::Mode::guarded));
      take_measurements(cell, *guarded, execute(job_for(task, Job::Mode::plain, configuration.available())));
    }
    grade(cell, task.expectation, configuration);
    cells.push_back(cell);
  }
  return cells;
}

std::vector<Cell> cells_without_gpu(const Task& task, const std::string& reason) {
  std::vector<Cell> cells;
  for (const int64_t limit : limits_on_gpu(task, kLargestSize)) {
    Cell cell = new_cell(task, "cuda", "none", limit);
    cell.verdict = {Outcome::skipped, reason};
    grade(cell, task.expectation, {limit, kAssumedContext, task.resident, 0});
    cells.push_back(cell);
  }
  return cells;
}

}  // namespace recrash
