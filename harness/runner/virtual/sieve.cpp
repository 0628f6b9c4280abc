#include "harness/runner/virtual/sieve.hpp"

#include <algorithm>
#include <ranges>

namespace recrash {

// Without line information, two places in one kernel look alike. But a process logs each place once, so its second
// finding there is new unless another process has had a second too.
bool FindingSieve::is_new(int64_t process, const vgpu::LoggedFinding& finding) {
  const Outcome outcome = finding.verdict.outcome;
  const std::array<CodePlace, 2> places = places_of(finding.verdict);
  const bool has_lines = places[0].source || places[1].source;
  const std::string caller = has_lines || finding.call_site.empty() ? "" : finding.call_site.front();
  std::map<int64_t, int>& times = times_logged_[{outcome, finding.is_note, places, caller}];
  const int reported = times.empty() ? 0 : std::ranges::max(times | std::views::values);
  if (reported > 0 && has_lines && is_hazard(outcome)) return false;
  return ++times[process] > reported;
}

bool FindingSieve::lets_through(int64_t process, const vgpu::LoggedFinding& finding) {
  if (!is_new(process, finding)) return false;
  const Outcome outcome = finding.verdict.outcome;
  return !(finding.is_note || is_hazard(outcome)) || !suppressions_.hide(outcome, places_of(with_a_source(finding)));
}

Verdict with_a_source(const vgpu::LoggedFinding& finding) {
  Verdict verdict = finding.verdict;
  if (finding.call_site.empty()) return verdict;
  if (!verdict.fault) verdict.fault.emplace();
  if (!verdict.fault->source) verdict.fault->source = finding.call_site.front();
  return verdict;
}

std::string describe_harmless(const Verdict& verdict) { return "harmless " + describe_in_a_line(verdict); }

}  // namespace recrash
