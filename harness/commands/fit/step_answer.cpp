#include "harness/commands/fit/step_answer.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/events/outcome_json.hpp"

namespace recrash {
namespace {

int64_t needs(const StepFit& fit) { return fit.gpu.context + fit.peak.driver + fit.peak.reserved; }

// They add up to what it needs.
std::vector<std::pair<const char*, int64_t>> parts_of(const StepFit& fit) {
  const StepRun& peak = fit.peak;
  const int64_t weights = std::min(peak.weights, peak.allocated);
  const int64_t optimiser = std::min(peak.optimiser, peak.allocated - weights);
  const int64_t gradients = std::min(peak.gradients, peak.allocated - weights - optimiser);
  return {{"weights", weights},
          {"gradients", gradients},
          {"optimiser", optimiser},
          {"activations", peak.allocated - weights - gradients - optimiser},
          {"cache", peak.reserved - peak.allocated},
          {"driver", peak.driver},
          {"context", fit.gpu.context}};
}

std::vector<std::string> answer_row(const StepFit& fit) {
  const bool extrapolated = !fit.checked && fit.stop && fit.stop->outcome == Outcome::out_of_memory;
  std::string largest = fmt::format("{}{}", fit.largest, fit.checked ? "" : extrapolated ? "*" : " or more");
  if (fit.largest == 0) largest = fit.checked ? "none" : "unknown";
  std::string stop = "unknown";
  if (fit.stop)
    stop = fit.stop->outcome == Outcome::out_of_memory ? "memory" : to_text(fit.stop->outcome) + ", not memory";
  return {fit.gpu.name, format_size(fit.gpu.memory), largest, stop};
}

void add_method(const StepFit& fit, TextRows& rows) {
  std::string name = fit.gpu.name;
  const auto add = [&](const std::string& text) { rows.push_back({std::exchange(name, ""), text}); };
  if (fit.extrapolated) {
    add(fmt::format("a {} through batches {} gives {}", fit.is_curved ? "parabola" : "line",
                    fmt::join(fit.extrapolated_from, ", "), *fit.extrapolated));
  }
  if (!fit.checked && fit.is_curved) add("the peaks have not settled on a line, so that may be far off");
  if (!fit.checked) add("not checked: " + fit.why_unchecked);
  const auto failed = std::ranges::find_if(fit.runs, [](const StepRun& run) {
    return run.verdict.outcome != Outcome::ok && run.verdict.outcome != Outcome::skipped;
  });
  if (failed == fit.runs.end()) return;
  const std::string ran = fit.largest_run() > 0 ? fmt::format("batch {} ran, and ", fit.largest_run()) : "";
  add(fmt::format("{}batch {} failed: {}", ran, failed->batch, failed->verdict.message));
  const Fault fault = failed->verdict.fault.value_or(Fault{});
  if (fault.source) add("at " + *fault.source);
  if (fault.cause) add("cause: " + *fault.cause);
  if (failed->verdict.outcome == Outcome::crashed)
    add(fmt::format("it last said: {:.300}", printable(split(trimmed(failed->last_output), '\n').back())));
}

}  // namespace

std::string to_terminal_text(const std::vector<StepFit>& fits) {
  TextRows answers{{"gpu", "has", "largest batch", "what stops the next"}};
  TextRows peaks{{"gpu", "batch", "needs"}};
  for (const auto& [name, bytes] : parts_of(fits.front())) peaks.front().emplace_back(name);
  TextRows methods;
  for (const StepFit& fit : fits) {
    answers.push_back(answer_row(fit));
    add_method(fit, methods);
    peaks.push_back(
        {fit.gpu.name, std::to_string(fit.peak.batch), format_size(needs(fit)) + (fit.largest == 0 ? "+" : "")});
    for (const auto& [name, bytes] : parts_of(fit)) peaks.back().push_back(format_size(bytes));
  }
  std::string text = fmt::format("{}\n{}\n{}\n", aligned(answers), aligned(methods), aligned(peaks));
  if (std::ranges::any_of(answers, [](const auto& row) { return row[2].ends_with('*'); }))
    text += "Batches marked * are extrapolated, and a fault may come first.\n";
  if (std::ranges::count(fits, 0, &StepFit::largest) > 0)
    text += "Needs marked + are lower bounds: the step did not finish.\n";
  if (std::ranges::any_of(fits, [](const StepFit& fit) { return fit.largest > 0 && fit.peak.steps == 0; }))
    text += "No optimiser was seen to step, so the command ran to its end.\n";
  if (const int64_t steps = fits.front().peak.steps; steps > 0)
    text += fmt::format("This is from the first {}; --steps runs more.\n", counted(steps, "step"));
  return text + "Memory is simulated. Libraries' scratch, such as cuDNN's workspace, is left out, so leave a margin.\n";
}

std::string to_json_text(const std::vector<StepFit>& fits) {
  Json entries = Json::array();
  for (const StepFit& fit : fits) {
    Json entry{{"gpu", fit.gpu.name},
               {"memory_limit", fit.gpu.memory},
               {"basis", "simulated"},
               {"largest_batch", fit.largest},
               {"checked", fit.checked},
               {"largest_run", fit.largest_run()},
               {"extrapolated_batch", fit.extrapolated},
               {"stopped_by", nullptr},
               {"batch", fit.peak.batch},
               {"least_memory", needs(fit)},
               {"lower_bound", fit.largest == 0},
               {"peak", Json::object()},
               {"runs", Json::array()}};
    if (const std::optional<Verdict>& stop = fit.stop)
      entry["stopped_by"] = {{"outcome", stop->outcome}, {"message", stop->message}, {"fault", stop->fault}};
    for (const auto& [name, bytes] : parts_of(fit)) entry["peak"][name] = bytes;
    for (const StepRun& run : fit.runs) {
      entry["runs"].push_back({{"batch", run.batch},
                               {"outcome", run.verdict.outcome},
                               {"peak_allocated", run.allocated},
                               {"peak_reserved", run.reserved}});
    }
    entries.push_back(entry);
  }
  return dump({{"fits", entries}}, 2) + "\n";
}

}  // namespace recrash
