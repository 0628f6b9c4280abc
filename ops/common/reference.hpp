// What the float64 references share: a value with its rounding tolerance, and plain bilinear sampling.
#pragma once

#include <cmath>
#include <functional>
#include <stdexcept>
#include <string>

#include "ops/common/array.hpp"

namespace recrash::reference {

struct Value {
  double value;
  double tolerance;
};

// A result that is worked out one element at a time, so that a large one can be sampled.
struct Result {
  Shape shape;
  int64_t terms_each;  // roughly what one element costs
  std::function<Value(const Shape& position)> at;
};

// A reference throws this where the op's definition gives its input no result.
struct Undefined : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void require(bool condition, const char* reason) {
  if (!condition) throw Undefined(reason);
}

// Half types are summed, and their positions computed, in float32.
inline double working_roundoff(DType dtype) { return std::min(info(dtype).roundoff, info(DType::float32).roundoff); }

// A sum that also tracks how far rounding could move it.
class Sum {
 public:
  // `slack` is how far the term moves if the position that it was sampled at is rounded.
  void add(double term, double slack = 0) {
    total_ += term;
    squares_ += term * term;
    slack_ += slack;
    ++terms_;
  }

  // Roundings of the terms add up like a random walk: `roundings` of them a term in the tensors' type,
  // and one a term in the running sum.
  [[nodiscard]] Value value(DType dtype, double roundings = 8) const {
    const double walk = std::sqrt(static_cast<double>(terms_));
    const double relative = roundings * info(dtype).roundoff + 4 * walk * working_roundoff(dtype);
    return {total_, relative * (std::abs(total_) + std::sqrt(squares_)) + slack_ + walk * info(dtype).smallest};
  }

 private:
  double total_ = 0;
  double squares_ = 0;
  double slack_ = 0;
  int64_t terms_ = 0;
};

// Calls visit(row, column, row_weight, column_weight) for each corner of (y, x) that is on the map.
template <class Visit>
void for_each_corner(double y, double x, int64_t height, int64_t width, Visit visit) {
  if (!(y > -1 && y < static_cast<double>(height) && x > -1 && x < static_cast<double>(width))) return;
  const auto first_row = static_cast<int64_t>(std::floor(y));
  const auto first_column = static_cast<int64_t>(std::floor(x));
  for (int64_t row = std::max<int64_t>(first_row, 0); row <= first_row + 1 && row < height; ++row) {
    for (int64_t column = std::max<int64_t>(first_column, 0); column <= first_column + 1 && column < width; ++column) {
      visit(row, column, 1 - std::abs(y - static_cast<double>(row)), 1 - std::abs(x - static_cast<double>(column)));
    }
  }
}

// How far rounding can move a position that is computed on a map of this size.
inline double position_error(DType dtype, int64_t height, int64_t width) {
  return 2 * working_roundoff(dtype) * static_cast<double>(std::max(height, width));
}

// Adds scale x the bilinear sample of pixel(row, column) at (y, x).
template <class Pixel>
void add_sample(Sum& sum, double scale, double y, double x, int64_t height, int64_t width, double error, Pixel pixel) {
  for_each_corner(y, x, height, width, [&](int64_t row, int64_t column, double row_weight, double column_weight) {
    const double value = scale * pixel(row, column);
    sum.add(value * row_weight * column_weight, 2 * error * std::abs(value));
  });
}

}  // namespace recrash::reference
