#include "harness/runner/cell_parts.hpp"

#include <algorithm>
#include <cmath>

#include "harness/base/bad_input.hpp"
#include "harness/memory/model_check.hpp"
#include "harness/model/hazard.hpp"

namespace recrash {
namespace {

// PyTorch says "Tried to allocate 5.93 GiB. GPU 0 has ...".
std::optional<int64_t> refused_request(const Verdict& verdict) try {
  constexpr std::string_view kLead = "Tried to allocate ";
  const std::size_t lead = verdict.message.find(kLead);
  if (verdict.outcome != Outcome::out_of_memory || lead == std::string::npos) return std::nullopt;
  const std::size_t start = lead + kLead.size();
  return parse_size(verdict.message.substr(start, verdict.message.find("iB", start) + 2 - start));
} catch (const BadInput&) {
  return std::nullopt;
}

}  // namespace

Cell new_cell(const Task& task, const std::string& device, const std::string& gpu, int64_t limit) {
  Cell cell;
  cell.case_name = task.case_name;
  cell.scenario = task.scenario;
  cell.impl = task.expectation.impl;
  cell.device = device;
  cell.gpu = gpu;
  cell.memory_limit = limit;
  cell.subject = task.subject;
  cell.fixture = task.fixture.path;
  cell.fixture_origin = task.fixture.origin;
  cell.provenance = task.provenance;
  cell.memory.basis = memory_basis(device);
  if (device != "virtual") cell.unchecked = kHazards;  // compute-sanitizer sees only some
  return cell;
}

Job job_for(const Task& task, Job::Mode mode, int64_t available) {
  return {.mode = mode,
          .fixture = task.fixture.path,
          .impl = task.function.empty() ? task.expectation.impl : task.function,
          .original = task.original,
          .available = available,
          .python = task.python,
          .every_value = task.every_value};
}

void add_launches(Cell& cell, std::span<const Trace::value_type> trace) {
  for (const auto& event : trace) {
    const auto* const launch = std::get_if<KernelLaunch>(&event);
    if (launch == nullptr) continue;
    cell.memory.launches.push_back({launch->seconds, launch->kernel, launch->local_bytes});
    if (std::ranges::count(cell.kernels, launch->kernel) == 0) cell.kernels.push_back(launch->kernel);
    if (launch->local_bytes < cell.memory.local_bytes_per_thread) continue;
    cell.memory.local_bytes_per_thread = launch->local_bytes;
    cell.memory.local_bytes_basis = launch->local_bytes_basis;
  }
}

void close_cell(Cell& cell, const Execution& execution, std::optional<double> op_ended, bool op_returned) {
  std::vector<CurvePoint>& curve = cell.memory.curve;
  if (op_ended && !curve.empty() && *op_ended > curve.back().seconds) {
    curve.push_back({*op_ended, curve.back().allocated, curve.back().reserved});
  }
  cell.memory.close(op_returned);
  if (execution.op_started && op_ended) cell.seconds = std::max(*op_ended - *execution.op_started, 0.0);
  cell.jobs = execution.jobs;
  cell.worker_seconds = execution.worker_seconds;
  cell.worker_peak_rss = execution.worker_peak_rss;
}

void take_measurements(Cell& cell, const Execution& plain, const MemoryConfiguration& configuration) {
  cell.memory.request = refused_request(cell.verdict);
  for (const Measurement& point : plain.measurements) {
    cell.memory.curve.push_back({point.seconds, point.allocated, point.reserved});
    cell.memory.driver_reserved = point.driver_reserved;
  }
  if (plain.is_python) {  // it is only sampled, so there is no trace
    cell.kernels = plain.kernels;
    close_cell(cell, plain, plain.op_ended, plain.op_returned);
    return;
  }
  const auto& model = cell.memory.model = check_model(plain.trace, plain.scratch, configuration, cell.memory.curve);
  if (model && std::abs(model->error_scratch_aside) > ModelCheck::kGoal) {
    cell.notes.push_back(fmt::format("library scratch aside, the model's peak is out by {:+.1f}%; the goal is {:g}%",
                                     100 * model->error_scratch_aside, 100 * ModelCheck::kGoal));
  }
  cell.trace = std::make_shared<const Trace>(plain.trace);
  cell.configuration = configuration;
  add_launches(cell, plain.trace);
  close_cell(cell, plain, plain.op_ended, plain.op_returned);
}

}  // namespace recrash
