// Runs a user's command as their shell would have, with recrash standing by.
#pragma once

#include "harness/base/process.hpp"

namespace recrash {

// Takes out of this process's environment what the launcher, or pip's command, put there.
void restore_users_environment();

struct CommandEnd {
  bool started = true;
  int code = 0, signal = 0;  // one of them, or neither
  bool interrupted = false;  // recrash was told to stop while it ran
  double seconds = 0;

  [[nodiscard]] bool failed() const { return code != 0 || signal != 0; }
  // "the command exited with 3"
  [[nodiscard]] std::string description() const;
};

// It has this process's standard streams, and is passed its signals. Calls tick() several times a second.
CommandEnd run_users_command(const Command& command, const std::function<void()>& tick);

// Returns the command's exit code, or dies of its signal.
int end_likewise(const CommandEnd& end);

}  // namespace recrash
