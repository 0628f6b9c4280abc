// Launchers for the sparse kernels. A site's key is its row-major place in [batch, axes...].
#pragma once

#include "ops/common/target.hpp"

namespace recrash::ops {

// Output site o reads, through tap r, input x where o * output_step + r * dilation = x * input_step + padding.
// Every mode has this form; a transposed convolution's dilation and padding are negative.
struct SparseGeometry {
  struct Axis {
    int64_t input, output, kernel, output_step, input_step, padding, dilation;
  };

  int64_t batch, taps;
  int axes;
  Axis axis[3];
};

constexpr int64_t kNoSite = INT64_MAX;

inline namespace RECRASH_TARGET {

// A row outside the grid or the batch gets kNoSite.
template <class Index>
void encode_sites(const SparseGeometry& geometry, View<const Index, 2> indices, int64_t rows, int64_t* keys,
                  Stream stream);

template <class Index>
void decode_sites(const SparseGeometry& geometry, const int64_t* keys, int64_t sites, Index* indices, Stream stream);

// candidates [taps, rows]: the output site that each tap of each input feeds, or kNoSite.
void propose_sites(const SparseGeometry& geometry, const int64_t* keys, int64_t rows, int64_t* candidates,
                   Stream stream);

struct SortedSites {
  const int64_t* keys;
  const int64_t* rows;  // where each key was before the sort
  int64_t count;
};

void find_pairs(const SparseGeometry& geometry, SortedSites inputs, const int64_t* output_keys, int64_t sites,
                int32_t* pairs, Stream stream);

void mask_taps(View<const int32_t, 2> pairs, int64_t taps, int64_t sites, int64_t* masks, Stream stream);

// columns [sites, taps, channels]: the features that each tap reads, or zeros.
template <class T>
void gather_features(View<const T, 2> features, int64_t channels, View<const int32_t, 2> pairs, int64_t taps,
                     int64_t sites, T* columns, Stream stream);

}  // namespace RECRASH_TARGET
}  // namespace recrash::ops
