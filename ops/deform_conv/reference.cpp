#include "ops/deform_conv/reference.hpp"

#include <memory>
#include <utility>

namespace recrash::reference {
namespace {

// A gradient passes through two products and a rounded column buffer.
constexpr double kGradientRoundings = 32;

class Definition {
 public:
  explicit Definition(DeformConvCall call)
      : c_(std::move(call)),
        height_(c_.input.size(2)),
        width_(c_.input.size(3)),
        taps_(c_.weight.size(2) * c_.weight.size(3)),
        error_(position_error(dtype(), height_, width_)) {
    const int64_t channels = c_.input.size(1);
    const int64_t group_channels = c_.weight.size(1);
    require(taps_ > 0 && group_channels > 0 ? channels % group_channels == 0 : channels == 0 && taps_ > 0,
            "weight does not fit input");
    const int64_t groups = channels == 0 ? 1 : channels / group_channels;
    const int64_t deform_groups = c_.offset.size(1) / (2 * taps_);
    require(c_.weight.size(0) % groups == 0, "weight does not split into groups");
    require(deform_groups > 0 && channels % deform_groups == 0, "offset's channels do not fit input and weight");
    group_outputs_ = c_.weight.size(0) / groups;
    deform_channels_ = channels / deform_groups;
    output_ = {c_.input.size(0), c_.weight.size(0), output_size(0), output_size(1)};
    require(c_.offset.shape() == Shape{output_[0], 2 * deform_groups * taps_, output_[2], output_[3]},
            "offset does not fit the output");
    require(!c_.mask || c_.mask->shape() == Shape{output_[0], deform_groups * taps_, output_[2], output_[3]},
            "mask does not fit offset");
    require(!c_.bias || c_.bias->shape() == Shape{output_[1]}, "bias does not fit weight");
  }

  [[nodiscard]] const Shape& output_shape() const { return output_; }
  [[nodiscard]] int64_t taps() const { return taps_; }

  [[nodiscard]] Value output(const Shape& p) const {
    Sum sum;
    if (c_.bias) sum.add((*c_.bias)[p[1]]);
    for (int64_t in_group = 0; in_group < c_.weight.size(1); ++in_group) {
      const int64_t channel = p[1] / group_outputs_ * c_.weight.size(1) + in_group;
      for (int64_t k = 0; k < taps_; ++k) add_tap(sum, weight(p[1], channel, k), {p[0], p[2], p[3]}, channel, k);
    }
    return sum.value(dtype());
  }

  [[nodiscard]] Value grad_weight(const Array& grad, const Shape& p) const {
    const int64_t channel = p[0] / group_outputs_ * c_.weight.size(1) + p[1];
    Sum sum;
    for_each_pixel(0, output_[0], [&](const Pixel& o) {
      add_tap(sum, grad.at(o.image, p[0], o.y, o.x), o, channel, p[2] * c_.weight.size(3) + p[3]);
    });
    return sum.value(dtype(), kGradientRoundings);
  }

  [[nodiscard]] Value grad_bias(const Array& grad, const Shape& p) const {
    Sum sum;
    for_each_pixel(0, output_[0], [&](const Pixel& o) { sum.add(grad.at(o.image, p[0], o.y, o.x)); });
    return sum.value(dtype(), kGradientRoundings);
  }

  // Any tap of any pixel may land on the cell, so all are tried.
  [[nodiscard]] Value grad_input(const Array& grad, const Shape& p) const {
    Sum sum;
    for (int64_t k = 0; k < taps_; ++k) {
      for_each_pixel(p[0], p[0] + 1, [&](const Pixel& o) {
        const Position at = position(o, p[1] / deform_channels_, k);
        const double row_weight = 1 - std::abs(at.y - static_cast<double>(p[2]));
        const double column_weight = 1 - std::abs(at.x - static_cast<double>(p[3]));
        if (!(row_weight > 0 && column_weight > 0)) return;
        add_through_weights(sum, grad, o, p[1], k, at.mask, row_weight * column_weight);
      });
    }
    return sum.value(dtype(), kGradientRoundings);
  }

  enum class By : std::uint8_t { y, x, mask };

  // `slot` counts deform groups and taps together.
  [[nodiscard]] Value grad_sampling(const Array& grad, const Shape& p, int64_t slot, By by) const {
    const Pixel o{p[0], p[2], p[3]};
    const int64_t group = slot / taps_;
    const Position at = position(o, group, slot % taps_);
    Sum sum;
    for_each_corner(at.y, at.x, height_, width_, [&](int64_t row, int64_t column, double by_row, double by_column) {
      if (by == By::y) by_row = static_cast<double>(row) > at.y ? 1 : -1;
      if (by == By::x) by_column = static_cast<double>(column) > at.x ? 1 : -1;
      for (int64_t channel = group * deform_channels_; channel < (group + 1) * deform_channels_; ++channel) {
        const double scale = (by == By::mask ? 1 : at.mask) * c_.input.at(o.image, channel, row, column);
        add_through_weights(sum, grad, o, channel, slot % taps_, scale, by_row * by_column);
      }
    });
    return sum.value(dtype(), kGradientRoundings);
  }

