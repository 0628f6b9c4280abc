// What the parent asks of a worker, and the events that the worker streams back, one JSON line each.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "harness/memory/trace.hpp"
#include "harness/results/outcome.hpp"
#include "harness/support/files.hpp"

namespace recrash {

// The worker's end of the event pipe. Its stdout and stderr belong to the libraries that it calls.
constexpr int kEventDescriptor = 3;

struct Job {
  enum class Mode : std::uint8_t {
    probe,    // only describe the device
    guarded,  // catch every stray access that the device can
    plain,    // cuda only: PyTorch's own allocator, in `available` bytes
  };

  Mode mode = Mode::guarded;
  Path fixture = {};
  std::string impl = {};
  std::string original = {};  // which of the op's originals
  int gpu_index = 0;
  int64_t available = 0;
};

std::vector<std::string> to_arguments(const Job& job);
Job job_from(const std::vector<std::string>& arguments);

struct DeviceOpened {
  std::string torch_version;
  std::string gpu_name = {};
  int64_t memory = 0, threads = 0;
};

struct OpStarted {
  double seconds = 0;
};

// The op has returned. What is left is to judge its results.
struct OpReturned {
  double seconds = 0;
};

struct Measurement {
  double seconds = 0;
  int64_t allocated = 0, reserved = 0, driver_reserved = 0;
};

struct Note {
  std::string text;
};

// The fixture's values could not be read.
struct BadFixture {
  std::string message;
};

struct Finished {
  double seconds = 0;
  Verdict verdict;
};

using Event = std::variant<DeviceOpened, OpStarted, OpReturned, Allocation, Release, KernelLaunch, Measurement, Note,
                           BadFixture, Finished>;

std::string encode(const Event& event);
// Throws std::exception on a line that is not an event.
Event decode(const std::string& line);

}  // namespace recrash
