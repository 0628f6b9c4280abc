// One scenario x implementation x device x profile x memory limit, and how it went.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "harness/events/outcome.hpp"
#include "harness/memory/model.hpp"
#include "harness/model/suppressed.hpp"

namespace recrash {

enum class Status : std::uint8_t { pass, fail, skip };

inline std::string to_text(Status status) {
  return std::array{"pass", "fail", "skip"}.at(static_cast<std::size_t>(status));
}

// What a cell is about, so that a run can be read without its case and its fixture.
struct Subject {
  std::string title = {}, report = {};
  bool bare_fixture = false;                       // no case says what to expect of it
  std::map<std::string, std::string> inputs = {};  // "[6,256] float16", by name
  std::vector<std::string> call_site = {};         // file:line, innermost first
};

// The lines around one that a fault names.
struct Excerpt {
  std::string source;  // file:line
  int first_line = 1;
  std::vector<std::string> lines = {};
};

// What the same execution comes to on a profile that has no cell. Nothing is expected of it.
struct OtherProfile {
  std::string gpu;
  int64_t gpu_memory = 0;
  Outcome outcome = Outcome::ok;
  int64_t peak_reserved = 0, driver_reserved = 0;
};

// A defect that the virtual GPU found in a command.
struct Finding {
  Verdict verdict;
  std::vector<std::string> call_site = {};  // file:line, innermost first
  std::string test = {};                    // that pytest was running
};

struct Cell {
  std::string case_name, scenario, impl, device, gpu;
  int64_t memory_limit = 0;
  std::optional<int64_t> gpu_memory;

  Subject subject;
  std::string fixture, fixture_origin;
  std::string provenance;  // whose code the implementation is
  std::string command;     // replays this cell alone

  Verdict verdict;
  std::vector<Finding> findings;  // only of `recrash run`, whose verdict is the first one's
  Outcome expected = Outcome::ok;
  Status status = Status::skip;
  std::optional<std::string> failure;  // why the status is fail
  std::vector<std::string> notes;
  std::vector<std::string> kernels;                    // that were launched
  std::map<Outcome, int> repeats;                      // how often each outcome came, if the cell was repeated
  std::optional<std::string> sanitizer_log, snapshot;  // paths
  std::optional<std::string> checks;                   // every_access, guard_pages, sanitizer or sync
  std::vector<Outcome> unchecked;                      // the hazards that its checks could have missed
  std::optional<std::string> virtual_command;          // looks for those, where that is the next thing to do
  std::optional<int64_t> seed;                         // of the virtual GPU's schedule; with 0, threads ran in order
  std::optional<Suppressed> suppressed;
  std::vector<Excerpt> excerpts;
  std::vector<OtherProfile> other_profiles;  // only in an execution's first cell

  std::optional<double> seconds;  // in the op itself
  std::optional<double> worker_seconds;
  int jobs = 1;  // executions that may have shared the cores
  std::optional<int64_t> worker_peak_rss;
  MemoryUsage memory;

  // What a snapshot is made from. These are not stored.
  std::shared_ptr<const Trace> trace;
  MemoryConfiguration configuration{};

  using Key = std::tuple<std::string, std::string, std::string, std::string, std::string, int64_t>;
  [[nodiscard]] Key key() const { return {case_name, scenario, impl, device, gpu, memory_limit}; }
};

// Where a device's memory figures come from: modelled, simulated or measured.
std::string memory_basis(const std::string& device);

// "garpn-dcn/fault original on host, t4-16g at 8GiB"
std::string describe_key(const Cell& cell);

// "t4-16g", or under another limit than its own memory "t4-16g at 8GiB". A virtual one is "virtual t4-16g".
std::string describe_place(const Cell& cell);

// "NameError", of a Python function that crashed with one. Otherwise empty.
std::string exception_of(const Cell& cell);

// A cell's status and outcome, in the one word that a person would use.
enum class Reading : std::uint8_t { works, refused, reproduced, no_room, failed, error, skipped };
Reading reading_of(const Cell& cell);
std::string to_text(Reading reading);

// "illegal_access", or for a repeated cell "illegal_access 3 of 10".
std::string describe_outcome(const Cell& cell);

}  // namespace recrash
