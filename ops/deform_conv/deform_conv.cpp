#include "ops/deform_conv/deform_conv.hpp"

#include "ops/common/driver.hpp"
#include "ops/common/gemm.hpp"
#include "ops/deform_conv/checks.hpp"
#include "ops/deform_conv/kernels.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// Calls visit(piece) for consecutive pieces of `whole`, none longer than `length`.
template <class Visit>
void for_each_piece(Range whole, int64_t length, Visit visit) {
  for (int64_t done = 0; done < whole.count; done += length) {
    visit(Range{whole.first + done, std::min(length, whole.count - done)});
  }
}

// The start of a flat buffer, as a dense tensor of this shape.
at::Tensor front(const at::Tensor& buffer, at::IntArrayRef shape) {
  return buffer.narrow(0, 0, c10::multiply_integers(shape)).view(shape);
}

// Each tile is one matrix product a group: [Co/G, C/G*K] weights by [C/G*K, tile] columns.
template <class T>
class Convolution {
 public:
  Convolution(const DeformConvGeometry& geometry, const at::Tensor& input, const at::Tensor& offset,
              const at::Tensor& weight, const at::Tensor& mask)
      : device_(input),
        g_(geometry),
        inputs_{geometry, view_of<const T, 4>(input), view_of<const T, 4>(offset), view_of<const T, 4>(mask)},
        group_outputs_(g_.out_channels / g_.groups),
        group_rows_(g_.channels / g_.groups * g_.taps),
        tile_length_(tile_length(g_.batch * image_pixels(), (g_.channels * g_.taps + g_.out_channels) * sizeof(T))),
        weights_(weight.reshape({g_.groups, group_outputs_, group_rows_})),
        columns_(input.new_empty({g_.channels * g_.taps * tile_length_})),
        rows_(input.new_empty({g_.out_channels * tile_length_})) {}

  void forward(const at::Tensor& bias, const at::Tensor& output) const {
    for_each_tile({0, g_.batch}, [&](Range tile) {
      Kernels::gather_columns(inputs_, tile, data(columns_), stream());
      multiply_into(rows(tile), weights_, columns(tile));
      Kernels::store_output(g_, tile, data(rows_), view_of<const T, 1>(bias), data(output), stream());
    });
  }

  void offset_gradient(const at::Tensor& grad_output, const at::Tensor& grad_offset,
                       const at::Tensor& grad_mask) const {
    for_each_tile({0, g_.batch}, [&](Range tile) {
      load_gradient(grad_output, tile, {0, g_.out_channels});
      multiply_into(columns(tile), weights_.mT(), rows(tile));
      Kernels::offset_gradient(inputs_, tile, data(columns_), data(grad_offset),
                               grad_mask.defined() ? data(grad_mask) : nullptr, stream());
    });
  }

  [[nodiscard]] at::Tensor weight_gradient(const at::Tensor& grad_output) const {
    const at::Tensor sum = weights_.new_zeros(weights_.sizes(), kSumType);
    const at::Tensor part = weights_.new_empty(weights_.sizes());
    for_each_tile({0, g_.batch}, [&](Range tile) {
      load_gradient(grad_output, tile, {0, g_.out_channels});
      Kernels::gather_columns(inputs_, tile, data(columns_), stream());
      multiply_into(part, rows(tile), columns(tile).mT());
      sum.add_(part);
    });
    return part.copy_(sum);
  }

  // Any pixel may sample any cell of its image, and half-precision atomics would lose small terms.
  // So grad_input is summed in a wider type, one bounded slab at a time.
  void input_gradient(const at::Tensor& grad_output, const at::Tensor& grad_input) const {
    if (grad_input.numel() == 0) return;
    const int64_t plane = g_.y.input * g_.x.input;
    const int64_t room = std::min<int64_t>(kTileBytes / sizeof(Sum), grad_input.numel());
    const at::Tensor buffer = grad_input.new_empty({room}, kSumType);
    const at::Tensor planes = grad_input.view({g_.batch, g_.channels, plane});
    for (int64_t first = 0; first < g_.channels;) {
      const auto left_in = [&](int64_t groups) { return g_.channels / groups - first % (g_.channels / groups); };
      const int64_t count =
          std::min({left_in(g_.groups), left_in(g_.deform_groups), std::max<int64_t>(room / plane, 1)});
      for_each_piece({0, g_.batch}, std::max<int64_t>(room / (count * plane), 1), [&](Range images) {
        for_each_piece({0, plane}, room, [&](Range cells) {
          const at::Tensor sums = front(buffer, {images.count, count, cells.count}).zero_();
          add_to_slab(grad_output, {images, {first, count}, cells}, sums);
          planes.narrow(0, images.first, images.count)
              .narrow(1, first, count)
              .narrow(2, cells.first, cells.count)
              .copy_(sums);
        });
      });
      first += count;
    }
  }

 private:
  using Kernels = DeformConvKernels<T>;
  using Sum = typename Kernels::Sum;
  static constexpr at::ScalarType kSumType = c10::CppTypeToScalarType<Sum>::value;

