// Launchers for the convolution's kernels. They work on a tile: a run of output pixels, counted
// through the whole batch. A tile's buffers are matrices with one column for each of its pixels.
#pragma once

#include <type_traits>

#include "ops/deform_conv/geometry.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

struct Range {
  int64_t first, count;
};

// A part of grad_input that is summed at full precision before it is rounded: [images, channels, cells].
// Its channels lie in one group and one deform group.
struct Slab {
  Range images, channels, cells;
};

template <class T>
struct DeformConvKernels {
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  struct Inputs {
    DeformConvGeometry geometry;
    View<const T, 4> input, offset, mask;
  };

  // columns [C*K, tile]: the masked samples.
  static void gather_columns(const Inputs& inputs, Range tile, T* columns, Stream stream);
  // Adds the bias to product [Co, tile], and writes it into the dense output.
  static void store_output(const DeformConvGeometry& geometry, Range tile, const T* product, View<const T, 1> bias,
                           T* output, Stream stream);
  // rows [channels, tile]: these channels of grad_output.
  static void load_gradient(const DeformConvGeometry& geometry, Range tile, View<const T, 4> grad_output,
                            Range channels, T* rows, Stream stream);
  // From grad_columns [C*K, tile], into the dense gradients. grad_mask is null if there is no mask.
  static void offset_gradient(const Inputs& inputs, Range tile, const T* grad_columns, T* grad_offset, T* grad_mask,
                              Stream stream);
  // From grad_columns [slab channels*K, tile], added into the slab's sums.
  static void input_gradient(const Inputs& inputs, Range tile, const T* grad_columns, const Slab& slab, Sum* sums,
                             Stream stream);
};

}  // namespace recrash::ops::inline RECRASH_TARGET
