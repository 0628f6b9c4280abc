// What triage tells its user of the job, and of what it could not see.
#pragma once

#include "harness/base/text.hpp"
#include "harness/commands/triage/suspects.hpp"

namespace recrash {

// How it ended, and who held the memory if that ran out.
TextRows describe_job(const Capture& capture, const FatalCall& fatal);

// "rank0/17 my_ops:pool, in step 41"
std::string describe_suspect(const SuspectCall& suspect);

// With where it was called from, and the fault that its replay had.
TextRows describe_guilt(const SuspectCall& suspect, const Verdict& verdict);

TextRows describe_unwatched(const Capture& capture, const FatalCall& fatal);

}  // namespace recrash
