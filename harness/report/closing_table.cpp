#include "harness/report/closing_table.hpp"

#include <fmt/color.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "harness/base/sizes.hpp"
#include "harness/base/text.hpp"
#include "harness/report/summary.hpp"

namespace recrash {
namespace {

constexpr std::size_t kColumns = 100;

using TableRow = std::array<std::string, 7>;

// The places where a scenario's implementations all end alike, and for each of those its cells there.
struct Agreement {
  std::vector<std::string> places;
  std::vector<std::vector<const Cell*>> impls;
};

TableRow table_row(std::span<const Cell* const> cells) {
  const Cell& cell = *cells.front();
  const MemoryUsage& memory = cell.memory;
  const auto size = [&](int64_t bytes) { return memory.is_known() ? format_size(bytes) : "-"; };
  const int64_t driver = std::ranges::max(cells, {}, [](const Cell* each) {
                           return each->memory.driver_reserved;
                         })->memory.driver_reserved;
  const std::optional<double> seconds = std::ranges::max(cells, {}, &Cell::seconds)->seconds;
  return {cell.impl,
          to_text(reading_of(cell)),
          describe_outcome(cell) + (cell.verdict.sampled ? " (sampled)" : ""),
          size(memory.peak_reserved()) + (memory.lower_bound ? "+" : ""),
          (memory.local_bytes_basis == "estimate" ? "~" : "") + size(driver),
          memory.workspace ? format_size(*memory.workspace) : "-",
          seconds ? fmt::format("{:.2f}", *seconds) : "-"};
}

std::vector<Agreement> agreements_in(std::span<const Cell> scenario) {
  std::vector<std::vector<const Cell*>> by_place;
  std::map<std::tuple<std::string, std::string, int64_t>, std::size_t> places;
  for (const Cell& cell : scenario) {
    const auto [place, added] = places.try_emplace({cell.device, cell.gpu, cell.memory_limit}, by_place.size());
    (added ? by_place.emplace_back() : by_place[place->second]).push_back(&cell);
  }
  std::vector<Agreement> agreements;
  std::map<std::vector<std::string>, std::size_t> known;
  for (const std::vector<const Cell*>& cells : by_place) {
    std::vector<std::string> ending{cells.front()->device};
    for (const Cell* const& cell : cells) {
      const auto [impl, reading, outcome, peak, driver, workspace, seconds] = table_row({&cell, 1});
      ending.insert(ending.end(), {impl, reading, outcome, peak, workspace});
    }
    const auto [entry, added] = known.try_emplace(ending, agreements.size());
    Agreement& agreement = added ? agreements.emplace_back() : agreements[entry->second];
    agreement.places.push_back(describe_place(*cells.front()));
    agreement.impls.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) agreement.impls[i].push_back(cells[i]);
  }
  return agreements;
}

std::vector<Agreement> agreements_of(const Run& run) {
  std::vector<Agreement> all;
  for (auto first = run.cells.begin(); first != run.cells.end();) {
    const auto last = std::find_if(first, run.cells.end(), [&](const Cell& cell) {
      return cell.case_name != first->case_name || cell.scenario != first->scenario;
    });
    std::ranges::move(agreements_in({first, last}), std::back_inserter(all));
    first = last;
  }
  return all;
}

fmt::text_style style_of(Reading reading) {
  if (reading == Reading::failed || reading == Reading::error)
    return fg(fmt::terminal_color::red) | fmt::emphasis::bold;
  if (reading == Reading::skipped || reading == Reading::no_room) return fg(fmt::terminal_color::yellow);
  return fg(reading == Reading::reproduced ? fmt::terminal_color::cyan : fmt::terminal_color::green);
}

class TablePrinter {
 public:
  explicit TablePrinter(bool colour) : colour_(colour) {}

  void measure(const TableRow& row) {
    for (std::size_t i = 0; i < row.size(); ++i) widths_.at(i) = std::max(widths_.at(i), width(printable(row.at(i))));
    std::size_t others = 2;
    for (std::size_t i = 1; i < row.size(); ++i) others += 2 + widths_.at(i);
    widths_[0] = std::min(widths_[0], kColumns - std::min(others, kColumns));
  }

  void paragraph(std::string_view words, const fmt::text_style& style = {}) {
    for (const std::string& line : wrapped(words, kColumns, "    ")) text_ += painted(line, style) + "\n";
  }

  // An implementation whose name is too long for its column gets a line to itself.
  void row(TableRow row, const fmt::text_style& style) {
    if (width(printable(row[0])) > widths_[0]) {
      for (const std::string& line : wrapped(std::exchange(row[0], ""), kColumns - 2)) text_ += "  " + line + "\n";
    }
    std::string line = "  ";
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string entry = printable(row.at(i));
      line += painted(entry, i == 1 ? style : fmt::text_style()) + std::string(widths_.at(i) + 2 - width(entry), ' ');
    }
    text_ += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::string painted(const std::string& words, const fmt::text_style& style) const {
    return colour_ ? fmt::format(style, "{}", words) : words;
  }

