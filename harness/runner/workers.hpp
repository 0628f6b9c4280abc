// Starts workers on the host, on a virtual card, or on the one GPU that a replay uses.
#pragma once

#include <memory>

#include "emulators/virtual/protocol.hpp"
#include "harness/runner/execution.hpp"
#include "harness/runner/gpus/given.hpp"
#include "harness/runner/suppressions.hpp"
#include "harness/runner/warm_python.hpp"

namespace recrash {

constexpr double kDefaultTimeout = 900;

struct GpuSearch {
  std::vector<DeviceOpened> gpus;  // in CUDA's order
  std::string why_none;

  // Nothing if there is one.
  [[nodiscard]] std::optional<std::string> why_no_real_gpu() const;
};

// Asks a worker, since the parent never initialises CUDA.
GpuSearch find_gpus(const GivenGpus& given);

class Workers {
 public:
  using Tick = std::function<void(double)>;

  static Workers on_host(double timeout);
  static Workers on_gpu(double timeout, const GivenGpus& given, std::size_t index);
  // Each execution needs use_card first.
  static Workers on_virtual_gpu(double timeout);

  // Has ATen's ops compiled for the virtual GPU and the job's PyTorch, if they are not yet.
  void warm_up(const Job& job) const;

  // From now on each worker has such a card to itself. What the card finds becomes the worker's verdict.
  void use_card(const vgpu::VirtualCard& card) { card_ = card; }

  // Sanitized jobs then run under this program, and leave its reports in `folder`.
  void use_sanitizer(const Path& program, const Path& folder);

  // For what a card, or compute-sanitizer, finds.
  void use_suppressions(const Suppressions& suppressions) { suppressions_ = suppressions; }

  void set_timeout(double seconds) { timeout_ = seconds; }

  // Unless it is cold, every job of a user's function must name the same Python.
  void set_warmth(Warmth warmth) { warmth_ = warmth; }

  // `name` is for the sanitizer's files.
  Execution execute(const Job& job, const std::string& name, const Tick& tick);

  // For a host job that is one of `jobs` at a time, and gets that share of the RAM. Several threads may call it.
  [[nodiscard]] Execution execute_beside_others(const Job& job, int jobs, int64_t spare_bytes) const;

 private:
  Workers(std::string device, double timeout, VariableChanges variables);

  Execution execute_once(const Job& job, const std::string& name, const Tick& tick);
  // Null if the job is to have a Python of its own, or none.
  WarmPython* warm_python_for(const Job& job);

  std::string device_;
  double timeout_;
  VariableChanges variables_;
  std::optional<vgpu::VirtualCard> card_;
  Suppressions suppressions_;
  Path sanitizer_, reports_;
  int reports_made_ = 0;
  Warmth warmth_ = Warmth::cold;
  std::map<std::string, std::shared_ptr<WarmPython>> warm_pythons_;  // by mode and card
};

}  // namespace recrash
