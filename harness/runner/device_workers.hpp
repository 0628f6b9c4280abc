// The device that a command runs its tasks on: the host, the virtual GPU, or one GPU.
#pragma once

#include <set>

#include "harness/runner/cells.hpp"
#include "harness/runner/gpus/card_lock.hpp"
#include "harness/runner/lookahead.hpp"
#include "harness/runner/upstream/builds.hpp"

namespace recrash {

constexpr const char* kNoCudaBuild =
    "this build has no cuda worker, which needs nvcc and a CUDA build of PyTorch; in a checkout, set "
    "RECRASH_FLAVOUR=cuda13";

struct DeviceOptions {
  std::string name = "auto";
  double timeout = kDefaultTimeout;
  bool require_gpu = false, sanitizer = false;
  std::vector<std::string> sanitizer_tools = {};  // beside memcheck
  Suppressions suppressions = {};
  std::optional<int64_t> seed = {};  // of the virtual GPU's schedule

  // Throws BadInput.
  void check() const;
};

// The parts of recrash that run these tasks on the device host, virtual or cuda.
std::set<std::string> parts_for(const std::vector<Task>& tasks, const std::string& device);

class DeviceWorkers {
 public:
  // `reports` is for compute-sanitizer's files.
  DeviceWorkers(const DeviceOptions& options, const Path& reports);

  // Builds the parts and upstream's entries that these tasks need, and gives the tasks as they are to run.
  std::vector<Task> prepare(const std::vector<Task>& tasks);

  // On the host, starts the tasks' executions `jobs` at a time. cells_of must then be asked for each in turn, `repeats`
  // times.
  void run_ahead(const std::vector<Task>& tasks, int repeats, int jobs);

  // After an interruption: whether a later task had finished by then.
  [[nodiscard]] bool has_finished_more() const { return lookahead_ && lookahead_->has_finished_more(); }

  // Runs the task once. `tick` is told the seconds that its workers have taken so far.
  std::vector<Cell> cells_of(const Task& planned, const Workers::Tick& tick);

  void set_timeout(double seconds) { workers_.set_timeout(seconds); }
  // In place of the options' seed.
  void set_schedule(int64_t seed) { options_.seed = seed; }
  void set_warmth(Warmth warmth) { workers_.set_warmth(warmth); }

  // As --device would name it.
  [[nodiscard]] std::string device() const;
  // Whether the tasks have one card that was already there, and so their profiles lend only their sizes. Under
  // `recrash run` that card is virtual.
  [[nodiscard]] bool on_cuda() const { return on_cuda_; }
  [[nodiscard]] const std::optional<DeviceOpened>& gpu() const { return gpu_; }
  // Waits until no other replay has the GPU. Null unless there is a real one.
  [[nodiscard]] std::unique_ptr<CardLock> lock_card() const;
  // The time that its workers have taken, added up.
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] const std::map<std::string, std::string>& environment() const { return environment_; }
  // Of bad input that only a worker could find.
  [[nodiscard]] const std::set<std::string>& errors() const { return errors_; }

 private:
  void choose_gpu();
  void choose_sanitizer(const Path& reports);
  void accept_virtual_gpu();
  std::vector<Cell> cells_on_device(const Task& task, const Execute& execute);

  DeviceOptions options_;
  PtxasReports ptxas_;
  Workers workers_;
  std::optional<Lookahead> lookahead_;
  UpstreamBuilds upstream_{false};
  bool on_cuda_ = false, on_virtual_ = false;
  std::set<std::string> warm_pythons_;  // on the virtual GPU; the empty name is for the cuda worker
  std::size_t gpu_index_ = 0;
  std::optional<DeviceOpened> gpu_;
  std::string no_gpu_;  // why not
  double seconds_ = 0;
  std::map<std::string, std::string> environment_;
  std::set<std::string> errors_;
};

}  // namespace recrash