 private:
  struct Pixel {
    int64_t image, y, x;
  };
  struct Position {
    double y, x, mask;
  };

  static int64_t on_axis(const Shape& values, std::size_t axis) { return values.at(values.size() == 1 ? 0 : axis); }
  [[nodiscard]] DType dtype() const { return c_.input.dtype(); }

  [[nodiscard]] int64_t output_size(std::size_t axis) const {
    const int64_t span = on_axis(c_.dilation, axis) * (c_.weight.size(2 + axis) - 1) + 1;
    const int64_t padded = c_.input.size(2 + axis) + 2 * on_axis(c_.padding, axis);
    require(padded >= span && on_axis(c_.stride, axis) > 0, "the output has no size");
    return (padded - span) / on_axis(c_.stride, axis) + 1;
  }

  [[nodiscard]] double weight(int64_t out_channel, int64_t channel, int64_t k) const {
    return c_.weight[(out_channel * c_.weight.size(1) + channel % c_.weight.size(1)) * taps_ + k];
  }

  [[nodiscard]] Position position(const Pixel& o, int64_t deform_group, int64_t k) const {
    const int64_t slot = deform_group * taps_ + k;
    const auto along = [&](int axis, int64_t out, int64_t tap) {
      const int64_t base =
          out * on_axis(c_.stride, axis) - on_axis(c_.padding, axis) + tap * on_axis(c_.dilation, axis);
      return static_cast<double>(base) + c_.offset.at(o.image, 2 * slot + axis, o.y, o.x);
    };
    return {along(0, o.y, k / c_.weight.size(3)), along(1, o.x, k % c_.weight.size(3)),
            c_.mask ? c_.mask->at(o.image, slot, o.y, o.x) : 1};
  }

  template <class Visit>
  void for_each_pixel(int64_t first_image, int64_t end_image, Visit visit) const {
    for (int64_t image = first_image; image < end_image; ++image) {
      for (int64_t y = 0; y < output_[2]; ++y) {
        for (int64_t x = 0; x < output_[3]; ++x) visit(Pixel{image, y, x});
      }
    }
  }

  void add_tap(Sum& sum, double scale, const Pixel& o, int64_t channel, int64_t k) const {
    const Position at = position(o, channel / deform_channels_, k);
    sum.add(0 * scale * at.mask);  // off the map the sample is 0, but a NaN weight still spreads
    add_sample(sum, scale * at.mask, at.y, at.x, height_, width_, error_,
               [&](int64_t row, int64_t column) { return c_.input.at(o.image, channel, row, column); });
  }

  // Adds scale x share x the gradient of one sample. Only `share` depends on the sample's position.
  void add_through_weights(Sum& sum, const Array& grad, const Pixel& o, int64_t channel, int64_t k, double scale,
                           double share) const {
    const int64_t first = channel / c_.weight.size(1) * group_outputs_;
    for (int64_t out = first; out < first + group_outputs_; ++out) {
      const double term = scale * weight(out, channel, k) * grad.at(o.image, out, o.y, o.x);
      sum.add(term * share, 2 * error_ * std::abs(term));
    }
  }

  DeformConvCall c_;
  int64_t height_, width_, taps_;
  double error_;
  int64_t group_outputs_ = 0, deform_channels_ = 0;
  Shape output_;
};

}  // namespace

Result deform_conv2d(const DeformConvCall& call) {
  const Definition d(call);
  return {d.output_shape(), call.weight.size(1) * d.taps(), [d](const Shape& p) { return d.output(p); }};
}

std::map<std::string, Result> deform_conv2d_backward(const DeformConvCall& call, const Array& grad_output) {
  using By = Definition::By;
  const Definition d(call);
  const Array& grad = grad_output;
  require(grad.shape() == d.output_shape(), "grad_output does not have the output's shape");
  const int64_t pixels = grad.size(2) * grad.size(3);
  const int64_t channel_pairs = call.weight.size(0) * call.weight.size(1);
  std::map<std::string, Result> results;
  results["grad_input"] = {call.input.shape(), (pixels + grad.size(1)) * d.taps(),
                           [d, grad](const Shape& p) { return d.grad_input(grad, p); }};
  results["grad_offset"] = {call.offset.shape(), channel_pairs, [d, grad](const Shape& p) {
                              return d.grad_sampling(grad, p, p[1] / 2, p[1] % 2 == 0 ? By::y : By::x);
                            }};
  results["grad_weight"] = {call.weight.shape(), grad.size(0) * pixels,
                            [d, grad](const Shape& p) { return d.grad_weight(grad, p); }};
  if (call.bias) {
    results["grad_bias"] = {call.bias->shape(), grad.size(0) * pixels,
                            [d, grad](const Shape& p) { return d.grad_bias(grad, p); }};
  }
  if (call.mask) {
    results["grad_mask"] = {call.mask->shape(), channel_pairs,
                            [d, grad](const Shape& p) { return d.grad_sampling(grad, p, p[1], By::mask); }};
  }
  return results;
}

}  // namespace recrash::reference
