// Starts workers on the host, or on the one GPU that a replay uses.
#pragma once

#include "harness/runner/execution.hpp"

namespace recrash {

constexpr double kDefaultTimeout = 900;

struct GpuSearch {
  std::vector<DeviceOpened> gpus;  // in CUDA's order
  std::string why_none;
};

// Asks a worker, since the parent never initialises CUDA.
GpuSearch find_gpus(const GivenGpus& given);

class Workers {
 public:
  using Tick = std::function<void(double)>;

  static Workers on_host(double timeout);
  static Workers on_gpu(double timeout, const GivenGpus& given, std::size_t index);

  // Sanitized jobs then run under this program, and leave its reports in `folder`.
  void use_sanitizer(const Path& program, const Path& folder);

  void set_timeout(double seconds) { timeout_ = seconds; }

  // `name` is for the sanitizer's files.
  Execution execute(const Job& job, const std::string& name, const Tick& tick);

 private:
  Workers(std::string device, double timeout, VariableChanges variables);

  std::string device_;
  double timeout_;
  VariableChanges variables_;
  Path sanitizer_, reports_;
  int reports_made_ = 0;
};

}  // namespace recrash
