// One worker's life, put together from its events.
#pragma once

#include <optional>

#include "harness/runner/process.hpp"
#include "harness/worker/protocol.hpp"

namespace recrash {

struct Execution {
  Verdict verdict;
  std::optional<DeviceOpened> device;
  std::optional<std::string> bad_fixture;
  Trace trace;
  std::vector<Measurement> measurements;
  std::vector<std::string> notes;

  // On the worker's clock. The op ends when it returns, or with the worker.
  std::optional<double> op_started, op_ended;
  bool op_returned = false;

  double worker_seconds = 0;
  int64_t worker_peak_rss = 0;
};

Execution read_execution(const ProcessResult& process, const ProcessLimits& limits);

}  // namespace recrash
