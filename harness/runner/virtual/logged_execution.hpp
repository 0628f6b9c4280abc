// An execution on a virtual card, whose log says more than the worker can.
#pragma once

#include "harness/runner/execution.hpp"
#include "harness/runner/suppressions.hpp"
#include "harness/runner/virtual/log.hpp"
#include "harness/runner/warm_python.hpp"

namespace recrash {

Execution execute_on_card(Command worker, vgpu::VirtualCard card, const Job& job, const ProcessLimits& limits,
                          const Suppressions& suppressions, const std::function<void(double)>& tick,
                          WarmPython* warm = nullptr);

// The first finding or refusal becomes the verdict: what the worker met after it, or failed to, is only its effect.
// A hazard is the exception: the first one becomes the verdict only if the op then returned with no other finding.
void take_log(Execution& execution, const std::vector<LogRecord>& records, bool built_in,
              const Suppressions& suppressions = {});

}  // namespace recrash
