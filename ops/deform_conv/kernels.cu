#include "ops/common/bilinear.cuh"
#include "ops/deform_conv/kernels.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// Neighbouring threads take neighbouring pixels, so that their accesses coalesce. Each then walks
// this many channels, which share one sampling position.
constexpr int64_t kChannelsPerThread = 16;

template <class T>
using Inputs = typename DeformConvKernels<T>::Inputs;

struct Pixel {
  int64_t in_tile, image, y, x;
};

// Takes the pixel off a work item, leaving the rest in `item`.
__device__ __forceinline__ Pixel take_pixel(int64_t& item, const DeformConvGeometry& g, Range tile) {
  const int64_t in_tile = take_axis(item, tile.count);
  int64_t rest = tile.first + in_tile;
  const int64_t x = take_axis(rest, g.x.output);
  const int64_t y = take_axis(rest, g.y.output);
  return {in_tile, rest, y, x};
}

template <class T>
__device__ __forceinline__ Wide<T> read(const View<const T, 4>& view, const Pixel& pixel, int64_t channel) {
  const int64_t* const stride = view.stride;
  return view.data[pixel.image * stride[0] + channel * stride[1] + pixel.y * stride[2] + pixel.x * stride[3]];
}

__device__ __forceinline__ int64_t dense_index(const DeformConvGeometry& g, const Pixel& pixel, int64_t channel,
                                               int64_t channels) {
  return ((pixel.image * channels + channel) * g.y.output + pixel.y) * g.x.output + pixel.x;
}

// Where one tap of one output pixel samples the channels of one deform group.
template <class T>
struct Tap {
  Sample<Wide<T>> sample;
  Wide<T> mask;
  int64_t corner;  // the index in input of the sample's top left corner, in channel 0

  __device__ __forceinline__ Tap(const Inputs<T>& in, const Pixel& pixel, int64_t deform_group, int64_t tap)
      : Tap(in, in.geometry.y, in.geometry.x, pixel, deform_group * in.geometry.taps + tap, tap) {}

  [[nodiscard]] __device__ __forceinline__ Corners<Wide<T>> values(const View<const T, 4>& input,
                                                                   int64_t channel) const {
    return sample.load(input.data, corner + channel * input.stride[1], input.stride[2], input.stride[3]);
  }

 private:
  __device__ __forceinline__ Tap(const Inputs<T>& in, const DeformConvGeometry::Axis& y,
                                 const DeformConvGeometry::Axis& x, const Pixel& pixel, int64_t slot, int64_t tap)
      : sample(pixel.y * y.stride - y.padding + tap / x.kernel * y.dilation, read(in.offset, pixel, 2 * slot),
               pixel.x * x.stride - x.padding + tap % x.kernel * x.dilation, read(in.offset, pixel, 2 * slot + 1),
               y.input, x.input),
        mask(in.mask.data != nullptr ? read(in.mask, pixel, slot) : 1),
        corner(pixel.image * in.input.stride[0] + sample.row * in.input.stride[2] +
               sample.column * in.input.stride[3]) {}
};

template <class T>
__global__ void deform_gather_columns(const Inputs<T> in, const Range tile, const int64_t group_channels,
                                      const int64_t items, T* __restrict__ columns) {
  int64_t item = work_item();
  if (item >= items) return;
  const Pixel pixel = take_pixel(item, in.geometry, tile);
  const int64_t taps = in.geometry.taps;
  const int64_t k = take_axis(item, taps);
  const int64_t in_group = take_axis(item, divide_up(group_channels, kChannelsPerThread)) * kChannelsPerThread;
  const int64_t first = item * group_channels + in_group;
  const int64_t last = first + least(kChannelsPerThread, group_channels - in_group);

  const Tap<T> tap(in, pixel, item, k);
  const auto weights = tap.sample.weights();
  const View<const T, 4> input = in.input;
  int64_t to = (first * taps + k) * tile.count + pixel.in_tile;
  for (int64_t channel = first; channel < last; ++channel, to += taps * tile.count) {
    columns[to] = static_cast<T>(tap.mask * blend(weights, tap.values(input, channel)));
  }
}

