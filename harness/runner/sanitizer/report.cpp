#include "harness/runner/sanitizer/report.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"
#include "harness/events/kernel_names.hpp"
#include "harness/memory/ptxas.hpp"
#include "harness/runner/sanitizer/command.hpp"

namespace recrash {
namespace {

constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 57;  // a pointer past it is near nothing

using Node = pugi::xml_node;

bool mentions(std::string_view text, std::string_view words) { return text.find(words) != std::string_view::npos; }

// Of the first element of that name, at any depth.
std::string text_in(Node node, std::string_view name) {
  return std::string(trimmed(node.find_node([&](Node found) { return found.name() == name; }).child_value()));
}

// Decimal, or hexadecimal after 0x.
std::optional<std::uint64_t> number_in(Node node, std::string_view name) {
  const std::string text = text_in(node, name);
  const bool hexadecimal = text.starts_with("0x");
  const char* const end = text.data() + text.size();
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, number, hexadecimal ? 16 : 10);
  return error == std::errc() && rest == end ? std::optional(number) : std::nullopt;
}

std::optional<Fault::Place> place_in(Node node) {
  const auto x = number_in(node, "x");
  const auto y = number_in(node, "y");
  const auto z = number_in(node, "z");
  if (!x || !y || !z) return std::nullopt;
  return Fault::Place{static_cast<int64_t>(*x), static_cast<int64_t>(*y), static_cast<int64_t>(*z)};
}

// Spelled as the host device spells it, so that the two can be compared.
std::optional<std::string> source_in(Node where) {
  const std::string path = text_in(where, "path");
  const auto line = number_in(where, "line");
  if (path.empty() || !line) return std::nullopt;
  return fmt::format("{}:{}", installation::label_of(path), *line);
}

std::optional<std::string> kernel_named(const std::string& function) {
  const std::string instance = kernel_instance(function);
  return instance.empty() ? std::nullopt : std::optional(instance.substr(0, instance.find('<')));
}

// `where` may be a function that the kernel called. The worker knows the kernel, unless it is one of LibTorch's.
std::optional<std::string> kernel_of(Node record, const Execution& execution) {
  if (execution.verdict.fault && execution.verdict.fault->kernel) return execution.verdict.fault->kernel;
  std::string function = text_in(record.child("where"), "func");
  for (const Node frame : record.child("deviceStack").children("frame")) {
    if (const std::string caller = text_in(frame, "func"); !caller.empty()) function = caller;
  }
  return kernel_named(function);
}

std::optional<std::string> access_in(Node node) {
  const std::string direction = lower_case(text_in(node, "direction"));
  if (direction == "read") return "read";
  return direction == "write" || mentions(direction, "atomic") ? std::optional("write") : std::nullopt;
}

struct Extent {
  std::uint64_t address = 0, bytes = 0;
};

// A sanitized worker gives each allocation its address as its id.
std::optional<Extent> nearest_held(std::uint64_t address, const Trace& trace) {
  std::map<std::uint64_t, std::uint64_t> held;
  for (const auto& event : trace) {
    if (const auto* const made = std::get_if<Allocation>(&event)) held[made->id] = made->bytes;
    if (const auto* const freed = std::get_if<Release>(&event)) held.erase(freed->id);
  }
  const auto nearest = std::ranges::min_element(held, {}, [&](const auto& allocation) {
    const auto [first, bytes] = allocation;
    const std::uint64_t last = first + bytes - 1;
    return address < first ? first - address : address - std::min(address, last);
  });
  return nearest == held.end() ? std::nullopt : std::optional(Extent{nearest->first, nearest->second});
}

// One line ends with "ADDRESS is out of bounds", and the next with "the nearest allocation at 0x7f00 of size 64 bytes".
// Some versions group the size's digits with commas.
std::optional<Extent> nearest_printed(std::uint64_t address, std::string_view printed) {
  constexpr std::string_view kLead = "the nearest allocation at ";
  const std::size_t next_line = printed.find('\n', printed.find(fmt::format(" {:#x} is ", address)));
  if (next_line == std::string_view::npos) return std::nullopt;
  std::string_view line = printed.substr(next_line + 1);
  line = line.substr(0, line.find('\n'));
  const std::size_t lead = line.find(kLead);
  if (lead == std::string_view::npos) return std::nullopt;
  std::string rest(line.substr(lead + kLead.size()));
  std::erase(rest, ',');
  std::istringstream words(rest);
  Extent extent;
  std::string skipped;
  words >> std::hex >> extent.address >> skipped >> skipped >> std::dec >> extent.bytes;
  return words ? std::optional(extent) : std::nullopt;
}

// The XML has only the address. A user's op reports no allocations, so for it the printed text is all there is.
std::optional<Extent> nearest_allocation(std::uint64_t address, const Trace& trace, std::string_view printed) {
  std::optional<Extent> nearest = nearest_held(address, trace);
  if (!nearest) nearest = nearest_printed(address, printed);
  return nearest && std::max({address, nearest->address, nearest->bytes}) < kAddressSpace ? nearest : std::nullopt;
}

// What a record says happened. An Imprecise one has an exception and no text.
std::string finding_in(Node record) {
  const std::string text = text_in(record.child("what"), "text");
  const std::string error = text_in(record.child("what"), "error");
  if (!text.empty()) return mentions(text, error) ? text : text + ": " + error;
  const std::string exception = text_in(record, "exception");
  return exception.empty() ? record.child_value("kind") : exception;
}

// Of the hardware's exceptions, such as "Warp illegal address" and "Invalid write operation (permission denied)".
bool is_about_an_address(const std::string& finding) {
  return mentions(lower_case(finding), "address") || mentions(finding, "permission denied");
}

Verdict verdict_of_record(Node record, const Execution& execution, std::string_view printed) {
  const std::string finding = finding_in(record);
  Fault fault{.kernel = kernel_of(record, execution),
              .source = source_in(record.child("where")),
              .block = place_in(record.child("who").child("blockIdx")),
              .thread = place_in(record.child("who").child("threadIdx")),
              .cause = "compute-sanitizer: " + finding};
  const std::string message = fmt::format("{}: {}", fault.kernel.value_or("a kernel"), finding);
  if (std::string_view(record.child_value("kind")) != "Precise")
    return {is_about_an_address(finding) ? Outcome::illegal_access : Outcome::crashed, message, fault};

  const Node what = record.child("what");
  fault.access = access_in(what);
  const std::string space = text_in(what, "space");
  const auto address = number_in(what, "address");
  if (mentions(space, "shared") || mentions(space, "local")) {
    fault.buffer = mentions(space, "shared") ? "a block's shared memory" : "a thread's local memory";
  } else if (const auto nearest = address ? nearest_allocation(*address, execution.trace, printed) : std::nullopt) {
    const auto named = execution.buffer_names.find(nearest->address);
    fault.buffer = named != execution.buffer_names.end() ? named->second : "the nearest allocation";
    fault.buffer_bytes = static_cast<int64_t>(nearest->bytes);
    fault.byte_offset = static_cast<int64_t>(*address - nearest->address);
    return illegal_access(fault);
  }
  return {Outcome::illegal_access, message, fault};
}

// racecheck's analysis pairs one access with each that it races with. It names functions and lines, but no threads.
// Its warnings are of races within a warp, whose threads no GPU since Volta keeps in step.
std::vector<Verdict> races_in(Node record) {
  const auto place_of = [](Node access) {
    return OtherPlace{kernel_named(text_in(access, "func")), source_in(access), access_in(access)};
  };
  const OtherPlace own = place_of(record.child("what").child("source"));
  const Verdict race{Outcome::race, own.kernel.value_or("a kernel") + ": two threads race in shared memory",
                     Fault{.kernel = own.kernel,
                           .source = own.source,
                           .access = own.access,
                           .buffer = "a block's shared memory",
                           .cause = "compute-sanitizer: racecheck found no barrier between the two accesses"}};
  std::vector<Verdict> races;
  for (const Node other : record.child("what").children("destination"))
    races.emplace_back(race).fault->other = place_of(other);
  return races.empty() ? std::vector{race} : races;
}

// By the end, the tensor that was read may have been freed and its address reused. So none is named.
Verdict unwritten_read_in(Node record, const Execution& execution) {
  const std::string finding = finding_in(record);
  const Fault fault{.kernel = kernel_of(record, execution),
                    .source = source_in(record.child("where")),
                    .access = "read",
                    .block = place_in(record.child("who").child("blockIdx")),
                    .thread = place_in(record.child("who").child("threadIdx")),
                    .cause = "compute-sanitizer: " + finding};
  return {Outcome::unwritten_read, fmt::format("{}: {}", fault.kernel.value_or("a copy"), finding), fault};
}

// Empty for a record that is neither racecheck's nor initcheck's.
std::vector<Verdict> hazards_in(Node record, const Execution& execution) {
  const std::string_view kind = record.child_value("kind");
  if (kind == "Analysis") return races_in(record);
  if (kind == "Initcheck" || kind == "InitcheckApiError") return {unwritten_read_in(record, execution)};
  return {};
}

// Each place is counted once, however many threads met it.
std::optional<Verdict> first_not_hidden(const std::vector<Verdict>& hazards, Suppressions* suppressions) {
  std::optional<Verdict> first;
  std::set<std::array<CodePlace, 2>> seen;
  for (const Verdict& hazard : hazards) {
    const std::array<CodePlace, 2> places = places_of(hazard);
    if (!seen.insert(places).second || (suppressions != nullptr && suppressions->hide(hazard.outcome, places)))
      continue;
    if (!first) first = hazard;
  }
  return first;
}

// The tool's own lines, without their prefix.
std::vector<std::string> lines_of_tool(const std::string& printed) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(printed, '\n')) {
    if (line.starts_with(kSanitizerPrefix)) lines.emplace_back(trimmed(line.substr(kSanitizerPrefix.size())));
  }
  return lines;
}

