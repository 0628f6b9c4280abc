#include "ops/attention/reference.hpp"

#include <utility>

namespace recrash::reference {
namespace {

class Definition {
 public:
  enum class By : std::uint8_t { x, y, weight };

  explicit Definition(AttentionCall call)
      : c_(std::move(call)), levels_(c_.shapes.size(0)), points_(c_.locations.size(4)), channels_(c_.value.size(3)) {
    const Shape each_point{c_.value.size(0), c_.locations.size(1), c_.value.size(2), levels_, points_};
    require(c_.weights.shape() == each_point && c_.starts.count() == levels_ &&
                Shape(c_.locations.shape().begin(), c_.locations.shape().end() - 1) == each_point,
            "the arguments disagree on the batch, queries, heads, levels or points");
    for (int64_t level = 0; level < levels_; ++level) {
      const double height = c_.shapes.at(level, 0);
      const double width = c_.shapes.at(level, 1);
      require(height >= 0 && width >= 0 && c_.starts[level] >= 0 &&
                  c_.starts[level] + height * width <= static_cast<double>(c_.value.size(1)),
              "a level lies outside value");
    }
  }

  [[nodiscard]] Shape output_shape() const {
    return {c_.value.size(0), c_.locations.size(1), c_.value.size(2) * channels_};
  }

  [[nodiscard]] Value output(const Shape& p) const {
    const int64_t head = p[2] / channels_;
    Sum sum;
    for (int64_t i = 0; i < levels_ * points_; ++i) {
      const Point at = point(p[0], p[1], head, i / points_, i % points_);
      add_sample(sum, at.weight, at.v, at.u, at.height, at.width, at.error, [&](int64_t row, int64_t column) {
        return c_.value.at(p[0], at.start + row * at.width + column, head, p[2] % channels_);
      });
    }
    return sum.value(dtype());
  }

  // Any point of any query may land on the row, so all are tried.
  [[nodiscard]] Value grad_value(const Array& grad, const Shape& p) const {
    Sum sum;
    for (int64_t query = 0; query < grad.size(1); ++query) {
      for (int64_t i = 0; i < levels_ * points_; ++i) {
        const Point at = point(p[0], query, p[2], i / points_, i % points_);
        const int64_t cell = p[1] - at.start;
        if (cell < 0 || cell >= at.height * at.width) continue;
        const int64_t row = cell / at.width;
        const double by_row = 1 - std::abs(at.v - static_cast<double>(row));
        const double by_column = 1 - std::abs(at.u - static_cast<double>(cell % at.width));
        if (!(by_row > -at.error && by_column > -at.error)) continue;
        const double term = at.weight * grad.at(p[0], query, p[2] * channels_ + p[3]);
        sum.add(term * std::max(by_row, 0.0) * std::max(by_column, 0.0), 2 * at.error * std::abs(term));
      }
    }
    return sum.value(dtype());
  }

  // The slope jumps at a cell's edge. Where rounding could put the point on either side, either slope will do.
  [[nodiscard]] Value grad_point(const Array& grad, const Shape& p, By by) const {
    const Point at = point(p[0], p[1], p[2], p[3], p[4]);
    Value value = slope(grad, p, at, by);
    if (std::abs(at.u - std::round(at.u)) > at.error && std::abs(at.v - std::round(at.v)) > at.error) return value;
    double widest = 0;
    for (const int side : {0, 1, 2, 3}) {
      Point moved = at;
      moved.u += side % 2 == 0 ? at.error : -at.error;
      moved.v += side / 2 == 0 ? at.error : -at.error;
      const Value other = slope(grad, p, moved, by);
      widest = std::max(widest, std::abs(other.value - value.value) + other.tolerance);
    }
    value.tolerance += widest;
    return value;
  }

 private:
  struct Point {
    int64_t height, width, start;
    double u, v, weight, error;
  };

  [[nodiscard]] DType dtype() const { return c_.value.dtype(); }

  [[nodiscard]] Point point(int64_t image, int64_t query, int64_t head, int64_t level, int64_t index) const {
    const int64_t height = c_.shapes.integer(2 * level);
    const int64_t width = c_.shapes.integer(2 * level + 1);
    return {height,
            width,
            c_.starts.integer(level),
            c_.locations.at(image, query, head, level, index, 0) * static_cast<double>(width) - 0.5,
            c_.locations.at(image, query, head, level, index, 1) * static_cast<double>(height) - 0.5,
            c_.weights.at(image, query, head, level, index),
            position_error(dtype(), height, width)};
  }

  [[nodiscard]] Value slope(const Array& grad, const Shape& p, const Point& at, By by) const {
    const double scale = by == By::weight ? 1 : at.weight * static_cast<double>(by == By::x ? at.width : at.height);
    Sum sum;
    for_each_corner(at.v, at.u, at.height, at.width, [&](int64_t row, int64_t column, double by_row, double by_column) {
      if (by == By::y) by_row = static_cast<double>(row) > at.v ? 1 : -1;
      if (by == By::x) by_column = static_cast<double>(column) > at.u ? 1 : -1;
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const double term = scale * grad.at(p[0], p[1], p[2] * channels_ + channel) *
                            c_.value.at(p[0], at.start + row * at.width + column, p[2], channel);
        sum.add(term * by_row * by_column, 2 * at.error * std::abs(term));
      }
    });
    return sum.value(dtype());
  }

  AttentionCall c_;
  int64_t levels_, points_, channels_;
};

}  // namespace

Result ms_deform_attn(const AttentionCall& call) {
  const Definition d(call);
  return {d.output_shape(), call.weights.size(3) * call.weights.size(4), [d](const Shape& p) { return d.output(p); }};
}

std::map<std::string, Result> ms_deform_attn_backward(const AttentionCall& call, const Array& grad_output) {
  using By = Definition::By;
  const Definition d(call);
  const Array& grad = grad_output;
  require(grad.shape() == d.output_shape(), "grad_output does not have the output's shape");
  const int64_t channels = call.value.size(3);
  return {{"grad_value",
           {call.value.shape(), grad.size(1) * call.weights.size(3) * call.weights.size(4),
            [d, grad](const Shape& p) { return d.grad_value(grad, p); }}},
          {"grad_sampling_locations",
           {call.locations.shape(), channels,
            [d, grad](const Shape& p) { return d.grad_point(grad, p, p[5] == 0 ? By::x : By::y); }}},
          {"grad_attention_weights",
           {call.weights.shape(), channels, [d, grad](const Shape& p) { return d.grad_point(grad, p, By::weight); }}}};
}

}  // namespace recrash::reference
