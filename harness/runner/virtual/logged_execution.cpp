#include "harness/runner/virtual/logged_execution.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/runner/virtual/card.hpp"
#include "harness/runner/virtual/sieve.hpp"

namespace recrash {
namespace {

// `place` is file:line, and any punctuation after it.
std::string labelled(std::string_view place) {
  const std::size_t colon = std::min(place.find(':', place.rfind('/') + 1), place.size());
  return installation::label_of(place.substr(0, colon)).append(place.substr(colon));
}

std::string with_places_labelled(const std::string& text) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' '))
    words.push_back(word.starts_with('/') ? labelled(word) : std::string(word));
  return fmt::to_string(fmt::join(words, " "));
}

Verdict verdict_of(const vgpu::LoggedFinding& finding, const Execution& execution, bool built_in) {
  Verdict verdict = built_in || !finding.verdict.fault ? finding.verdict : with_a_source(finding);
  if (!verdict.fault) return verdict;
  Fault& fault = *verdict.fault;
  if (const auto named = execution.buffer_names.find(finding.buffer_address); named != execution.buffer_names.end())
    fault.buffer = named->second;
  const auto shorten = [&](auto& place) {
    if (place.kernel) place.kernel = place.kernel->substr(0, place.kernel->find('<'));
    if (place.source && built_in) place.source = labelled(*place.source);
  };
  shorten(fault);
  if (fault.other) shorten(*fault.other);
  if (fault.cause && built_in) fault.cause = with_places_labelled(*fault.cause);
  return verdict;
}

// A `recrash run` around this replay learns that its GPU was used. The findings stay here, to be graded.
void pass_on_use(const std::vector<LogRecord>& records, const std::string& outer_log) {
  std::string lines;
  for (const LogRecord& record : records) {
    if (std::holds_alternative<vgpu::LoggedMemory>(record.what) ||
        std::holds_alternative<vgpu::LoggedLaunch>(record.what))
      lines += record.line + "\n";
  }
  const Descriptor log(open(outer_log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), outer_log.c_str());
  if (write(log.number(), lines.data(), lines.size()) < 0) std::perror(outer_log.c_str());
}

}  // namespace

void take_log(Execution& execution, const std::vector<LogRecord>& records, bool built_in,
              const Suppressions& suppressions) {
  FindingSieve sieve(suppressions);
  std::vector<Verdict> hazards;
  bool decided = false;
  const auto take = [&](const Verdict& verdict) {
    if (is_hazard(verdict.outcome)) {
      hazards.push_back(verdict);
    } else if (std::exchange(decided, true)) {
      execution.notes.push_back("later, " + verdict.message);
    } else {
      const Verdict own = std::exchange(execution.verdict, verdict);
      if (!built_in && own.outcome == Outcome::illegal_access)
        execution.notes.push_back(fmt::format("{}{}", kRaisedPrefix, own.message));
    }
  };
  for (const LogRecord& record : records) {
    if (const auto* const refusal = std::get_if<vgpu::LoggedRefusal>(&record.what))
      take(not_checked("the virtual GPU cannot run this: " + refusal->message));
    if (const auto* const launch = std::get_if<vgpu::LoggedLaunch>(&record.what)) {
      const std::string kernel = launch->kernel.substr(0, launch->kernel.find('<'));
      if (std::ranges::count(execution.kernels, kernel) == 0) execution.kernels.push_back(kernel);
    }
    const auto* const finding = std::get_if<vgpu::LoggedFinding>(&record.what);
    if (finding == nullptr || !sieve.lets_through(record.process, *finding)) continue;
    const Verdict verdict = verdict_of(*finding, execution, built_in);
    if (finding->is_note) {
      execution.notes.push_back(describe_harmless(verdict));
    } else {
      take(verdict);
    }
  }
  for (const Verdict& hazard : hazards) weigh_hazard(hazard, execution.verdict, execution.notes);
  execution.suppressed = sieve.hidden();
}

Execution execute_on_card(Command worker, vgpu::VirtualCard card, const Job& job, const ProcessLimits& limits,
                          const Suppressions& suppressions, const std::function<void(double)>& tick, WarmPython* warm) {
  const ScratchFolder own;
  const ScratchFolder& scratch = warm != nullptr ? warm->scratch() : own;
  std::vector<LogRecord> records;
  VirtualLog log(scratch.path(), [&](const LogRecord& record) { records.push_back(record); });
  const std::string outer_log = std::exchange(card.log, log.file());
  worker.variables.merge(on_card(card, scratch));
  Execution execution =
      read_execution(warm != nullptr ? warm->run(worker, limits, tick) : run_process(worker, limits, tick), limits,
                     job.python.empty());
  log.finish();
  take_log(execution, records, job.python.empty(), suppressions);
  if (!outer_log.empty()) pass_on_use(records, outer_log);
  return execution;
}

}  // namespace recrash
