// One scenario x implementation x device x profile x memory limit, and how it went.
#pragma once

#include <vector>

#include "harness/memory/usage.hpp"
#include "harness/results/outcome.hpp"

namespace recrash {

enum class Status : std::uint8_t { pass, fail, skip };

inline std::string to_text(Status status) {
  return std::array{"pass", "fail", "skip"}.at(static_cast<std::size_t>(status));
}

struct Cell {
  std::string case_name, scenario, impl, device, gpu;
  int64_t memory_limit = 0;

  std::string fixture, fixture_origin;
  std::string provenance;  // whose code the implementation is
  std::string command;     // replays this cell alone

  Verdict verdict;
  Outcome expected = Outcome::ok;
  Status status = Status::skip;
  std::optional<std::string> failure;  // why the status is fail
  std::vector<std::string> notes;
  std::vector<std::string> kernels;  // that were launched

  std::optional<double> seconds;  // in the op itself
  std::optional<double> worker_seconds;
  std::optional<int64_t> worker_peak_rss;
  MemoryUsage memory;
};

}  // namespace recrash
