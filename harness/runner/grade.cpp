#include "harness/runner/grade.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/hazard.hpp"
#include "harness/runner/execution.hpp"

namespace recrash {
namespace {

bool may_have_missed(const Cell& cell, Outcome outcome) { return std::ranges::count(cell.unchecked, outcome) > 0; }

// compute-sanitizer may find the hazard that only the virtual GPU is sure to.
Expectation on_its_device(const Cell& cell, const Expectation& expectation) {
  if (!expectation.on_virtual) return expectation;
  const Outcome outcome = expectation.on_virtual->outcome;
  const bool applies = (cell.device == "virtual" && !may_have_missed(cell, outcome)) ||
                       (is_hazard(outcome) && cell.verdict.outcome == outcome);
  return applies ? *expectation.on_virtual : expectation;
}

Verdict unseen_hazard(const Cell& cell, Outcome hazard) {
  const char* const who = cell.device == "host" ? "the host device cannot see" : "this cell's checks can miss";
  const Verdict& found = cell.verdict;
  return {Outcome::skipped,
          fmt::format("{} the {} that is expected, and --device virtual sees it; the outcome here was {}", who,
                      to_text(hazard), found.outcome == Outcome::ok ? "ok" : describe_in_a_line(found))};
}

Outcome expected_outcome(const Expectation& expectation, const MemoryConfiguration& configuration, Outcome found) {
  if (!expectation.needs) return expectation.outcome;
  const int64_t excess = expectation.needs->bytes + expectation.needs->local_bytes_per_thread * configuration.threads -
                         configuration.available();
  const bool too_close_to_call = std::abs(excess) <= configuration.limit / 20;
  if (too_close_to_call && (found == Outcome::out_of_memory || found == expectation.outcome)) return found;
  return excess > 0 ? Outcome::out_of_memory : expectation.outcome;
}

std::optional<std::string> wrong_detail(const Cell& cell, const Expectation& expectation) {
  Fault fault = cell.verdict.fault.value_or(Fault{});
  // Either of a race's accesses may be the one that a schedule meets second.
  if (cell.verdict.outcome == Outcome::race && fault.other) {
    if (fault.other->kernel && fault.other->kernel == expectation.kernel) fault.kernel = fault.other->kernel;
    if (fault.other->access && fault.other->access == expectation.access) fault.access = fault.other->access;
  }
  if (expectation.kernel) {
    const bool blamed = fault.kernel || expectation.outcome == Outcome::illegal_access;
    if (blamed && fault.kernel != expectation.kernel) {
      return fmt::format("expected the fault in {}, but it was in {}", *expectation.kernel,
                         fault.kernel.value_or("no known kernel"));
    }
    if (!blamed && std::ranges::count(cell.kernels, *expectation.kernel) == 0)
      return *expectation.kernel + " was never launched";
  }
  // A guard page on a GPU does not say which way an access went.
  if (expectation.access && fault.access && fault.access != expectation.access) {
    return fmt::format("expected a {}, but it was a {}", *expectation.access, *fault.access);
  }
  for (const std::string& text : expectation.mentions) {
    const auto raised_it = [&](const std::string& note) {
      return note.starts_with(kRaisedPrefix) && note.find(text) != std::string::npos;
    };
    if (cell.verdict.message.find(text) == std::string::npos && std::ranges::none_of(cell.notes, raised_it))
      return fmt::format("the message does not mention '{}'", text);
  }
  return std::nullopt;
}

}  // namespace

void grade(Cell& cell, const Expectation& stated, const MemoryConfiguration& configuration) {
  const Expectation expectation = on_its_device(cell, stated);
  const bool unseen = may_have_missed(cell, expectation.outcome) && yields_to_hazard(cell.verdict.outcome);
  cell.expected = expected_outcome(expectation, configuration, unseen ? expectation.outcome : cell.verdict.outcome);
  if (unseen && cell.expected == expectation.outcome) cell.verdict = unseen_hazard(cell, cell.expected);
  const Outcome found = cell.verdict.outcome;
  if (found == Outcome::skipped) {
    cell.status = cell.verdict.error ? Status::fail : Status::skip;
    if (cell.verdict.error) cell.failure = "it could not be run or checked: " + cell.verdict.message;
    return;
  }
  if (found == Outcome::hardware_fault && cell.expected != found) {
    cell.failure = "the GPU itself failed, which says nothing about the op";
  } else if (found != cell.expected) {
    cell.failure = fmt::format("expected {}, but got {}", to_text(cell.expected), to_text(found));
  } else if (found == expectation.outcome) {
    cell.failure = wrong_detail(cell, expectation);
  }
  cell.status = cell.failure ? Status::fail : Status::pass;
}

void require_gpu(Cell& cell) {
  if (!cell.verdict.unavailable) return;
  cell.status = Status::fail;
  cell.failure = "it had to run on a GPU, but " + cell.verdict.message;
}

}  // namespace recrash
