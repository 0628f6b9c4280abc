#include "ops/attention/reference.hpp"

namespace recrash::reference {

Result ms_deform_attn(const Array& value, const Array& shapes, const Array& starts, const Array& locations,
                      const Array& weights) {
  const int64_t levels = shapes.size(0);
  const int64_t points = locations.size(4);
  const int64_t channels = value.size(3);
  const Shape each_point{value.size(0), locations.size(1), value.size(2), levels, points};
  require(weights.shape() == each_point && starts.count() == levels &&
              Shape(locations.shape().begin(), locations.shape().end() - 1) == each_point,
          "the arguments disagree on the batch, queries, heads, levels or points");
  for (int64_t level = 0; level < levels; ++level) {
    require(shapes.at(level, 0) >= 0 && shapes.at(level, 1) >= 0 && starts[level] >= 0 &&
                starts[level] + shapes.at(level, 0) * shapes.at(level, 1) <= static_cast<double>(value.size(1)),
            "a level lies outside value");
  }

  const auto element = [=](const Shape& p) {
    const int64_t head = p[2] / channels;
    Sum sum;
    for (int64_t level = 0; level < levels; ++level) {
      const int64_t height = shapes.integer(2 * level);
      const int64_t width = shapes.integer(2 * level + 1);
      const auto pixel = [&](int64_t row, int64_t column) {
        return value.at(p[0], starts.integer(level) + row * width + column, head, p[2] % channels);
      };
      for (int64_t point = 0; point < points; ++point) {
        const double u = locations.at(p[0], p[1], head, level, point, 0) * static_cast<double>(width) - 0.5;
        const double v = locations.at(p[0], p[1], head, level, point, 1) * static_cast<double>(height) - 0.5;
        add_sample(sum, weights.at(p[0], p[1], head, level, point), v, u, height, width,
                   position_error(value.dtype(), height, width), pixel);
      }
    }
    return sum.value(value.dtype());
  };
  return {{value.size(0), locations.size(1), value.size(2) * channels}, levels * points, element};
}

}  // namespace recrash::reference
