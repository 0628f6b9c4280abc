#include "harness/sanitizer/report.hpp"

#include <fmt/format.h>
#include <pugixml.hpp>

#include <charconv>

#include "harness/memory/ptxas.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/text.hpp"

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
  std::string path = Path(text_in(where, "path")).lexically_normal().string();
  const auto line = number_in(where, "line");
  if (path.empty() || !line) return std::nullopt;
  const std::string own = (installation::built_from() / "").string();
  if (const std::size_t package = path.rfind("mmcv/ops/csrc/"); package != std::string::npos) {
    path.erase(0, package);
  } else if (path.starts_with(own)) {
    path.erase(0, own.size());
  }
  return fmt::format("{}:{}", path, *line);
}

// `where` may be a function that the kernel called. The worker knows the kernel, unless it is one of LibTorch's.
std::optional<std::string> kernel_of(Node record, const Execution& execution) {
  if (execution.verdict.fault && execution.verdict.fault->kernel) return execution.verdict.fault->kernel;
  std::string function = text_in(record.child("where"), "func");
  for (const Node frame : record.child("deviceStack").children("frame")) {
    if (const std::string caller = text_in(frame, "func"); !caller.empty()) function = caller;
  }
  const std::string instance = kernel_instance(function);
  return instance.empty() ? std::nullopt : std::optional(instance.substr(0, instance.find('<')));
}

Verdict verdict_of_access(Node record, Fault fault, const Execution& execution) {
  const Node what = record.child("what");
  const std::string text = text_in(what, "text");
  const std::string direction = lower_case(text_in(what, "direction"));
  if (!direction.empty()) fault.access = direction == "read" ? "read" : "write";  // an atomic writes
  const std::string space = text_in(what, "space");
  const auto address = number_in(what, "address");
  const auto nearest = number_in(record, "nearestAddress");
  const auto bytes = number_in(record, "nearestSize");
  if (mentions(space, "shared") || mentions(space, "local")) {
    fault.buffer = mentions(space, "shared") ? "a block's shared memory" : "a thread's local memory";
  } else if (address && nearest && bytes && std::max({*address, *nearest, *bytes}) < kAddressSpace) {
    const auto named = execution.buffer_names.find(*nearest);
    fault.buffer = named != execution.buffer_names.end() ? named->second : "the nearest allocation";
    fault.buffer_bytes = static_cast<int64_t>(*bytes);
    fault.byte_offset = static_cast<int64_t>(*address - *nearest);
    return illegal_access(fault);
  }
  return {Outcome::illegal_access, fmt::format("{}: {}", fault.kernel.value_or("a kernel"), text), fault};
}

Verdict verdict_of_record(Node record, const Execution& execution) {
  const std::string kind = record.child_value("kind");
  const std::string text = text_in(record.child("what"), "text");
  const Fault fault{.kernel = kernel_of(record, execution),
                    .source = source_in(record.child("where")),
                    .block = place_in(record.child("who").child("blockIdx")),
                    .thread = place_in(record.child("who").child("threadIdx")),
                    .cause = "compute-sanitizer: " + (text.empty() ? kind : text)};
  if (kind == "Precise") return verdict_of_access(record, fault, execution);
  // What the hardware caught, such as "Warp illegal address", or a kind that memcheck seldom reports.
  return {mentions(lower_case(text), "address") ? Outcome::illegal_access : Outcome::crashed,
          fmt::format("{}: {}", fault.kernel.value_or("a kernel"), text.empty() ? kind : text), fault};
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
  // A worker that died, or that ran out of time, cut the report short by itself.
  const Outcome outcome = execution.verdict.outcome;
  const bool cut_short = outcome == Outcome::timeout || (outcome == Outcome::crashed && execution.op_started);
  for (const std::string& line : lines_of_tool(printed)) {
    if (line.starts_with("Internal Sanitizer Error")) return line;
    if (!cut_short && (line.starts_with("Error:") || line.starts_with("Fatal:"))) return line;
    if (line.starts_with("ERROR SUMMARY:") && !line.starts_with("ERROR SUMMARY: 0 ") && report.child("record").empty())
      return line + ", but none is in its report";
  }
  if (cut_short || whole) return std::nullopt;
  return "it left no whole report" + (outcome == Outcome::crashed ? "; " + execution.verdict.message : "");
}

}  // namespace

Verdict sanitized_verdict(const Execution& execution, const std::string& xml, const std::string& printed) {
  if (execution.verdict.outcome == Outcome::hardware_fault || execution.verdict.outcome == Outcome::skipped)
    return execution.verdict;
  pugi::xml_document document;
  const bool parsed =
      static_cast<bool>(document.load_buffer(xml.data(), xml.size()));  // keeps what came before an error
  const Node report = document.child("ComputeSanitizerOutput");
  for (const Node record : report.children("record")) {
    const std::string_view kind = record.child_value("kind");
    const std::string_view level = record.child_value("level");
    // A failed call is the worker's to judge, and a record of the kind Sanitizer is about the tool itself.
    if (!kind.empty() && kind != "Api" && kind != "Sanitizer" && level != "Warning" && level != "Info")
      return verdict_of_record(record, execution);
  }
  const auto trouble = trouble_in(execution, report, parsed && !report.empty(), printed);
  return trouble ? unavailable("compute-sanitizer could not check this cell: " + *trouble) : execution.verdict;
}

}  // namespace recrash
