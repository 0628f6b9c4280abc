// Cuts a failing task's fixture down, by replaying variants of it in the one configuration where it failed.
#pragma once

#include <chrono>

#include "harness/base/text.hpp"
#include "harness/commands/shrink/nearest.hpp"
#include "harness/runner/device_workers.hpp"

namespace recrash {

// Or else the first.
Cell first_failing(const std::vector<Cell>& cells);

// Each input's shape, beside its shape in `before`, and its values or their range.
TextRows describe_inputs(const Fixture& before, const FixtureContents& after);

class Shrinker {
 public:
  struct Limits {
    double timeout, time_limit;  // for one replay at most, and for them all
    Warmth warmth;
  };
  using Tell = std::function<void(const std::string&)>;

  // `first` is the cell in which the task failed on that device.
  Shrinker(DeviceWorkers& device, Task task, const Cell& first, const Limits& limits);

  // Saves the smallest failing input as `out`, also along the way. Returns what is left of it, and what passes.
  TextRows shrink(const Path& out, const std::optional<Path>& passing, const Tell& tell);

  // Runs that input once more, in a new Python.
  Verdict check_as_a_replay();

  [[nodiscard]] int replays() const { return replays_; }
  [[nodiscard]] double seconds() const;

 private:
  // Throws OutOfTime once this share of the time limit has passed.
  Verdict run(const FixtureContents& contents, double share);
  Trial attempt(const FixtureContents& contents);
  void look_for_repair(const FixtureContents& failing);
  [[nodiscard]] bool repair_fits(const FixtureContents& contents) const;
  std::string find_passing(const Search& search, const std::optional<Path>& out);

  DeviceWorkers& device_;
  Task task_;
  Verdict fault_;
  double time_limit_, first_seconds_;
  Fixture whole_;
  Cutter cutter_;
  FixtureContents smallest_ = {};
  std::optional<Repair> repair_;
  std::map<std::string, Shape> beyond_repair_;  // the inputs that have been tried, at those shapes
  ScratchFolder scratch_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int replays_ = 1;
};

}  // namespace recrash
