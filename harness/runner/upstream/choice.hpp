// Which release of upstream's code an implementation runs.
#pragma once

#include "harness/runner/plan.hpp"

namespace recrash {

// Completes the task of `original` or `mended`. `op_original` is null if the case names upstream's entry itself.
// Returns false if the request leaves the task out. Throws BadInput.
bool choose_release(Task& task, const Request& request, const Case& owner, const Scenario& scenario,
                    const Op::Original* op_original);

}  // namespace recrash
