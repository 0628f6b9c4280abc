#include "harness/results/run.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "harness/results/outcome_json.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

constexpr int kRunVersion = 1;

std::string processor() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "unknown";
}

std::optional<double> to_microsecond(std::optional<double> seconds) {
  return seconds ? std::optional(std::round(*seconds * 1e6) / 1e6) : std::nullopt;
}

Json describe(const MemoryUsage& memory) {
  Json curve = Json::array();
  for (const CurvePoint& point : memory.curve)
    curve.push_back({to_microsecond(point.seconds), point.allocated, point.reserved});
  const auto if_run = [&](int64_t bytes) { return memory.curve.empty() ? Json() : Json(bytes); };
  return {{"basis", memory.basis},
          {"peak_allocated", if_run(memory.peak_allocated())},
          {"peak_reserved", if_run(memory.peak_reserved())},
          {"driver_reserved", if_run(memory.driver_reserved)},
          {"local_bytes_per_thread", if_run(memory.local_bytes_per_thread)},
          {"local_bytes_basis", memory.local_bytes_basis},
          {"context", memory.context},
          {"resident", memory.resident},
          {"workspace", memory.workspace},
          {"lower_bound", memory.lower_bound},
          {"curve", curve}};
}

Json describe(const Cell& cell) {
  return {{"case", cell.case_name},
          {"scenario", cell.scenario},
          {"impl", cell.impl},
          {"device", cell.device},
          {"gpu", cell.gpu},
          {"memory_limit", cell.memory_limit},
          {"outcome", cell.verdict.outcome},
          {"expected", cell.expected},
          {"status", to_text(cell.status)},
          {"message", cell.verdict.message},
          {"failure", cell.failure},
          {"notes", cell.notes},
          {"seconds", to_microsecond(cell.seconds)},
          {"worker_seconds", to_microsecond(cell.worker_seconds)},
          {"worker_peak_rss", cell.worker_peak_rss},
          {"fixture", cell.fixture},
          {"fixture_origin", cell.fixture_origin},
          {"provenance", cell.provenance},
          {"command", cell.command},
          {"kernels", cell.kernels},
          {"fault", cell.verdict.fault},
          {"memory", describe(cell.memory)}};
}

}  // namespace

Run new_run(const std::string& label) {
  utsname system{};
  uname(&system);
  return {label,
          installation::version(),
          installation::commit(),
          {{"started", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
           {"system", fmt::format("{} {}", system.sysname, system.release)},
           {"processor", processor()},
           {"cores", std::to_string(std::thread::hardware_concurrency())},
           {"compiler", "g++ " __VERSION__},
           {"mmcv", installation::mmcv_version()}},
          {}};
}

// One cell a line: short enough to diff, and long curves stay out of the way.
std::string to_json_text(const Run& run) {
  const Json head{{"format_version", kRunVersion},
                  {"label", run.label},
                  {"version", run.version},
                  {"commit", run.commit},
                  {"environment", run.environment}};
  std::string text = "{\n";
  for (const auto& item : head.items()) text += fmt::format("  \"{}\": {},\n", item.key(), dump(item.value()));
  text += "  \"cells\": [";
  for (const Cell& cell : run.cells) text += (&cell == run.cells.data() ? "\n    " : ",\n    ") + dump(describe(cell));
  return text + "\n  ]\n}\n";
}

int exit_code(const Run& run) {
  if (std::ranges::count(run.cells, Status::fail, &Cell::status) > 0) return 1;
  return std::ranges::count(run.cells, Status::pass, &Cell::status) > 0 ? 0 : 77;
}

}  // namespace recrash
