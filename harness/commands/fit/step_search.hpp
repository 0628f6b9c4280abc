// Finds the largest batch of a training step on one GPU: from small runs, an extrapolation, and runs that check it.
#pragma once

#include "harness/commands/fit/step_run.hpp"

namespace recrash {

struct StepFit {
  Profile gpu;
  int64_t largest = 0;                       // 0 if not even one sample works
  bool checked = false;                      // it was run, and the next was run and failed
  std::optional<int64_t> extrapolated = {};  // from the small runs, before any check
  std::vector<int64_t> extrapolated_from = {};
  bool is_curved = false;            // by a parabola, and not a line
  std::optional<Verdict> stop = {};  // of the next batch
  std::string why_unchecked = {};
  StepRun peak = {};               // at the largest batch, or extrapolated to it; if there is none, at the smallest
  std::vector<StepRun> runs = {};  // in order of their batches

  [[nodiscard]] int64_t largest_run() const;
};

struct StepLimits {
  int64_t batch, ram;  // the most that a run may have
};

// `elsewhere` are other GPUs' runs, which are used where they must go alike. It assumes that if a batch fails, all
// larger ones do.
StepFit fit_steps(const Profile& gpu, const StepLimits& limits, const std::vector<StepFit>& elsewhere,
                  const std::function<StepRun(int64_t)>& run);

}  // namespace recrash