// Why the tool cannot vouch for an execution in which it found no fault. Its exit code does not say.
std::optional<std::string> trouble_in(const Execution& execution, Node report, bool whole, const std::string& printed) {
  for (const Node record : report.children("record")) {
    std::string text = text_in(record.child("what"), "text");
    const std::string_view level = record.child_value("level");
    if ((level == "Error" || level == "Fatal") && !text.starts_with("CUDA API") &&
        std::string_view(record.child_value("kind")) == "Sanitizer") {
      return text;
    }
  }
  const auto records = report.children("record");
  if (std::distance(records.begin(), records.end()) >= kMostHazardRecords)
    return fmt::format("it stopped reporting after {} records, none of which is a finding", kMostHazardRecords);
  const bool has_races = std::any_of(records.begin(), records.end(), [](Node record) {
    return std::string_view(record.child_value("kind")) == "Analysis";
  });
  // A worker that died, or that ran out of time, cut the report short by itself.
  const Outcome outcome = execution.verdict.outcome;
  const bool cut_short = outcome == Outcome::timeout || (outcome == Outcome::crashed && execution.op_started);
  for (const std::string& line : lines_of_tool(printed)) {
    if (line.starts_with("Internal Sanitizer Error")) return line;
    if (has_races && mentions(line, "Race reported between")) continue;  // a suppression hid it
    if (!cut_short && (line.starts_with("Error:") || line.starts_with("Fatal:"))) return line;
    if (mentions(line, "errors were skipped")) return line;
    if (line.starts_with("RACECHECK SUMMARY:") && !line.starts_with("RACECHECK SUMMARY: 0 ") && !has_races)
      return line + ", but none is in its report";
    if (line.starts_with("ERROR SUMMARY:") && !line.starts_with("ERROR SUMMARY: 0 ") && report.child("record").empty())
      return line + ", but none is in its report";
  }
  if (cut_short || whole) return std::nullopt;
  return "it left no whole report" + (outcome == Outcome::crashed ? "; " + execution.verdict.message : "");
}

}  // namespace

