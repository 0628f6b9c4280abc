#include "harness/runner/repeat.hpp"

namespace recrash {
namespace {

int weight(const Cell& cell) {
  if (cell.verdict.outcome == Outcome::hardware_fault) return 5;
  if (cell.status == Status::skip) return 0;
  const bool worked = cell.verdict.outcome == Outcome::ok;
  if (cell.status == Status::pass) return worked ? 1 : 3;
  const bool known_to_be_faulty =
      cell.impl == "original" || (cell.impl != "fixed" && cell.expected != Outcome::rejected);
  const bool fault_stayed_away = worked && known_to_be_faulty && cell.expected != Outcome::ok;
  return fault_stayed_away ? 2 : 4;
}

}  // namespace

std::vector<Cell> repeated(int times, const std::function<std::vector<Cell>()>& once) {
  std::vector<Cell> cells;
  std::vector<std::map<Outcome, int>> counts;
  for (int repeat = 0; repeat < times; ++repeat) {
    const std::vector<Cell> latest = once();
    if (repeat == 0) cells = latest;
    counts.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      ++counts[i][latest.at(i).verdict.outcome];
      if (weight(latest[i]) > weight(cells[i])) cells[i] = latest[i];
    }
  }
  for (std::size_t i = 0; times > 1 && i < cells.size(); ++i) cells[i].repeats = counts[i];
  return cells;
}

}  // namespace recrash
