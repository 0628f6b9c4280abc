// Reads what recrash.capture wrote. docs/formats.md defines it.
#pragma once

#include "harness/import/captured_process.hpp"
#include "harness/import/saved.hpp"

namespace recrash {

struct CapturedCall {
  enum class State : char { saving = 'S', running = 'R', done = 'D', raised = 'X' };
  // Of a running call that has returned on the host.
  enum class Device : char { none = 0, queued = 'Q', failed = 'F' };

  std::string address;  // rank0/17: its process's folder, and its number there
  State state = State::saving;
  Device device = Device::none;
  std::size_t process = 0;  // its place among the capture's
  std::optional<std::uint64_t> thread;
  bool process_lives = false;
  std::string function, error;
  double time = 0;
  int64_t number = 0;
  std::optional<int64_t> step;
  int64_t step_began = 0;  // the number of that step's first call
  std::vector<std::string> callers;
  std::optional<std::string> autocast;

  Saved saved;  // its value is a dict of the arguments, in order
  std::vector<std::string> keywords;
  bool arguments_share_memory = false;
  std::vector<Json> gradients;  // backward only: a tensor or null for each result

  // "my_ops:pool backward", "2026-12-25 10:00:00" and "never finished"
  [[nodiscard]] std::string title() const;
  [[nodiscard]] std::string local_time() const;
  [[nodiscard]] std::string describe_state() const;
  // It met a GPU that had failed, by its own fault or an earlier call's.
  [[nodiscard]] bool shows_failed_device() const;
  // Its address, and those three.
  [[nodiscard]] std::string describe() const;
};

// Of an exception's first line.
bool tells_of_failed_device(const std::string& error);

struct Capture {
  std::vector<CapturedProcess> processes;
  std::vector<CapturedCall> calls;  // oldest first
  std::vector<std::string> notes;   // of files that could not be read

  // Those that are running, or raised an exception after which their thread finished no other.
  [[nodiscard]] std::vector<const CapturedCall*> unfinished() const;
};

// `folder` is a capture's, or one process's in it. Throws BadInput.
Capture read_capture(const Path& folder);

}  // namespace recrash
