// What a command's processes have logged on the virtual GPU, and the cell that it all comes to.
#pragma once

#include "harness/commands/run/users_command.hpp"
#include "harness/model/cell.hpp"
#include "harness/runner/virtual/log.hpp"
#include "harness/runner/virtual/sieve.hpp"

namespace recrash {

class Observations {
 public:
  // Times count from now.
  explicit Observations(const Suppressions& suppressions);

  // Returns a line for the user, if the record is a finding, a note or a refusal that is new.
  std::optional<std::string> add(const LogRecord& record);

  [[nodiscard]] const std::vector<std::string>& refusals() const { return refusals_; }

  // Fills in the verdict, the findings, the status and the memory.
  void conclude(const CommandEnd& end, Cell& cell) const;

 private:
  std::optional<std::string> add_finding(int64_t process, const vgpu::LoggedFinding& logged);
  [[nodiscard]] Verdict verdict(const CommandEnd& end) const;
  [[nodiscard]] MemoryUsage fullest_card() const;

  double start_;
  FindingSieve sieve_;
  std::vector<Finding> findings_;
  std::vector<std::string> notes_;
  std::vector<std::string> refusals_;
  bool refused_first_ = false;
  std::optional<vgpu::LoggedNoRoom> no_room_;
  std::map<std::pair<int64_t, int>, MemoryUsage> cards_;  // by process and GPU
  std::vector<LaunchMark> launches_;                      // each kernel's first
};

}  // namespace recrash
