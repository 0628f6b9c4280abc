// Repeats a task, for faults that come and go.
#pragma once

#include <functional>

#include "harness/model/cell.hpp"

namespace recrash {

// The virtual GPU's schedule for each repeat. A seed of 0 runs threads in order.
class Schedules {
 public:
  // Several repeats with no seed draw one. Throws BadInput.
  Schedules(int repeats, std::optional<int64_t> seed);

  // What --seed must be, with the same --repeat, to give these schedules again.
  [[nodiscard]] int64_t seed() const { return seed_; }
  // What --seed must be, with no --repeat, to give this one again. The index counts from 0.
  [[nodiscard]] int64_t of_repeat(int index) const;
  // Of several repeats.
  [[nodiscard]] std::string description() const;

 private:
  int repeats_;
  int64_t seed_;
};

// Calls `once` that many times. Each cell is its most telling repeat, with a count of every outcome.
// One failure fails a cell, except that an original need show its fault only once.
std::vector<Cell> repeated(int times, const std::function<std::vector<Cell>()>& once);

}  // namespace recrash
