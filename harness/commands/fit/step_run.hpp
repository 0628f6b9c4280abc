// Runs a user's training command for a few steps on the virtual GPU, at one batch.
#pragma once

#include "harness/commands/commands.hpp"

namespace recrash {

constexpr std::string_view kBatchMark = "{batch}";

struct StepRun {
  int64_t batch = 0;
  Verdict verdict = {};                             // skipped, if this machine could not run it
  int64_t allocated = 0, reserved = 0, driver = 0;  // at their peaks
  int64_t weights = 0, gradients = 0, optimiser = 0;
  int64_t steps = 0;  // that an optimiser was seen to take
  int64_t ram = 0;
  double seconds = 0;
  std::string last_output = {};
};

// The options' targets are the command.
StepRun run_steps(const FitOptions& options, const Profile& gpu, int64_t batch);

}  // namespace recrash
