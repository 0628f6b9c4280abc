#include "harness/runner/repeat.hpp"

#include <algorithm>
#include <random>

#include "harness/base/bad_input.hpp"
#include "harness/model/hazard.hpp"

namespace recrash {
namespace {

int weight(const Cell& cell) {
  if (cell.verdict.outcome == Outcome::hardware_fault) return 5;
  if (cell.status == Status::skip) return 0;
  const bool worked = cell.verdict.outcome == Outcome::ok;
  if (cell.status == Status::pass) return worked ? 1 : 3;
  const bool known_to_be_faulty =
      cell.impl == "original" || (is_users(cell.impl) && cell.expected != Outcome::rejected);
  const bool fault_stayed_away = worked && known_to_be_faulty && cell.expected != Outcome::ok;
  return fault_stayed_away ? 2 : 4;
}

// Of two that weigh the same the earlier is kept, unless it is a hazard or yields to one.
bool tells_more(const Cell& later, const Cell& earlier) {
  if (weight(later) != weight(earlier)) return weight(later) > weight(earlier);
  const Outcome now = later.verdict.outcome;
  const Outcome before = earlier.verdict.outcome;
  if (is_hazard(now)) return yields_to_hazard(before);
  return is_hazard(before) && !yields_to_hazard(now) && now != Outcome::skipped;
}

}  // namespace

Schedules::Schedules(int repeats, std::optional<int64_t> seed) : repeats_(repeats), seed_(seed.value_or(0)) {
  constexpr int kMostRepeats = 10'000;
  constexpr int64_t kLargestSeed = 999'999'999'999'999;  // JSON's readers hold it exactly
  if (repeats < 1 || repeats > kMostRepeats) throw BadInput("--repeat must be from 1 to {}", kMostRepeats);
  if (seed_ < 0 || seed_ > kLargestSeed) throw BadInput("--seed must be from 0 to {}", kLargestSeed);
  if (repeats > 1) seed_ = seed ? std::max<int64_t>(*seed, 1) : 1 + std::random_device()() % 1'000'000;
}

int64_t Schedules::of_repeat(int index) const {
  if (repeats_ == 1) return seed_;
  return index == 0 ? 0 : seed_ + index - 1;
}

std::string Schedules::description() const {
  return fmt::format("the first of {} repeats runs threads in order, and the rest are shuffled from --seed {}",
                     repeats_, seed_);
}

std::vector<Cell> repeated(int times, const std::function<std::vector<Cell>()>& once) {
  std::vector<Cell> cells;
  std::vector<std::map<Outcome, int>> counts;
  for (int repeat = 0; repeat < times; ++repeat) {
    const std::vector<Cell> latest = once();
    if (repeat == 0) cells = latest;
    counts.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      ++counts[i][latest.at(i).verdict.outcome];
      std::optional<Suppressed> suppressed = cells[i].suppressed;
      keep_most_suppressed(suppressed, latest[i].suppressed);
      if (tells_more(latest[i], cells[i])) cells[i] = latest[i];
      cells[i].suppressed = suppressed;
    }
  }
  for (std::size_t i = 0; times > 1 && i < cells.size(); ++i) cells[i].repeats = counts[i];
  return cells;
}

}  // namespace recrash
