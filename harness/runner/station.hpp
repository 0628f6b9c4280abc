// The device that a command runs its tasks on: the host, or one GPU.
#pragma once

#include <set>

#include "harness/runner/cells.hpp"
#include "harness/runner/workers.hpp"

namespace recrash {

struct StationOptions {
  std::string device = "auto";
  double timeout = kDefaultTimeout;
  bool require_gpu = false, sanitizer = false;

  // Throws BadInput.
  void check() const;
};

class Station {
 public:
  // `reports` is for compute-sanitizer's files.
  Station(const StationOptions& options, const Path& reports);

  // Runs the task once. `tick` is told the seconds that its workers have taken so far.
  std::vector<Cell> cells_of(const Task& task, const Workers::Tick& tick);

  void set_timeout(double seconds) { workers_.set_timeout(seconds); }

  // As --device would name it.
  [[nodiscard]] std::string device() const;
  [[nodiscard]] bool on_cuda() const { return on_cuda_; }
  [[nodiscard]] const std::optional<DeviceOpened>& gpu() const { return gpu_; }
  // In all its workers.
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] const std::map<std::string, std::string>& environment() const { return environment_; }
  // Of bad input that only a worker could find.
  [[nodiscard]] const std::set<std::string>& errors() const { return errors_; }

 private:
  void choose_gpu();
  void choose_sanitizer(const Path& reports);

  StationOptions options_;
  PtxasReports ptxas_;
  Workers workers_;
  bool on_cuda_ = false;
  std::size_t gpu_index_ = 0;
  std::optional<DeviceOpened> gpu_;
  std::string no_gpu_;  // why not
  double seconds_ = 0;
  std::map<std::string, std::string> environment_;
  std::set<std::string> errors_;
};

}  // namespace recrash
