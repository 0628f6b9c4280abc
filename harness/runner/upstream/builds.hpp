// Downloads and builds upstream's entry points, so that the worker for Python functions can call them.
#pragma once

#include <set>

#include "harness/runner/plan.hpp"

namespace recrash {

// The task as the host, or a GPU, takes it: with upstream's entry only if that runs there. Nothing is built.
Task on_device(Task task, bool on_gpu);

// Each entry is made ready once. If it cannot be, its tasks are left out with the reason.
class UpstreamBuilds {
 public:
  explicit UpstreamBuilds(bool on_gpu) : on_gpu_(on_gpu) {}

  // Builds side by side what these tasks need, and gives them as they are to run.
  std::vector<Task> ready(std::vector<Task> tasks);

 private:
  struct Prepared {
    std::string python = {}, function = {};
    std::optional<Verdict> obstacle = {};
  };

  void prepare(const std::map<std::string, UpstreamEntry>& entries);

  bool on_gpu_;
  std::map<std::string, Prepared> prepared_;
};

// Names upstream's files from their release, as in mmcv-full-1.4.7/mmcv/ops, wherever the cache is.
void label_upstream_sources(Verdict& verdict, std::vector<std::string>& notes);

}  // namespace recrash
