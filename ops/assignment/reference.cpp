// Minimum-cost flow by Bellman-Ford, which needs none of the prices that the kernel keeps.
#include "ops/assignment/reference.hpp"

#include <algorithm>
#include <deque>
#include <vector>

namespace recrash::reference {
namespace {

class Flow {
 public:
  explicit Flow(const Array& cost)
      : cost_(cost),
        transposed_(cost.size(0) > cost.size(1)),
        column_of_(std::min(cost.size(0), cost.size(1)), -1),
        row_of_(std::max(cost.size(0), cost.size(1)), -1) {}

  double total() {
    for (int64_t row = 0; row < std::ssize(column_of_); ++row) add_row(row);
    double sum = 0;
    for (int64_t row = 0; row < std::ssize(column_of_); ++row) sum += cost(row, column_of_[row]);
    return sum;
  }

 private:
  [[nodiscard]] double cost(int64_t row, int64_t column) const {
    return transposed_ ? cost_.at(column, row) : cost_.at(row, column);
  }

  void add_row(int64_t new_row) {
    std::vector<double> distance(row_of_.size(), HUGE_VAL);
    std::vector<int64_t> from(row_of_.size(), -1);
    std::vector<bool> queued(column_of_.size(), false);
    for (std::deque<int64_t> queue{new_row}; !queue.empty(); queue.pop_front()) {
      const int64_t row = queue.front();
      const int64_t own = column_of_[row];
      const double so_far = own < 0 ? 0 : distance[own] - cost(row, own);
      queued[row] = false;
      for (int64_t column = 0; column < std::ssize(row_of_); ++column) {
        // Without the margin, rounding could make a cycle of cost zero look negative.
        const double margin =
            1e-13 * (std::abs(so_far) + std::abs(cost(row, column)) + (own < 0 ? 0 : std::abs(distance[own])));
        if (!(so_far + cost(row, column) + margin < distance[column])) continue;
        distance[column] = so_far + cost(row, column);
        from[column] = row;
        if (const int64_t owner = row_of_[column]; owner >= 0 && !queued[owner]) {
          queued[owner] = true;
          queue.push_back(owner);
        }
      }
    }
    for (std::size_t column = 0; column < row_of_.size(); ++column) {
      if (row_of_[column] >= 0) distance[column] = HUGE_VAL;
    }
    int64_t column = std::ranges::min_element(distance) - distance.begin();
    require(distance[column] < HUGE_VAL, "the matrix is infeasible");
    while (column >= 0) {
      row_of_[column] = from[column];
      std::swap(column, column_of_[from[column]]);
    }
  }

  const Array& cost_;
  bool transposed_;
  std::vector<int64_t> column_of_, row_of_;
};

}  // namespace

double least_assignment_cost(const Array& cost) {
  for (int64_t index = 0; index < cost.count(); ++index) require(cost[index] > -HUGE_VAL, "a cost is NaN or -inf");
  return Flow(cost).total();
}

}  // namespace recrash::reference
