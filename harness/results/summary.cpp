#include "harness/results/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/support/sizes.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string address(const Cell& cell) { return cell.case_name + "/" + cell.scenario; }

void add_fault(const Fault& fault, Rows& rows) {
  if (fault.kernel) rows.push_back({"kernel", *fault.kernel});
  if (fault.source) rows.push_back({"source", *fault.source});
  if (fault.block && fault.thread) {
    rows.push_back(
        {"thread", fmt::format("({}) of block ({})", fmt::join(*fault.thread, ","), fmt::join(*fault.block, ","))});
  }
  if (fault.buffer_bytes) {
    rows.push_back({"buffer", fmt::format("{}; {} bytes", fault.buffer.value_or("unnamed"), *fault.buffer_bytes)});
  }
  if (fault.byte_offset)
    rows.push_back({"offset", fmt::format("{} at byte {}", fault.access.value_or("access"), *fault.byte_offset)});
  if (fault.cause) rows.push_back({"cause", *fault.cause});
}

std::string describe_finding(const Cell& cell, const std::vector<std::string>& places) {
  Rows rows;
  if (cell.failure) rows.push_back({"FAILED", *cell.failure});
  rows.push_back({"what", cell.verdict.message});
  if (cell.verdict.fault) add_fault(*cell.verdict.fault, rows);
  for (const std::string& note : cell.notes) rows.push_back({"note", note});
  rows.push_back({"code", cell.provenance});
  rows.push_back({"fixture", fmt::format("{} ({})", cell.fixture, cell.fixture_origin)});
  rows.push_back({"where", fmt::format("{}: {}", cell.device, fmt::join(places, ", "))});
  rows.push_back({"replay", cell.command});
  const std::string heading = fmt::format("{} {}: {}{}", address(cell), cell.impl, to_text(cell.verdict.outcome),
                                          cell.status == Status::pass ? ", as expected" : "");
  return printable(heading) + "\n" + aligned(rows, "  ") + "\n";
}

bool same_finding(const Cell& a, const Cell& b) {
  return address(a) == address(b) && a.impl == b.impl && a.verdict == b.verdict && a.failure == b.failure &&
         a.notes == b.notes;
}

std::vector<std::string> table_row(const Cell& cell) {
  const MemoryUsage& memory = cell.memory;
  const bool ran = !memory.curve.empty();
  const auto size = [&](int64_t bytes) { return ran ? format_size(bytes) : "-"; };
  return {address(cell),
          cell.impl,
          cell.gpu,
          format_size(cell.memory_limit),
          to_text(cell.verdict.outcome),
          cell.status == Status::fail ? "FAIL" : to_text(cell.status),
          size(memory.peak_reserved()) + (memory.lower_bound ? "+" : ""),
          (memory.local_bytes_basis == "estimate" ? "~" : "") + size(memory.driver_reserved),
          memory.workspace ? format_size(*memory.workspace) : "-",
          cell.seconds ? fmt::format("{:.2f}", *cell.seconds) : "-"};
}

std::string legend(const Run& run) {
  std::set<std::string> lines;
  for (const Cell& cell : run.cells) {
    if (cell.memory.curve.empty()) continue;
    lines.insert(cell.memory.basis == "measured"
                     ? "Memory was measured on the GPU.\n"
                     : "Kernels ran on the host. Memory is modelled for each profile, not measured.\n");
    if (cell.memory.lower_bound) lines.insert("Peaks marked + are lower bounds: the op did not finish.\n");
    if (cell.memory.local_bytes_basis == "estimate") {
      lines.insert("Reservations marked ~ are estimated from the host's stack, for want of nvcc.\n");
    }
  }
  return fmt::to_string(fmt::join(lines, ""));
}

}  // namespace

std::string describe_findings(const Run& run) {
  std::string text;
  for (auto cell = run.cells.begin(); cell != run.cells.end();) {
    std::vector<std::string> places;
    const Cell& first = *cell;
    for (; cell != run.cells.end() && same_finding(first, *cell); ++cell) {
      places.push_back(fmt::format("{} at {}", cell->gpu, format_size(cell->memory_limit)));
    }
    if (first.verdict.outcome != Outcome::ok || first.failure || !first.notes.empty())
      text += describe_finding(first, places);
  }
  return text;
}

std::string closing_table(const Run& run) {
  Rows rows{{"scenario", "impl", "gpu", "limit", "outcome", "status", "peak", "driver", "workspace", "seconds"}};
  for (const Cell& cell : run.cells) rows.push_back(table_row(cell));
  const auto count = [&](Status status) { return std::ranges::count(run.cells, status, &Cell::status); };
  return fmt::format("{}\n{}{} passed, {} failed, {} skipped\n", aligned(rows), legend(run), count(Status::pass),
                     count(Status::fail), count(Status::skip));
}

}  // namespace recrash
