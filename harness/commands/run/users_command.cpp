#include "harness/commands/run/users_command.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstring>

namespace recrash {
namespace {

sigset_t mask_before;  // a Process's `prepare` can capture nothing

// While this lives, the signals that are meant for the command wait to be taken.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
      struct sigaction action = {};
      sigaction(signal, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&held_, signal);
    }
    sigprocmask(SIG_BLOCK, &held_, &mask_before);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    while (take(0)) {  // one that ended the command must not end this process before it has reported
    }
    release();
  }

  static void release() { sigprocmask(SIG_SETMASK, &mask_before, nullptr); }

  [[nodiscard]] std::optional<siginfo_t> take(long milliseconds) const {
    const timespec wait{0, milliseconds * 1'000'000};
    siginfo_t signal{};
    return sigtimedwait(&held_, &signal, &wait) > 0 ? std::optional(signal) : std::nullopt;
  }

 private:
  sigset_t held_{};
};

// The terminal sends its keys' signals to the command too, and a second Ctrl-C would cut its tidying short.
bool reached_command_too(const siginfo_t& signal, pid_t command) {
  return signal.si_code == SI_KERNEL && signal.si_signo != SIGHUP && getpgid(command) == getpgrp();
}

}  // namespace

void restore_users_environment() {
  const Variables variables = inherited_variables();
  for (const char* const name : {"RECRASH_COMMAND", "RECRASH_PIP_PYTHON", "RECRASH_PIP_TORCH"}) unsetenv(name);
  if (!variables.contains("RECRASH_USERS_PATH")) return;
  // keep_users_variables in ci/setup.bash has the same list.
  for (const std::string name : {"PATH", "PYTHONPATH", "CCACHE_DIR", "CCACHE_BASEDIR", "CCACHE_NOHASHDIR"}) {
    unsetenv(name.c_str());
    const auto kept = variables.find("RECRASH_USERS_" + name);
    if (kept == variables.end()) continue;
    setenv(name.c_str(), kept->second.c_str(), 1);
    unsetenv(kept->first.c_str());
  }
}

std::string CommandEnd::description() const {
  if (!started) return "the command cannot be started";
  if (signal != 0) return fmt::format("the command died of signal {} ({})", signal, strsignal(signal));
  return fmt::format("the command exited with {}", code);
}

CommandEnd run_users_command(const Command& command, const std::function<void()>& tick) {
  const auto start = std::chrono::steady_clock::now();
  const HeldSignals signals;
  Process process(command, {}, [] {
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {  // or recrash's handler would swallow one that is waiting
      if (std::signal(signal, SIG_DFL) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
    std::signal(SIGXFSZ, SIG_DFL);
    HeldSignals::release();
  });
  CommandEnd end;
  while (!process.status()) {
    if (const std::optional<siginfo_t> signal = signals.take(50); signal && signal->si_signo != SIGCHLD) {
      end.interrupted = end.interrupted || (signal->si_signo != SIGUSR1 && signal->si_signo != SIGUSR2);
      if (!reached_command_too(*signal, process.id())) kill(process.id(), signal->si_signo);
    }
    tick();
  }
  const int status = process.wait();
  end.started = !process.could_not_start();
  end.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  end.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return end;
}

int end_likewise(const CommandEnd& end) {
  if (end.signal == 0) return end.code;
  const rlimit no_core{0, 0};  // which would replace the command's own
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(end.signal, SIG_DFL);
  raise(end.signal);
  return 128 + end.signal;
}

}  // namespace recrash
