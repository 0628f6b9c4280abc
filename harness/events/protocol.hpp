// What the parent asks of a worker, and the events that the worker streams back, one JSON line each.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "harness/base/files.hpp"
#include "harness/events/outcome.hpp"
#include "harness/events/trace.hpp"

namespace recrash {

// The worker's end of the event pipe. Its stdout and stderr belong to the libraries that it calls.
constexpr int kEventDescriptor = 3;
// A launcher need not hand descriptors on. Under one, this variable names the pipe by a path.
constexpr const char* kEventPathVariable = "RECRASH_EVENTS";
// A descriptor of recrash-python-worker's: a socket to a Python that has imported PyTorch, and forks for each call.
constexpr const char* kWarmPythonVariable = "RECRASH_WARM_PYTHON";

struct Job {
  enum class Mode : std::uint8_t {
    probe,      // only describe every GPU that can be seen
    guarded,    // catch every stray access that the device can
    plain,      // cuda only: PyTorch's own allocator, in `available` bytes
    sanitized,  // cuda only: an allocation for each tensor, for compute-sanitizer to check
    racecheck,  // the same, for that tool of compute-sanitizer's
    initcheck,  // the same for that one, and with no poison, which it would take for a write
  };

  Mode mode = Mode::guarded;
  Path fixture = {};
  std::string impl = {};
  std::string original = {};  // which of the op's originals
  int64_t available = 0;
  std::string python = {};   // only for a user's implementation, whose worker is told it first
  bool every_value = false;  // the judge takes no sample, however large a result is
};

std::vector<std::string> to_arguments(const Job& job);
Job job_from(const std::vector<std::string>& arguments);

struct DeviceOpened {
  std::string torch_version;
  std::string gpu_name = {};
  int64_t memory = 0, threads = 0;
  std::string uuid = {};
  std::string cuda_versions = {};  // of the driver and the runtime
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

// That Allocation was a library's own, which the host's trace leaves out.
struct Scratch {
  int64_t id = 0;
};

// What to call the buffer at an address in compute-sanitizer's report.
struct BufferNamed {
  std::uint64_t address = 0;
  std::string name;
};

struct Note {
  std::string text;
};

// The fixture's values could not be read.
struct BadFixture {
  std::string message;
};

constexpr const char* kOutOfRam = "the worker ran out of this machine's own memory";
// How the mismatch of a user's op that had no effect begins.
constexpr const char* kNoEffect = "the op returned nothing and changed no input";

// Neighbouring frames of a call stack that are in one program or library, innermost first.
struct Frames {
  std::string file;
  std::vector<std::uint64_t> addresses;  // as that file was linked
};

struct Finished {
  double seconds = 0;
  Verdict verdict;
  // A process that has faulted does not read debug information. It leaves these for `located`, in source_lines.hpp.
  std::vector<Frames> callers = {};
  std::vector<std::string> own_files = {};  // the op's; if there are none, every .cu and .cuh file is
  std::optional<Verdict> earlier = {};      // the verdict instead, unless both faults are on one line
};

// The op cannot run until that part of recrash is built.
struct PartNeeded {
  std::string part;
};

// What a user's function has brought into its Python so far.
struct ModulesImported {
  std::string python = {};
  std::map<std::string, std::string> packages = {};  // their versions
  bool checked = false;                              // one of them is from `recrash build`, with its checks
};

// A user's Python sends its worker the events above, and these too, which go no further. Its times are those of
// the system's monotonic clock.

// The inputs are about to load.
struct Loading {
  double seconds = 0;
};

// The guard found no room for a tensor.
struct NoRoom {
  double seconds = 0;
  int64_t bytes = 0;
};

struct StrayAccess {
  std::uint64_t address = 0;
  bool write = false;
  bool found_late = false;   // on a guard page that could not fault
  std::uint64_t buffer = 0;  // the address of the one in whose range it fell, or 0
  bool only_nearest = false;
  std::string function, file;  // of the code that made it, where those are known
};

// The call ended in an exception.
struct Raised {
  std::string message;
  std::optional<std::string> source = {};
  bool deliberate = false;  // the op's own check made it
  bool from_cuda = false;   // its text may carry one of CUDA's errors
  bool wants_gpu = false;   // it refuses CPU tensors
};

// Where a tensor lies in the file of results.
struct PlacedTensor {
  std::string name, dtype;
  std::vector<int64_t> shape;
  int64_t place = 0;
};

struct ResultsSaved {
  std::vector<PlacedTensor> results, changed_inputs;
  std::vector<std::string> returned_inputs;
};

using Event = std::variant<DeviceOpened, OpStarted, OpReturned, Allocation, Release, KernelLaunch, Measurement, Scratch,
                           BufferNamed, Note, BadFixture, Finished, PartNeeded, ModulesImported, Loading, NoRoom,
                           StrayAccess, Raised, ResultsSaved>;

std::string encode(const Event& event);
// Ends the process if nobody is listening.
void write_whole(int descriptor, std::string_view text);
// Throws std::exception on a line that is not an event.
Event decode(const std::string& line);
// Whether one of these lines is an OpReturned, without decoding them all.
bool has_op_returned(std::string_view lines);

}  // namespace recrash
