// Replays captured calls in the job's own Python, each on the device that suits it.
#pragma once

#include "harness/commands/commands.hpp"
#include "harness/commands/triage/suspects.hpp"

namespace recrash {

struct ReplayedCall {
  Blame blame = Blame::unchecked;
  std::string why = {};  // it is unchecked
  // These are there unless it could not even be tried.
  DeviceWorkers* device = nullptr;
  Request request = {};
  Task task = {};
  Cell cell = {};
  std::vector<std::string> notes = {};  // on how the fixture differs from the call
};

class CallReplayer {
 public:
  // From here on, this process's children have the job's folders on their PYTHONPATH.
  CallReplayer(const TriageOptions& options, const Capture& capture, const FatalCall& fatal);

  // Writes the call as `fixture`, and replays it.
  ReplayedCall replay(const SuspectCall& suspect, const Path& fixture);

  // Replays another fixture as an earlier one was, but in a new Python.
  static ReplayedCall replay_again(const ReplayedCall& earlier, const Path& fixture);

  [[nodiscard]] bool has_the_default_python() const;
  // What a command needs before it to find that function, as "PYTHONPATH=src ". Often nothing.
  [[nodiscard]] std::string variables_for(const std::string& function) const;

 private:
  DeviceWorkers& device_named(const std::string& name);
  std::vector<DeviceWorkers*> devices_for(const SuspectCall& suspect);

  const TriageOptions& options_;
  std::string python_;
  std::vector<std::string> path_;
  ScratchFolder reports_;
  std::map<std::string, DeviceWorkers> devices_;
  std::vector<std::unique_ptr<CardLock>> locks_;
};

}  // namespace recrash
