#include "harness/runner/execution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>

#include "harness/base/sizes.hpp"
#include "harness/base/text.hpp"
#include "harness/events/source_lines.hpp"

namespace recrash {
namespace {

struct Reader {
  Execution& execution;
  std::optional<Finished> finished = {};
  std::optional<std::string> last_kernel = {};

  void operator()(const DeviceOpened& event) { execution.devices.push_back(event); }
  void operator()(const OpStarted& event) { execution.op_started = event.seconds; }
  void operator()(const Allocation& event) { execution.trace.emplace_back(event); }
  void operator()(const Release& event) { execution.trace.emplace_back(event); }
  void operator()(const Measurement& event) { execution.measurements.push_back(event); }
  void operator()(const Scratch& event) { execution.scratch.insert(event.id); }
  void operator()(const BufferNamed& event) { execution.buffer_names[event.address] = event.name; }
  void operator()(const Note& event) { execution.notes.push_back(event.text); }
  void operator()(const BadFixture& event) { execution.bad_fixture = event.message; }
  void operator()(const Finished& event) { finished = event; }
  void operator()(const PartNeeded& event) { execution.part_needed = event.part; }
  void operator()(const ModulesImported& event) { execution.imported = event; }
  void operator()(const auto& /*only_for_a_worker*/) {}
  void operator()(const OpReturned& event) {
    execution.op_ended = event.seconds;
    execution.op_returned = true;
  }
  void operator()(const KernelLaunch& event) {
    execution.trace.emplace_back(event);
    last_kernel = event.kernel;
  }

  [[nodiscard]] std::string stage(bool reports_launches) const {
    if (execution.op_returned) return "while its results were being checked";
    if (last_kernel) return "after launching " + *last_kernel;
    if (!execution.op_started) return "before the op started";
    return reports_launches ? "before launching any kernel" : "during the op";
  }
};

// The last line that is not part of one of LibTorch's stack traces, or the sanitizer's.
std::string last_words(const std::string& output) {
  std::string last;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    const std::string_view words = trimmed(line);
    if (!words.empty() && !words.starts_with("frame #") && !words.starts_with("Exception raised from") &&
        !words.starts_with(kSanitizerPrefix))
      last = words.substr(0, 500);
  }
  return last;
}

Verdict verdict_of_death(const ProcessResult& process, const ProcessLimits& limits, const std::string& stage) {
  using End = ProcessResult::End;
  if (process.end == End::out_of_time) {
    return {Outcome::timeout, fmt::format("the worker was stopped at the limit of {:g} s, {}", limits.seconds, stage)};
  }
  if (process.end == End::out_of_memory) {
    return {Outcome::crashed,
            fmt::format("the worker was stopped for needing more than the {} of RAM that this machine has spare, {}",
                        format_size(limits.resident_bytes), stage)};
  }
  const std::string how = process.end == End::signalled
                              ? fmt::format("died of signal {} ({})", process.code, strsignal(process.code))
                              : fmt::format("exited with code {}", process.code);
  const std::string last_line = last_words(process.last_output);
  return {Outcome::crashed,
          fmt::format("the worker {} {}{}", how, stage, last_line.empty() ? "" : "; it last said: " + last_line)};
}

}  // namespace

Execution read_execution(const ProcessResult& process, const ProcessLimits& limits, bool reports_launches) {
  Execution execution;
  execution.is_python = !reports_launches;
  execution.worker_seconds = process.seconds;
  execution.worker_peak_rss = process.peak_resident_bytes;
  execution.was_killed = process.end != ProcessResult::End::exited && process.code == SIGKILL;
  Reader reader{execution};
  std::istringstream lines(process.events);
  for (std::string line; std::getline(lines, line);) {
    try {
      std::visit(reader, decode(line));
    } catch (const std::exception&) {
      break;  // cut short by the worker's death
    }
  }
  execution.verdict =
      reader.finished ? located(*reader.finished) : verdict_of_death(process, limits, reader.stage(reports_launches));
  execution.out_of_ram = process.end == ProcessResult::End::out_of_memory || execution.verdict.message == kOutOfRam;
  Verdict& verdict = execution.verdict;
  if (execution.op_returned && (execution.out_of_ram || process.end == ProcessResult::End::out_of_time)) {
    verdict = not_checked(fmt::format("the op returned, but checking its results ran out of {}",
                                      execution.out_of_ram ? "this machine's RAM" : "time"));
  }
  if (verdict.outcome == Outcome::skipped) verdict.error = !verdict.unavailable && !verdict.unsupported;
  if (reader.finished && !execution.op_ended) execution.op_ended = reader.finished->seconds;
  // Libraries append advice and stack traces to their errors.
  const std::string_view message = trimmed(execution.verdict.message);
  execution.verdict.message = std::string(message.substr(0, message.find("\n\n")));
  std::ranges::replace(execution.verdict.message, '\n', ' ');
  return execution;
}

}  // namespace recrash
