// The worker's side of the event pipe. Nothing is buffered, so what was said survives the worker's death.
#pragma once

#include "harness/worker/protocol.hpp"

namespace recrash {

void restart_clock();
double clock_seconds();

void report(const Event& event);

// Ends the process at once: after a fault, no destructor is safe to run.
[[noreturn]] void finish(const Verdict& verdict);

}  // namespace recrash
