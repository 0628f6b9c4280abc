// The steps in making a cell that the devices share.
#pragma once

#include <span>

#include "harness/runner/cells.hpp"

namespace recrash {

Cell new_cell(const Task& task, const std::string& device, const std::string& gpu, int64_t limit);

Job job_for(const Task& task, Job::Mode mode, int64_t available = 0);

void add_launches(Cell& cell, std::span<const Trace::value_type> trace);

// Carries the curve on to when the op ended, and takes the execution's times.
void close_cell(Cell& cell, const Execution& execution, std::optional<double> op_ended, bool op_returned);

// Closes a cell that has its verdict, with the memory that PyTorch's own allocator reported in a plain execution.
void take_measurements(Cell& cell, const Execution& plain, const MemoryConfiguration& configuration);

}  // namespace recrash
