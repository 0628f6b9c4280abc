// A user's Python that has imported PyTorch, and that forks for each of many executions.
#pragma once

#include "harness/base/scratch_folder.hpp"
#include "harness/runner/supervisor.hpp"

namespace recrash {

enum class Warmth : std::uint8_t {
  cold,      // each execution has a new Python
  torch,     // on the host, they are forks of one that has imported PyTorch
  packages,  // on any device; and it keeps the installed packages that they import, whose tensors then go unguarded
};

class WarmPython {
 public:
  explicit WarmPython(Warmth warmth) : warmth_(warmth) {}

  // Runs a recrash-python-worker whose call goes to a fork. The first worker's device, mode and variables hold for all.
  ProcessResult run(Command worker, ProcessLimits limits, const std::function<void(double)>& tick);

  // For the files that those variables name.
  [[nodiscard]] const ScratchFolder& scratch() const { return scratch_; }

 private:
  void start(Command worker);

  Warmth warmth_;
  ScratchFolder scratch_;
  Descriptor socket_;
  std::optional<Process> process_;
};

}  // namespace recrash
