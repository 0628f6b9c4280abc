#pragma once

#include "harness/memory/model.hpp"
#include "harness/model/case.hpp"
#include "harness/model/cell.hpp"

namespace recrash {

// Sets the cell's expected outcome and its status. What is expected comes from the scenario's own
// literals and the configuration, never from the trace: otherwise an op that grew would excuse itself.
// A cell that is to show a hazard, and whose checks could have missed it, is skipped.
void grade(Cell& cell, const Expectation& stated, const MemoryConfiguration& configuration);

// Fails a graded cell that was skipped for want of a GPU, a driver or the sanitizer.
void require_gpu(Cell& cell);

}  // namespace recrash