Verdict sanitized_verdict(const Execution& execution, const std::string& xml, const std::string& printed,
                          Suppressions* suppressions) {
  if (execution.verdict.outcome == Outcome::hardware_fault || execution.verdict.outcome == Outcome::skipped)
    return execution.verdict;
  pugi::xml_document document;
  const bool parsed =
      static_cast<bool>(document.load_buffer(xml.data(), xml.size()));  // keeps what came before an error
  const Node report = document.child("ComputeSanitizerOutput");
  std::vector<Verdict> hazards;
  for (const Node record : report.children("record")) {
    if (const std::vector<Verdict> found = hazards_in(record, execution); !found.empty()) {
      hazards.insert(hazards.end(), found.begin(), found.end());
      continue;
    }
    const std::string_view kind = record.child_value("kind");
    const std::string_view level = record.child_value("level");
    // A failed call is the worker's to judge, and a record of the kind Sanitizer is about the tool itself.
    if (!kind.empty() && kind != "Api" && kind != "Sanitizer" && level != "Warning" && level != "Info")
      return verdict_of_record(record, execution, printed);
  }
  if (const std::optional<Verdict> hazard = first_not_hidden(hazards, suppressions)) return *hazard;
  const auto trouble = trouble_in(execution, report, parsed && !report.empty(), printed);
  return trouble ? unavailable("compute-sanitizer could not check this cell: " + *trouble) : execution.verdict;
}

}  // namespace recrash