  static T* data(const at::Tensor& tensor) { return tensor.data_ptr<T>(); }
  [[nodiscard]] Stream stream() const { return device_.stream(); }
  [[nodiscard]] int64_t image_pixels() const { return g_.y.output * g_.x.output; }
  [[nodiscard]] at::Tensor columns(Range tile) const { return front(columns_, {g_.groups, group_rows_, tile.count}); }
  [[nodiscard]] at::Tensor rows(Range tile) const { return front(rows_, {g_.groups, group_outputs_, tile.count}); }

  template <class Visit>
  void for_each_tile(Range images, Visit visit) const {
    for_each_piece({images.first * image_pixels(), images.count * image_pixels()}, tile_length_, visit);
  }

  void load_gradient(const at::Tensor& grad_output, Range tile, Range channels) const {
    Kernels::load_gradient(g_, tile, view_of<const T, 4>(grad_output), channels, data(rows_), stream());
  }

  void add_to_slab(const at::Tensor& grad_output, const Slab& slab, const at::Tensor& sums) const {
    const int64_t first_row = slab.channels.first * g_.taps;
    const int64_t slab_rows = slab.channels.count * g_.taps;
    const int64_t group = first_row / group_rows_;
    const at::Tensor weights = weights_.narrow(0, group, 1).narrow(2, first_row % group_rows_, slab_rows).mT();
    for_each_tile(slab.images, [&](Range tile) {
      load_gradient(grad_output, tile, {group * group_outputs_, group_outputs_});
      multiply_into(front(columns_, {1, slab_rows, tile.count}), weights,
                    front(rows_, {1, group_outputs_, tile.count}));
      Kernels::input_gradient(inputs_, tile, data(columns_), slab, sums.data_ptr<Sum>(), stream());
    });
  }

  DeviceScope device_;
  DeformConvGeometry g_;
  typename Kernels::Inputs inputs_;
  int64_t group_outputs_, group_rows_, tile_length_;
  at::Tensor weights_, columns_, rows_;
};

}  // namespace

at::Tensor deform_conv2d(const at::Tensor& input, const at::Tensor& offset, const at::Tensor& weight,
                         const std::optional<at::Tensor>& bias, at::IntArrayRef stride, at::IntArrayRef padding,
                         at::IntArrayRef dilation, const std::optional<at::Tensor>& mask) {
  const at::Tensor given_bias = bias.value_or(at::Tensor());
  const at::Tensor given_mask = mask.value_or(at::Tensor());
  const auto g = check_deform_conv2d(input, offset, weight, given_bias, stride, padding, dilation, given_mask, {});
  at::Tensor output = input.new_empty({g.batch, g.out_channels, g.y.output, g.x.output});
  RECRASH_WITH_FLOAT_TYPE(
      input, [&] { Convolution<scalar_t>(g, input, offset, weight, given_mask).forward(given_bias, output); });
  return output;
}

DeformConvGradients deform_conv2d_backward(const at::Tensor& grad_output, const at::Tensor& input,
                                           const at::Tensor& offset, const at::Tensor& weight,
                                           const std::optional<at::Tensor>& bias, at::IntArrayRef stride,
                                           at::IntArrayRef padding, at::IntArrayRef dilation,
                                           const std::optional<at::Tensor>& mask) {
  const at::Tensor given_bias = bias.value_or(at::Tensor());
  const at::Tensor given_mask = mask.value_or(at::Tensor());
  const auto g =
      check_deform_conv2d(input, offset, weight, given_bias, stride, padding, dilation, given_mask, grad_output);
  const at::Tensor grad_input = input.new_empty(input.sizes());
  const at::Tensor grad_offset = input.new_empty(offset.sizes());
  const at::Tensor grad_mask = given_mask.defined() ? input.new_empty(given_mask.sizes()) : at::Tensor();
  const at::Tensor grad_bias = given_bias.defined() ? grad_output.sum({0, 2, 3}) : at::Tensor();
  at::Tensor grad_weight;
  RECRASH_WITH_FLOAT_TYPE(input, [&] {
    const Convolution<scalar_t> convolution(g, input, offset, weight, given_mask);
    convolution.offset_gradient(grad_output, grad_offset, grad_mask);
    convolution.input_gradient(grad_output, grad_input);
    grad_weight = convolution.weight_gradient(grad_output).view(weight.sizes());
  });
  return {grad_input, grad_offset, grad_weight, grad_bias, grad_mask};
}

RECRASH_REGISTER_OP(deform_conv2d,
                    "(Tensor input, Tensor offset, Tensor weight, Tensor? bias=None, int[2] stride=1, "
                    "int[2] padding=0, int[2] dilation=1, Tensor? mask=None) -> Tensor")
RECRASH_REGISTER_OP(deform_conv2d_backward,
                    "(Tensor grad_output, Tensor input, Tensor offset, Tensor weight, Tensor? bias=None, "
                    "int[2] stride=1, int[2] padding=0, int[2] dilation=1, Tensor? mask=None) "
                    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)")

}  // namespace recrash::ops::inline RECRASH_TARGET
