#include "harness/commands/fit/answer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/text.hpp"
#include "harness/events/outcome_json.hpp"

namespace recrash {
namespace {

std::string what_stops(const BatchFit& batch) {
  const std::string next = fmt::format("batch {}", batch.largest + 1);
  const std::string room = batch.memory_allows ? fmt::format("; memory might allow {}*", *batch.memory_allows) : "";
  if (!batch.stop) return next + " was not tried" + room;
  if (batch.stop_is_the_hosts) return next + " could not be run here" + room;
  const Outcome outcome = batch.stop->outcome;
  return outcome == Outcome::out_of_memory ? "memory" : fmt::format("{}, not memory", to_text(outcome));
}

std::vector<std::string> row_of(const Fit& fit) {
  std::vector<std::string> row{fit.gpu.name, format_size(fit.gpu.memory),
                               fit.least_memory ? format_size(*fit.least_memory) + (fit.lower_bound ? "+" : "") : "-",
                               to_text(fit.verdict.outcome)};
  if (!fit.batch) return row;
  const bool certain = fit.batch->stop && !fit.batch->stop_is_the_hosts;
  const int64_t largest = fit.batch->largest;
  row.push_back(largest == 0 ? (certain ? "none" : "unknown")
                             : fmt::format("{}{}", largest, certain ? "" : " or more"));
  row.push_back(what_stops(*fit.batch));
  return row;
}

// Once for each distinct reason but memory, which the table has told.
std::string reasons_in(const Answer& answer) {
  std::vector<std::vector<std::string>> rows;
  for (const Fit& fit : answer.fits) {
    const std::optional<Verdict> verdict = fit.batch ? fit.batch->stop : fit.verdict;
    if (!verdict || verdict->outcome == Outcome::ok || verdict->outcome == Outcome::out_of_memory) continue;
    const std::vector<std::string> row{fit.batch ? fmt::format("batch {}", fit.batch->largest + 1) : "what",
                                       verdict->message};
    if (std::ranges::count(rows, row) > 0) continue;
    rows.push_back(row);
    if (verdict->fault && verdict->fault->cause) rows.push_back({"cause", *verdict->fault->cause});
  }
  return rows.empty() ? "" : "\n" + aligned(rows, "  ");
}

Json fit_as_json(const Answer& answer, const Fit& fit) {
  Json entry{{"case", answer.task.case_name},
             {"scenario", answer.task.scenario},
             {"impl", answer.task.expectation.impl},
             {"gpu", fit.gpu.name},
             {"memory_limit", fit.gpu.memory},
             {"basis", "modelled"},
             {"outcome", fit.verdict.outcome},
             {"least_memory", fit.least_memory},
             {"lower_bound", fit.lower_bound},
             {"batch", answer.batch},
             {"largest_batch", nullptr},
             {"stopped_by", nullptr},
             {"extrapolated_batch", nullptr}};
  if (!fit.batch) return entry;
  entry["largest_batch"] = fit.batch->largest;
  entry["extrapolated_batch"] = fit.batch->memory_allows;
  if (const std::optional<Verdict>& stop = fit.batch->stop) {
    entry["stopped_by"] = {{"outcome", fit.batch->stop_is_the_hosts ? Outcome::skipped : stop->outcome},
                           {"message", stop->message},
                           {"fault", stop->fault}};
  }
  return entry;
}

}  // namespace

std::string to_terminal_text(const std::vector<Answer>& answers) {
  std::string text;
  bool lower_bounds = false;
  bool extrapolated = false;
  bool users_code = false;
  for (const Answer& answer : answers) {
    const Task& task = answer.task;
    users_code = users_code || is_users(task.expectation.impl);
    text += printable(fmt::format("{}/{} {}{}", task.case_name, task.scenario, task.expectation.impl,
                                  answer.batch ? fmt::format(", at batch {}", *answer.batch) : "")) +
            "\n";
    std::vector<std::vector<std::string>> rows{{"gpu", "has", "needs", "outcome"}};
    if (answer.batch) rows[0].insert(rows[0].end(), {"largest batch", "what stops the next"});
    for (const Fit& fit : answer.fits) {
      rows.push_back(row_of(fit));
      lower_bounds = lower_bounds || fit.lower_bound;
      extrapolated = extrapolated || (fit.batch && fit.batch->memory_allows);
    }
    text += aligned(rows, "  ") + reasons_in(answer) + "\n";
  }
  text +=
      "Kernels ran on the host. Memory is modelled, with the context and what is resident, but no library's scratch.\n";
  if (users_code) {
    text +=
        "A py: implementation's tensors are counted as it makes them here, with those that its module holds. PyTorch\n"
        "takes other paths on a GPU, which may need more: cuDNN's workspace, or an optimizer's foreach temporaries.\n";
  }
  if (lower_bounds) text += "Needs marked + are lower bounds: the op did not finish.\n";
  if (extrapolated)
    text += "Batches marked * are extrapolated, and a fault may come first. --max-batch runs larger ones.\n";
  return text;
}

std::string to_json_text(const std::vector<Answer>& answers) {
  Json fits = Json::array();
  for (const Answer& answer : answers) {
    for (const Fit& fit : answer.fits) fits.push_back(fit_as_json(answer, fit));
  }
  return dump({{"fits", fits}}, 2) + "\n";
}

}  // namespace recrash
