// One worker's life, put together from its events.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "harness/events/protocol.hpp"
#include "harness/model/suppressed.hpp"
#include "harness/runner/supervisor.hpp"

namespace recrash {

// Starts each line that compute-sanitizer adds to a worker's output.
constexpr std::string_view kSanitizerPrefix = "=========";

// Starts the note that keeps a Python function's own error, where the virtual GPU's finding is the verdict.
constexpr std::string_view kRaisedPrefix = "the op raised ";

struct Execution {
  Verdict verdict;
  std::vector<DeviceOpened> devices;  // a probe describes several
  std::optional<std::string> bad_fixture;
  std::optional<std::string> part_needed;
  ModulesImported imported;
  Trace trace;
  std::vector<Measurement> measurements;
  std::set<int64_t> scratch;  // ids of allocations
  std::vector<std::string> notes;
  std::map<std::uint64_t, std::string> buffer_names;  // by address
  std::optional<Path> log;                            // of compute-sanitizer
  std::optional<Suppressed> suppressed;
  bool is_python = false;
  std::vector<std::string> kernels;  // that a Python function launched, which only the virtual GPU can tell

  // On the worker's clock. The op ends when it returns, or with the worker.
  std::optional<double> op_started, op_ended;
  bool op_returned = false;
  bool was_killed = false;  // by us, or by Linux for want of RAM
  bool out_of_ram = false;  // this machine's, which says nothing of a GPU's memory

  int jobs = 1;  // executions that may have shared the cores
  double worker_seconds = 0;
  int64_t worker_peak_rss = 0;
};

Execution read_execution(const ProcessResult& process, const ProcessLimits& limits, bool reports_launches = true);

}  // namespace recrash
