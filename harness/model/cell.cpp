#include "harness/model/cell.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/sizes.hpp"
#include "harness/model/hazard.hpp"

namespace recrash {

std::string memory_basis(const std::string& device) {
  if (device == "host") return "modelled";
  return device == "virtual" ? "simulated" : "measured";
}

std::string describe_key(const Cell& cell) {
  return fmt::format("{}/{} {} on {}, {} at {}", cell.case_name, cell.scenario, cell.impl, cell.device, cell.gpu,
                     exact_size(cell.memory_limit));
}

std::string describe_place(const Cell& cell) {
  const std::string gpu = (cell.device == "virtual" ? "virtual " : "") + cell.gpu;
  return cell.gpu_memory == cell.memory_limit ? gpu : fmt::format("{} at {}", gpu, format_size(cell.memory_limit));
}

std::string exception_of(const Cell& cell) {
  const std::string& message = cell.verdict.message;
  const std::string word = message.substr(0, message.find_first_of(": "));
  return cell.verdict.outcome == Outcome::crashed && word.ends_with("Error") ? word : "";
}

Reading reading_of(const Cell& cell) {
  const Outcome outcome = cell.verdict.outcome;
  if (cell.status == Status::skip) return Reading::skipped;
  if (cell.status == Status::pass) {
    if (outcome == Outcome::ok) return Reading::works;
    if (outcome == Outcome::rejected) return Reading::refused;
    return outcome == Outcome::out_of_memory && cell.impl == "fixed" ? Reading::no_room : Reading::reproduced;
  }
  if (cell.verdict.error) return Reading::error;
  if (!cell.subject.bare_fixture) return Reading::failed;
  if (outcome == Outcome::rejected) return Reading::refused;
  const bool is_a_crash = outcome == Outcome::illegal_access || outcome == Outcome::out_of_memory ||
                          outcome == Outcome::launch_error || outcome == Outcome::crashed || is_hazard(outcome);
  constexpr std::array kSlips{"AttributeError", "ImportError", "ModuleNotFoundError", "NameError",
                              "SyntaxError",    "TypeError",   "UnboundLocalError"};
  return is_a_crash && std::ranges::count(kSlips, exception_of(cell)) == 0 && cell.impl != "fixed" ? Reading::reproduced
                                                                                                   : Reading::failed;
}

std::string to_text(Reading reading) {
  return std::array{"works", "refused", "reproduced", "no room", "FAILED", "ERROR", "skipped"}.at(
      static_cast<std::size_t>(reading));
}

std::string describe_outcome(const Cell& cell) {
  const Outcome outcome = cell.verdict.outcome;
  if (!cell.repeats.contains(outcome)) return to_text(outcome);
  int64_t all = 0;
  for (const auto& [other, count] : cell.repeats) all += count;
  return fmt::format("{} {} of {}", to_text(outcome), cell.repeats.at(outcome), all);
}

}  // namespace recrash
