// How a captured process ended, from the files beside its calls. docs/formats.md defines them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/files.hpp"

namespace recrash {

// How memory stood when an allocation last failed.
struct Shortage {
  struct Holder {
    std::string what;
    int64_t bytes = 0;
    std::optional<int64_t> call = {};  // whose result it is
  };

  std::string device;
  std::optional<int64_t> request = {}, call = {};  // its bytes, and the call that made it
  int64_t held = 0, room = 0;                      // in tensors, and still to be had
  bool fatal = false;
  std::vector<Holder> holders = {};  // largest first
};

// What a replay needs to know of a process, where its capture.py recorded that.
struct JobFacts {
  std::string python, script, capture;                        // the last is capture.py's path
  bool script_is_guarded = false;                             // it can be imported without starting the job
  std::vector<std::string> path;                              // sys.path, without what is installed
  std::vector<std::string> watch, unwatched, other_packages;  // the last have extensions that were not followed
  std::optional<int64_t> ram;                                 // that it had to spare at its first call
  std::string error;                                          // the exception that ended it
  std::vector<std::string> error_at;                          // file:line, innermost first
  std::optional<int64_t> step;                                // in which that came
  std::optional<Shortage> shortage;
};

struct CapturedProcess {
  enum class End : std::uint8_t {
    running,
    exited,      // with `status`
    signalled,   // by the signal `status`
    stopped,     // it stopped its capture, and no more is known
    vanished,    // it left no word, as after SIGKILL
    unrecorded,  // the capture.py that it ran kept only calls
  };

  std::string name;  // its folder's
  End end = End::unrecorded;
  int status = 0;
  std::optional<std::uint64_t> fatal_thread = {};  // to which a fatal signal came
  std::optional<std::uint64_t> stopped_by = {};    // the thread that stopped capture, as Python does on its way out
  std::string fatal_place = {};                    // the fatal thread's innermost line of Python, but for capture's
  bool is_worker = false;                          // multiprocessing started it
  double started = 0;                              // its capture, or its parent's
  JobFacts job = {};

  // By a signal that a program's own fault raises.
  [[nodiscard]] bool crashed() const;
  // By a signal that asks a program to end, or with the status by which a handler of one reports it.
  [[nodiscard]] bool was_told_to_end() const;
  // "died of SIGSEGV at bev.py:12"
  [[nodiscard]] std::string describe_end() const;
};

CapturedProcess read_process(const Path& folder);

}  // namespace recrash
