// Sites are found by binary search in sorted 64-bit keys. There is no table to fill up or to leave
// uninitialised, and no key that also means "empty".
#include "ops/common/kernel.cuh"
#include "ops/sparse/kernels.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

enum class Towards : std::uint8_t { input, output };

// The site at the other end of a tap, or kNoSite.
template <Towards kEnd>
__device__ __forceinline__ int64_t follow_tap(const SparseGeometry& g, int64_t key, int64_t tap) {
  constexpr bool kToInput = kEnd == Towards::input;
  int64_t result = 0;
  int64_t scale = 1;
#pragma unroll
  for (int a = 2; a >= 0; --a) {
    if (a >= g.axes) continue;
    const SparseGeometry::Axis& axis = g.axis[a];
    const int64_t from = take_axis(key, kToInput ? axis.output : axis.input);
    const int64_t shift = take_axis(tap, axis.kernel) * axis.dilation - axis.padding;
    const int64_t scaled = kToInput ? from * axis.output_step + shift : from * axis.input_step - shift;
    const int64_t step = kToInput ? axis.input_step : axis.output_step;
    const int64_t extent = kToInput ? axis.input : axis.output;
    if (scaled < 0 || scaled % step != 0 || scaled / step >= extent) return kNoSite;
    result += scaled / step * scale;
    scale *= extent;
  }
  return result + key * scale;
}

template <class Index>
__global__ void sparse_encode(const SparseGeometry g, const View<const Index, 2> indices, const int64_t rows,
                              int64_t* __restrict__ keys) {
  const int64_t row = work_item();
  if (row >= rows) return;
  int64_t key = 0;
#pragma unroll
  for (int a = 0; a <= 3; ++a) {
    if (a > g.axes || key == kNoSite) break;
    const int64_t extent = a == 0 ? g.batch : g.axis[a - 1].input;
    const int64_t position = indices.data[row * indices.stride[0] + a * indices.stride[1]];
    key = position >= 0 && position < extent ? key * extent + position : kNoSite;
  }
  keys[row] = key;
}

template <class Index>
__global__ void sparse_decode(const SparseGeometry g, const int64_t* __restrict__ keys, const int64_t sites,
                              Index* __restrict__ indices) {
  const int64_t site = work_item();
  if (site >= sites) return;
  int64_t key = keys[site];
  Index* const row = indices + site * (1 + g.axes);
#pragma unroll
  for (int a = 2; a >= 0; --a) {
    if (a < g.axes) row[1 + a] = static_cast<Index>(take_axis(key, g.axis[a].output));
  }
  row[0] = static_cast<Index>(key);
}

__global__ void sparse_propose(const SparseGeometry g, const int64_t* __restrict__ keys, const int64_t rows,
                               int64_t* __restrict__ candidates) {
  const int64_t item = work_item();
  if (item < g.taps * rows) candidates[item] = follow_tap<Towards::output>(g, keys[item % rows], item / rows);
}

__global__ void sparse_find_pairs(const SparseGeometry g, const SortedSites inputs,
                                  const int64_t* __restrict__ output_keys, const int64_t sites,
                                  int32_t* __restrict__ pairs) {
  const int64_t item = work_item();
  if (item >= g.taps * sites) return;
  const int64_t wanted = follow_tap<Towards::input>(g, output_keys[item % sites], item / sites);
  int64_t first = 0;
  for (int64_t left = wanted == kNoSite ? 0 : inputs.count; left > 1; left -= left / 2) {
    if (inputs.keys[first + left / 2] <= wanted) first += left / 2;
  }
  pairs[item] = inputs.keys[first] == wanted ? static_cast<int32_t>(inputs.rows[first]) : -1;
}

__global__ void sparse_mask_taps(const View<const int32_t, 2> pairs, const int64_t taps, const int64_t sites,
                                 int64_t* __restrict__ masks) {
  const int64_t site = work_item();
  if (site >= sites) return;
  int64_t mask = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    if (pairs.data[tap * pairs.stride[0] + site * pairs.stride[1]] >= 0) mask |= int64_t{1} << tap;
  }
  masks[site] = mask;
}

