#include "harness/model/run.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <thread>

#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/events/outcome_json.hpp"
#include "harness/model/project.hpp"
#include "harness/model/stored_run.hpp"

namespace recrash {
namespace {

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

Json describe(const ModelCheck& model) {
  return {{"peak_reserved", model.peak_reserved},
          {"driver_reserved", model.driver_reserved},
          {"out_of_memory", model.out_of_memory},
          {"library_scratch", model.library_scratch},
          {"error", model.error},
          {"error_scratch_aside", model.error_scratch_aside},
          {"curve_error_scratch_aside", model.curve_error_scratch_aside}};
}

Json describe(const MemoryUsage& memory) {
  Json curve = Json::array();
  for (const CurvePoint& point : memory.curve)
    curve.push_back({to_microsecond(point.seconds), point.allocated, point.reserved});
  Json launches = Json::array();
  for (const LaunchMark& launch : memory.launches)
    launches.push_back({to_microsecond(launch.seconds), launch.kernel, launch.local_bytes});
  const auto if_run = [&](int64_t bytes) { return memory.is_known() ? Json(bytes) : Json(); };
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
          {"request", memory.request},
          {"model", memory.model ? describe(*memory.model) : Json()},
          {"launches", launches},
          {"curve", curve}};
}

Json describe(const Suppressed& suppressed) {
  Json rules = Json::array();
  for (const auto& [place, text, count] : suppressed.rules)
    rules.push_back({{"place", place}, {"text", text}, {"count", count}});
  return {{"count", suppressed.count}, {"rules", rules}};
}

}  // namespace

Json to_json(const Cell& cell) {
  Json repeats;
  for (const auto& [outcome, count] : cell.repeats) repeats[to_text(outcome)] = count;
  Json excerpts = Json::array();
  for (const auto& [source, first_line, lines] : cell.excerpts)
    excerpts.push_back({{"source", source}, {"first_line", first_line}, {"lines", lines}});
  Json others = Json::array();
  for (const auto& [gpu, memory, outcome, peak, driver] : cell.other_profiles)
    others.push_back({gpu, memory, outcome, peak, driver});
  Json findings = Json::array();
  for (const auto& [verdict, call_site, test] : cell.findings) {
    findings.push_back({{"outcome", verdict.outcome},
                        {"message", verdict.message},
                        {"fault", verdict.fault},
                        {"call_site", call_site},
                        {"test", test.empty() ? Json() : Json(test)}});
  }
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
          {"error", cell.verdict.error},
          {"sampled", cell.verdict.sampled},
          {"notes", cell.notes},
          {"repeats", repeats},
          {"seconds", to_microsecond(cell.seconds)},
          {"worker_seconds", to_microsecond(cell.worker_seconds)},
          {"jobs", cell.jobs},
          {"worker_peak_rss", cell.worker_peak_rss},
          {"title", cell.subject.title},
          {"report", cell.subject.report},
          {"bare_fixture", cell.subject.bare_fixture},
          {"inputs", cell.subject.inputs},
          {"call_site", cell.subject.call_site},
          {"checks", cell.checks},
          {"unchecked", cell.unchecked},
          {"virtual_command", cell.virtual_command},
          {"seed", cell.seed},
          {"suppressed", cell.suppressed ? describe(*cell.suppressed) : Json()},
          {"gpu_memory", cell.gpu_memory},
          {"fixture", cell.fixture},
          {"fixture_origin", cell.fixture_origin},
          {"provenance", cell.provenance},
          {"command", cell.command},
          {"kernels", cell.kernels},
          {"sanitizer_log", cell.sanitizer_log},
          {"snapshot", cell.snapshot},
          {"fault", cell.verdict.fault},
          {"findings", findings},
          {"excerpts", excerpts},
          {"other_profiles", others},
          {"memory", describe(cell.memory)}};
}

Run new_run(const std::string& label, const std::optional<Shard>& shard) {
  utsname system{};
  uname(&system);
  Run run{label,
          installation::version(),
          installation::commit(),
          {{"started", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
           {"system", fmt::format("{} {}", system.sysname, system.release)},
           {"processor", processor()},
           {"cores", std::to_string(std::thread::hardware_concurrency())},
           {"compiler", "g++ " __VERSION__},
           {"mmcv", installation::mmcv_version()}},
          shard,
          {}};
  run.environment.merge(describe_project());
  if (shard) run.environment["node"] = system.nodename;
  return run;
}

std::string to_json_text(const Run& run) {
  Json document{{"format_version", kRunVersion},  {"label", run.label},
                {"version", run.version},         {"commit", run.commit},
                {"environment", run.environment}, {"complete", run.complete}};
  if (!run.complete) document["unfinished"] = run.unfinished;
  if (run.shard)
    document["shard"] = {{"index", run.shard->index}, {"count", run.shard->count}, {"plan", run.shard->plan}};
  Json& cells = document["cells"] = Json::array();
  for (const Cell& cell : run.cells) cells.push_back(to_json(cell));
  return to_json_text(document);
}

std::string why_incomplete(const Run& run) {
  if (run.unfinished.empty()) return "it had not finished when it was saved";
  return fmt::format("it has no cells for {}{}", run.unfinished.front(),
                     run.unfinished.size() > 1 ? fmt::format(" and {} more", run.unfinished.size() - 1) : "");
}

int exit_code(const Run& run) {
  if (!run.complete || std::ranges::count(run.cells, Status::fail, &Cell::status) > 0) return 1;
  // An op that ran to its outcome need not also run under a limit that the GPU does not have.
  const auto task_of = [](const Cell& cell) {
    return std::array{cell.case_name, cell.scenario, cell.impl, cell.device};
  };
  std::set<std::array<std::string, 4>> shown;
  for (const Cell& cell : run.cells) {
    if (cell.status == Status::pass && cell.verdict.outcome != Outcome::out_of_memory) shown.insert(task_of(cell));
  }
  const auto is_missing = [&](const Cell& cell) {
    return cell.status == Status::skip && !shown.contains(task_of(cell));
  };
  return run.cells.empty() || std::ranges::any_of(run.cells, is_missing) ? 77 : 0;
}

}  // namespace recrash
