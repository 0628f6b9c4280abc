// Makes a task's cells from executions, as each device does it.
#pragma once

#include "emulators/virtual/protocol.hpp"
#include "harness/memory/ptxas.hpp"
#include "harness/model/cell.hpp"
#include "harness/runner/execution.hpp"
#include "harness/runner/plan.hpp"

namespace recrash {

// Runs a job in a fresh worker.
using Execute = std::function<Execution(const Job&)>;

// One execution, whose trace is modelled for every profile and limit.
std::vector<Cell> host_cells(const Task& task, const Execute& execute, const PtxasReports& ptxas);

// Runs a job in a fresh worker, on that card.
using ExecuteOnCard = std::function<Execution(const Job&, const vgpu::VirtualCard&)>;

// A plain execution for each profile and limit, unless an earlier one on a card of the same kind would have fitted.
// They all have the schedule of that seed.
std::vector<Cell> virtual_cells(const Task& task, const ExecuteOnCard& execute, int64_t seed = 0);

// One guarded execution, one in each sanitized mode, then a plain one for each limit.
// Profiles lend only their sizes.
std::vector<Cell> cuda_cells(const Task& task, const Execute& execute, const DeviceOpened& gpu,
                             const std::vector<Job::Mode>& sanitized);

// The cells that the cuda device would have had, had there been a GPU.
std::vector<Cell> cells_without_gpu(const Task& task, const std::string& reason);

}  // namespace recrash