constexpr int64_t kChannelsPerThread = 8;

template <class T>
__global__ void sparse_gather(const View<const T, 2> features, const int64_t channels,
                              const View<const int32_t, 2> pairs, const int64_t taps, const int64_t items,
                              T* __restrict__ columns) {
  int64_t item = work_item();
  if (item >= items) return;
  const int64_t first = take_axis(item, divide_up(channels, kChannelsPerThread)) * kChannelsPerThread;
  T* const to = columns + item * channels;
  const int64_t tap = take_axis(item, taps);
  const int64_t row = pairs.data[tap * pairs.stride[0] + item * pairs.stride[1]];
  const int64_t last = least(channels, first + kChannelsPerThread);
  for (int64_t channel = first; channel < last; ++channel) {
    to[channel] = row < 0 ? T{0} : features.data[row * features.stride[0] + channel * features.stride[1]];
  }
}

}  // namespace

template <class Index>
void encode_sites(const SparseGeometry& geometry, View<const Index, 2> indices, int64_t rows, int64_t* keys,
                  Stream stream) {
  sparse_encode<Index><<<blocks_for(rows), kBlockThreads, 0, stream>>>(geometry, indices, rows, keys);
  check_launch("sparse_encode");
}

template <class Index>
void decode_sites(const SparseGeometry& geometry, const int64_t* keys, int64_t sites, Index* indices, Stream stream) {
  sparse_decode<Index><<<blocks_for(sites), kBlockThreads, 0, stream>>>(geometry, keys, sites, indices);
  check_launch("sparse_decode");
}

void propose_sites(const SparseGeometry& geometry, const int64_t* keys, int64_t rows, int64_t* candidates,
                   Stream stream) {
  sparse_propose<<<blocks_for(geometry.taps * rows), kBlockThreads, 0, stream>>>(geometry, keys, rows, candidates);
  check_launch("sparse_propose");
}

void find_pairs(const SparseGeometry& geometry, SortedSites inputs, const int64_t* output_keys, int64_t sites,
                int32_t* pairs, Stream stream) {
  sparse_find_pairs<<<blocks_for(geometry.taps * sites), kBlockThreads, 0, stream>>>(geometry, inputs, output_keys,
                                                                                     sites, pairs);
  check_launch("sparse_find_pairs");
}

void mask_taps(View<const int32_t, 2> pairs, int64_t taps, int64_t sites, int64_t* masks, Stream stream) {
  sparse_mask_taps<<<blocks_for(sites), kBlockThreads, 0, stream>>>(pairs, taps, sites, masks);
  check_launch("sparse_mask_taps");
}

template <class T>
void gather_features(View<const T, 2> features, int64_t channels, View<const int32_t, 2> pairs, int64_t taps,
                     int64_t sites, T* columns, Stream stream) {
  const int64_t items = sites * taps * divide_up(channels, kChannelsPerThread);
  sparse_gather<T><<<blocks_for(items), kBlockThreads, 0, stream>>>(features, channels, pairs, taps, items, columns);
  check_launch("sparse_gather");
}

template void encode_sites(const SparseGeometry&, View<const int32_t, 2>, int64_t, int64_t*, Stream);
template void encode_sites(const SparseGeometry&, View<const int64_t, 2>, int64_t, int64_t*, Stream);
template void decode_sites(const SparseGeometry&, const int64_t*, int64_t, int32_t*, Stream);
template void decode_sites(const SparseGeometry&, const int64_t*, int64_t, int64_t*, Stream);
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define RECRASH_INSTANTIATE(T) \
  template void gather_features(View<const T, 2>, int64_t, View<const int32_t, 2>, int64_t, int64_t, T*, Stream);
// NOLINTEND(bugprone-macro-parentheses)
RECRASH_EACH_FLOAT_TYPE(RECRASH_INSTANTIATE)

}  // namespace recrash::ops::inline RECRASH_TARGET
