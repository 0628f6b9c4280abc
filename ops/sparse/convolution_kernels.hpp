// Launchers for the sparse convolution's kernels.
#pragma once

#include "ops/sparse/rulebook_kernels.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

// Weights are rearranged into panels of this many output channels, padded with zeros: [taps, panels, Cin, kPanel].
constexpr int64_t kPanel = 32;

template <class T>
struct SparseProduct {
  Pairs pairs;
  int64_t in_channels, out_channels;
  const T* features;        // dense
  View<const T, 3> weight;  // [Cout, taps, Cin]
  View<const T, 1> bias;
  T* panels;  // workspace
  T* output;  // dense
};

// The whole convolution, skipping absent taps. For float and double, because it sums in the output.
template <class T>
void multiply_present_taps(const SparseProduct<T>& product, Stream stream);

// columns [sites, taps, channels]: the dense features that each tap reads, or zeros.
template <class T>
void gather_features(const T* features, int64_t channels, const Pairs& pairs, T* columns, Stream stream);

}  // namespace recrash::ops::inline RECRASH_TARGET