  bool colour_;
  std::array<std::size_t, std::tuple_size_v<TableRow>> widths_{};
  std::string text_;
};

bool fails_only_for_want_of_a_case(const Cell& cell) {
  const Reading reading = reading_of(cell);
  return cell.status == Status::fail && (reading == Reading::reproduced || reading == Reading::refused);
}

const char* about_basis(const std::string& basis) {
  if (basis == "measured") return "Memory was measured on the GPU.";
  if (basis == "simulated")
    return "Kernels ran on the virtual GPU. Memory is simulated, by PyTorch's own allocator on a virtual card.";
  return "Kernels ran on the host. Memory is modelled for each profile from one execution, not measured.";
}

std::set<std::string> legend(const Run& run) {
  std::set<std::string> lines;
  for (const Cell& cell : run.cells) {
    if (cell.verdict.sampled) lines.insert("Of a sampled result only some values were compared. --full compares all.");
    if (fails_only_for_want_of_a_case(cell))
      lines.insert("Without a case only ok exits with 0. `recrash new --expect OUTCOME` makes one that expects this.");
    if (!cell.memory.is_known() || (cell.status == Status::skip && cell.kernels.empty())) continue;
    lines.insert(about_basis(cell.memory.basis));
    if (cell.memory.lower_bound) lines.insert("Peaks marked + are lower bounds: the op did not finish.");
    if (cell.memory.driver_reserved > 0)
      lines.insert("The driver's reservation is the largest among a row's profiles.");
    if (cell.memory.local_bytes_basis == "estimate")
      lines.insert("Reservations marked ~ are estimated from the host's stack, since nvcc did not compile them.");
  }
  return lines;
}

// A merged run has no command of its own, so its first cell's stands as an example.
std::vector<std::string> what_went_unseen(const Run& run) {
  std::vector<std::string> lines = describe_suppressed(run.cells);
  const auto on_host =
      std::ranges::find_if(run.cells, [](const Cell& cell) { return cell.virtual_command.has_value(); });
  if (on_host != run.cells.end())
    lines.push_back(describe_host_limit(run.virtual_command.value_or(on_host->virtual_command.value_or(""))));
  return lines;
}

std::string model_errors(const Run& run, const std::string& basis) {
  std::vector<ModelCheck> checks;
  for (const Cell& cell : run.cells) {
    if (cell.memory.model && cell.memory.basis == basis) checks.push_back(*cell.memory.model);
  }
  if (checks.empty()) return "";
  const auto worst = [&](double ModelCheck::* error) {
    return 100 * (std::ranges::max(checks, {}, [&](const ModelCheck& check) { return std::abs(check.*error); }).*error);
  };
  const auto meets_goal = [](const ModelCheck& check) {
    return std::abs(check.error_scratch_aside) <= ModelCheck::kGoal;
  };
  return fmt::format(
      "The model's peak is within {:g}% of the {} one in {} of {} cells, library scratch aside.\n"
      "At worst it is out by {:+.1f}%, or by {:+.1f}% with the scratch that the host cannot see.\n",
      100 * ModelCheck::kGoal, basis, std::ranges::count_if(checks, meets_goal), checks.size(),
      worst(&ModelCheck::error_scratch_aside), worst(&ModelCheck::error));
}

std::string totals(const Run& run) {
  std::map<Reading, int> bare;
  std::map<Status, int> counts;
  for (const Cell& cell : run.cells)
    ++(fails_only_for_want_of_a_case(cell) ? bare[reading_of(cell)] : counts[cell.status]);
  std::string text;
  for (const auto& [reading, count] : bare) text += fmt::format("{} {}, ", count, to_text(reading));
  return fmt::format("{}{} passed, {} failed, {} skipped{}", text, counts[Status::pass], counts[Status::fail],
                     counts[Status::skip], run.complete ? "" : "; the run is INCOMPLETE: " + why_incomplete(run));
}

}  // namespace

std::string closing_table(const Run& run, bool colour) {
  const TableRow head{"impl", "result", "outcome", "peak", "driver", "workspace", "seconds"};
  const std::vector<Agreement> agreements = agreements_of(run);
  TablePrinter table(colour);
  table.measure(head);
  for (const Agreement& agreement : agreements) {
    for (const auto& cells : agreement.impls) table.measure(table_row(cells));
  }
  table.row(head, {});
  for (const Agreement& agreement : agreements) {
    const Cell& first = *agreement.impls.front().front();
    table.paragraph(fmt::format("{}/{} on {}", first.case_name, first.scenario, fmt::join(agreement.places, ", ")),
                    fmt::emphasis::bold);
    for (const auto& cells : agreement.impls) table.row(table_row(cells), style_of(reading_of(*cells.front())));
  }
  TablePrinter end(colour);
  const bool failed = !run.complete || std::ranges::any_of(run.cells, [](const Cell& cell) {
    return cell.status == Status::fail && !fails_only_for_want_of_a_case(cell);
  });
  end.paragraph(totals(run), failed ? style_of(Reading::failed) : fmt::text_style());
  std::string notes;
  for (const std::string& line : legend(run)) notes += line + "\n";
  for (const std::string& line : what_went_unseen(run)) notes += printable(line) + "\n";
  return table.text() + "\n" + notes + model_errors(run, "measured") + model_errors(run, "simulated") + end.text();
}

}  // namespace recrash
