#include "harness/report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/text.hpp"

namespace recrash {
namespace {

using SummaryRows = std::vector<std::vector<std::string>>;

std::string address(const Cell& cell) { return cell.case_name + "/" + cell.scenario; }

std::string describe_thread(const Fault::Place& thread, const Fault::Place& block) {
  return fmt::format("({}) of block ({})", fmt::join(thread, ","), fmt::join(block, ","));
}

void add_other_place(Outcome outcome, const OtherPlace& other, SummaryRows& rows) {
  std::string text = other.access.value_or("access");
  if (other.kernel) text += " in " + *other.kernel;
  if (other.source) text += " at " + *other.source;
  if (other.block && other.thread) text += ", by thread " + describe_thread(*other.thread, *other.block);
  rows.push_back({outcome == Outcome::unwritten_read ? "decides" : "other", text});
}

void add_fault(const Verdict& verdict, SummaryRows& rows) {
  if (!verdict.fault) return;
  const Fault& fault = *verdict.fault;
  if (fault.kernel) rows.push_back({"kernel", *fault.kernel});
  if (fault.source) rows.push_back({"source", *fault.source});
  if (fault.block && fault.thread) rows.push_back({"thread", describe_thread(*fault.thread, *fault.block)});
  if (fault.buffer_bytes) {
    rows.push_back({"buffer", fmt::format("{}; {} bytes", fault.buffer.value_or("unnamed"), *fault.buffer_bytes)});
  }
  if (fault.byte_offset) {
    rows.push_back({"offset", fmt::format("{} at byte {}", fault.access.value_or("access"), *fault.byte_offset)});
  } else if (fault.access && fault.other) {
    rows.push_back({"access", *fault.access});
  }
  if (fault.other) add_other_place(verdict.outcome, *fault.other, rows);
  if (fault.cause) rows.push_back({"cause", *fault.cause});
}

void add_call_site(const std::vector<std::string>& call_site, SummaryRows& rows) {
  if (!call_site.empty()) rows.push_back({"called at", fmt::to_string(fmt::join(call_site, ", from "))});
}

std::string describe_finding(const Cell& cell, const std::vector<std::string>& places) {
  SummaryRows rows;
  const Reading reading = reading_of(cell);
  const bool failed = reading == Reading::failed || reading == Reading::error;
  if (cell.failure && failed) rows.push_back({"FAILED", *cell.failure});
  if (cell.findings.empty()) {
    rows.push_back({"what", cell.verdict.message});
    add_fault(cell.verdict, rows);
  }
  if (cell.repeats.size() > 1) {
    std::vector<std::string> counts;
    counts.reserve(cell.repeats.size());
    for (const auto& [outcome, count] : cell.repeats) counts.push_back(fmt::format("{} {}", count, to_text(outcome)));
    rows.push_back({"flaky", fmt::to_string(fmt::join(counts, ", "))});
  }
  for (const std::string& note : cell.notes) rows.push_back({"note", note});
  const std::string heading =
      printable(fmt::format("{} {}: {}{}", address(cell), cell.impl, describe_outcome(cell),
                            failed || reading == Reading::skipped ? "" : ", " + to_text(reading)));
  if (reading == Reading::works) return heading + "\n" + aligned(rows, "  ") + "\n";
  if (cell.sanitizer_log) rows.push_back({"log", *cell.sanitizer_log});
  if (cell.findings.empty()) add_call_site(cell.subject.call_site, rows);
  rows.push_back({"code", cell.provenance});
  if (!cell.fixture.empty()) rows.push_back({"fixture", fmt::format("{} ({})", cell.fixture, cell.fixture_origin)});
  const std::string device = cell.device == "virtual" ? "" : cell.device + ": ";  // a virtual place says so itself
  rows.push_back({"where", fmt::format("{}{}", device, fmt::join(places, ", "))});
  rows.push_back({"replay", cell.command});
  return heading + "\n" + aligned(rows, "  ") + "\n" + describe_findings(cell.findings);
}

bool same_finding(const Cell& a, const Cell& b) {
  return address(a) == address(b) && a.impl == b.impl && a.verdict == b.verdict && a.failure == b.failure &&
         a.notes == b.notes && a.repeats == b.repeats && a.seed == b.seed && a.device == b.device;
}

}  // namespace

std::string describe_findings(const std::vector<Cell>& cells) {
  std::string text;
  for (auto cell = cells.begin(); cell != cells.end();) {
    std::vector<std::string> places;
    const Cell& first = *cell;
    for (; cell != cells.end() && same_finding(first, *cell); ++cell) {
      places.push_back(describe_place(*cell));
    }
    if (first.verdict.outcome != Outcome::ok || first.failure || !first.notes.empty())
      text += describe_finding(first, places);
  }
  return text;
}

std::string describe_findings(const std::vector<Finding>& findings) {
  std::string text;
  std::size_t number = 0;
  for (const auto& [verdict, call_site, test] : findings) {
    SummaryRows rows{{"what", verdict.message}};
    add_fault(verdict, rows);
    add_call_site(call_site, rows);
    if (!test.empty()) rows.push_back({"test", test});
    text += fmt::format("finding {} of {}: {}\n{}\n", ++number, findings.size(), to_text(verdict.outcome),
                        aligned(rows, "  "));
  }
  return text;
}

std::vector<std::string> describe_suppressed(const std::vector<Cell>& cells) {
  std::optional<Suppressed> total;
  std::size_t with_any = 0;
  for (const Cell& cell : cells) {
    add_suppressed(total, cell.suppressed);
    with_any += cell.suppressed && cell.suppressed->count > 0 ? 1 : 0;
  }
  if (!total) return {};
  std::vector lines{fmt::format("--suppress hid {}{}", counted(total->count, "finding"),
                                with_any > 1 ? " in " + counted(with_any, "cell") : "")};
  for (const auto& [place, text, count] : total->rules) {
    if (count == 0) lines.push_back(fmt::format("{}: this rule matched nothing: {}", place, text));
  }
  return lines;
}

std::string describe_host_limit(const std::string& virtual_command) {
  return "The host cannot see races or unwritten reads. This can: " + virtual_command;
}

}  // namespace recrash