template <class T>
__global__ void deform_store_output(const DeformConvGeometry g, const Range tile, const T* __restrict__ product,
                                    const View<const T, 1> bias, const int64_t items, T* __restrict__ output) {
  int64_t item = work_item();
  if (item >= items) return;
  const Pixel pixel = take_pixel(item, g, tile);
  const int64_t last = least(g.out_channels, (item + 1) * kChannelsPerThread);
  for (int64_t channel = item * kChannelsPerThread; channel < last; ++channel) {
    Wide<T> value = product[channel * tile.count + pixel.in_tile];
    if (bias.data != nullptr) value += static_cast<Wide<T>>(bias.data[channel * bias.stride[0]]);
    output[dense_index(g, pixel, channel, g.out_channels)] = static_cast<T>(value);
  }
}

template <class T>
__global__ void deform_load_gradient(const DeformConvGeometry g, const Range tile, const View<const T, 4> grad_output,
                                     const Range channels, const int64_t items, T* __restrict__ rows) {
  int64_t item = work_item();
  if (item >= items) return;
  const Pixel pixel = take_pixel(item, g, tile);
  const int64_t last = least(channels.count, (item + 1) * kChannelsPerThread);
  for (int64_t row = item * kChannelsPerThread; row < last; ++row) {
    rows[row * tile.count + pixel.in_tile] = static_cast<T>(read(grad_output, pixel, channels.first + row));
  }
}

// A thread owns its elements of both gradients, so it needs no atomics.
template <class T>
__global__ void deform_offset_gradient(const Inputs<T> in, const Range tile, const T* __restrict__ grad_columns,
                                       const int64_t items, T* __restrict__ grad_offset, T* __restrict__ grad_mask) {
  using Real = Wide<T>;
  int64_t item = work_item();
  if (item >= items) return;
  const DeformConvGeometry& g = in.geometry;
  const Pixel pixel = take_pixel(item, g, tile);
  const int64_t slot = item;
  const int64_t k = take_axis(item, g.taps);
  const int64_t group_channels = g.channels / g.deform_groups;
  const Tap<T> tap(in, pixel, item, k);

  Corners<Real> sum{};  // over channels, of gradient x value
  const View<const T, 4> input = in.input;
  const int64_t last = tap.sample.on_map() ? (item + 1) * group_channels : 0;
  for (int64_t channel = item * group_channels; channel < last; ++channel) {
    const Real gradient = grad_columns[(channel * g.taps + k) * tile.count + pixel.in_tile];
    const Corners<Real> values = tap.values(input, channel);
    sum.top_left += gradient * values.top_left;
    sum.top_right += gradient * values.top_right;
    sum.bottom_left += gradient * values.bottom_left;
    sum.bottom_right += gradient * values.bottom_right;
  }
  const Real down = tap.sample.down;
  const Real across = tap.sample.across;
  const Corners<Real> by_y{across - 1, -across, 1 - across, across};
  const Corners<Real> by_x{down - 1, 1 - down, -down, down};
  const int64_t slots = g.deform_groups * g.taps;
  grad_offset[dense_index(g, pixel, 2 * slot, 2 * slots)] = static_cast<T>(tap.mask * blend(by_y, sum));
  grad_offset[dense_index(g, pixel, 2 * slot + 1, 2 * slots)] = static_cast<T>(tap.mask * blend(by_x, sum));
  if (grad_mask != nullptr) {
    grad_mask[dense_index(g, pixel, slot, slots)] = static_cast<T>(blend(tap.sample.weights(), sum));
  }
}

