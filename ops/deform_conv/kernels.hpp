// Launchers for the convolution's kernels. They work on a tile: a run of output pixels, counted through the whole
// batch. Columns are [groups, tile, taps, a group's channels], and rows are [output channels, tile].
#pragma once

#include "ops/deform_conv/geometry.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

// Which of the input's channels a buffer of columns holds.
struct ColumnChannels {
  Range channels;
  int64_t per_group;
  int64_t per_run;  // a run's channels lie in one group and one deform group
};

// A part of grad_input that is summed at full precision before it is rounded: [images, cells, channels].
struct Slab {
  Range images, cells;
  ColumnChannels held;
};

template <class T>
struct DeformConvKernels {
  // Some of the input with its channels last, so that one access reads several: [cells, channels], with cells counted
  // through the whole batch. It is a cache. A sample that falls outside it reads the input itself.
  struct Window {
    Range cells;
    const T* data;
  };

  struct Inputs {
    DeformConvGeometry geometry;
    ColumnChannels all;
    View<const T, 4> input, offset, mask;
    Window window;
  };

  static void fill_window(const Inputs& inputs, Range cells, T* window, Stream stream);
  // The masked samples.
  static void gather_columns(const Inputs& inputs, Range tile, T* columns, Stream stream);
  // Adds the bias to the rows, and writes them into the dense output.
  static void store_output(const DeformConvGeometry& geometry, Range tile, const T* rows, View<const T, 1> bias,
                           T* output, Stream stream);
  // Copies these channels of grad_output into the rows.
  static void load_gradient(const DeformConvGeometry& geometry, Range tile, View<const T, 4> grad_output,
                            Range channels, T* rows, Stream stream);
  // Into the dense gradients. Either may be null.
  static void offset_gradient(const Inputs& inputs, Range tile, const T* grad_columns, T* grad_offset, T* grad_mask,
                              Stream stream);
  // Adds into the slab's sums.
  static void input_gradient(const Inputs& inputs, Range tile, const T* grad_columns, const Slab& slab, Wide<T>* sums,
                             Stream stream);
};

}  // namespace recrash::ops::inline RECRASH_TARGET