template <class T>
__global__ void deform_input_gradient(const Inputs<T> in, const Range tile, const T* __restrict__ grad_columns,
                                      const Slab slab, const int64_t items, Wide<T>* sums) {
  int64_t item = work_item();
  if (item >= items) return;
  const DeformConvGeometry& g = in.geometry;
  const Pixel pixel = take_pixel(item, g, tile);
  const int64_t k = take_axis(item, g.taps);
  const Tap<T> tap(in, pixel, slab.channels.first / (g.channels / g.deform_groups), k);
  const auto& sample = tap.sample;
  const auto weights = sample.weights();

  const int64_t cells = slab.cells.count;
  const int64_t top = sample.row * g.x.input + sample.column - slab.cells.first;
  const int64_t bottom = top + g.x.input;
  const Corners<bool> inside{sample.top && sample.left && top >= 0 && top < cells,
                             sample.top && sample.right && top + 1 >= 0 && top + 1 < cells,
                             sample.bottom && sample.left && bottom >= 0 && bottom < cells,
                             sample.bottom && sample.right && bottom + 1 >= 0 && bottom + 1 < cells};
  const int64_t taps = g.taps;
  const int64_t first_plane = (pixel.image - slab.images.first) * slab.channels.count;
  const int64_t last = least(slab.channels.count, (item + 1) * kChannelsPerThread);
  for (int64_t channel = item * kChannelsPerThread; channel < last; ++channel) {
    const Wide<T> gradient =
        tap.mask * static_cast<Wide<T>>(grad_columns[(channel * taps + k) * tile.count + pixel.in_tile]);
    Wide<T>* const plane = sums + (first_plane + channel) * cells;
    if (inside.top_left) atomicAdd(plane + top, gradient * weights.top_left);
    if (inside.top_right) atomicAdd(plane + top + 1, gradient * weights.top_right);
    if (inside.bottom_left) atomicAdd(plane + bottom, gradient * weights.bottom_left);
    if (inside.bottom_right) atomicAdd(plane + bottom + 1, gradient * weights.bottom_right);
  }
}

}  // namespace

template <class T>
void DeformConvKernels<T>::gather_columns(const Inputs& inputs, Range tile, T* columns, Stream stream) {
  const DeformConvGeometry& g = inputs.geometry;
  const int64_t group_channels = g.channels / g.deform_groups;
  const int64_t items = tile.count * g.taps * divide_up(group_channels, kChannelsPerThread) * g.deform_groups;
  deform_gather_columns<T>
      <<<blocks_for(items), kBlockThreads, 0, stream>>>(inputs, tile, group_channels, items, columns);
  check_launch("deform_gather_columns");
}

template <class T>
void DeformConvKernels<T>::store_output(const DeformConvGeometry& geometry, Range tile, const T* product,
                                        View<const T, 1> bias, T* output, Stream stream) {
  const int64_t items = tile.count * divide_up(geometry.out_channels, kChannelsPerThread);
  deform_store_output<T><<<blocks_for(items), kBlockThreads, 0, stream>>>(geometry, tile, product, bias, items, output);
  check_launch("deform_store_output");
}

template <class T>
void DeformConvKernels<T>::load_gradient(const DeformConvGeometry& geometry, Range tile, View<const T, 4> grad_output,
                                         Range channels, T* rows, Stream stream) {
  const int64_t items = tile.count * divide_up(channels.count, kChannelsPerThread);
  deform_load_gradient<T>
      <<<blocks_for(items), kBlockThreads, 0, stream>>>(geometry, tile, grad_output, channels, items, rows);
  check_launch("deform_load_gradient");
}

template <class T>
void DeformConvKernels<T>::offset_gradient(const Inputs& inputs, Range tile, const T* grad_columns, T* grad_offset,
                                           T* grad_mask, Stream stream) {
  const int64_t items = tile.count * inputs.geometry.taps * inputs.geometry.deform_groups;
  deform_offset_gradient<T>
      <<<blocks_for(items), kBlockThreads, 0, stream>>>(inputs, tile, grad_columns, items, grad_offset, grad_mask);
  check_launch("deform_offset_gradient");
}

template <class T>
void DeformConvKernels<T>::input_gradient(const Inputs& inputs, Range tile, const T* grad_columns, const Slab& slab,
                                          Sum* sums, Stream stream) {
  const int64_t items = tile.count * inputs.geometry.taps * divide_up(slab.channels.count, kChannelsPerThread);
  deform_input_gradient<T>
      <<<blocks_for(items), kBlockThreads, 0, stream>>>(inputs, tile, grad_columns, slab, items, sums);
  check_launch("deform_input_gradient");
}

#define RECRASH_INSTANTIATE(T) template struct DeformConvKernels<T>;
RECRASH_EACH_FLOAT_TYPE(RECRASH_INSTANTIATE)

}  // namespace recrash::ops::inline RECRASH_TARGET
