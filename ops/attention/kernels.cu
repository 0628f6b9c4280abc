#include "ops/attention/kernels.hpp"
#include "ops/common/bilinear.cuh"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// These channels share their sampling positions. Neighbouring threads take the next ones.
constexpr int kChannelsPerThread = 4;

template <class T>
__global__ void attention_forward(const AttentionCall<T> call, const int64_t items) {
  using Real = Wide<T>;
  int64_t item = work_item();
  if (item >= items) return;
  const int64_t first = take_axis(item, divide_up(call.channels, kChannelsPerThread)) * kChannelsPerThread;
  const int64_t count = call.channels - first;
  T* const output = call.output + item * call.channels + first;
  const int64_t head = take_axis(item, call.heads);
  const int64_t query = take_axis(item, call.queries);

  const auto value = call.value;
  const auto locations = call.locations;
  const auto weights = call.weights;
  const int64_t value_at = item * value.stride[0] + head * value.stride[2] + first * value.stride[3];
  const int64_t locations_at = item * locations.stride[0] + query * locations.stride[1] + head * locations.stride[2];
  const int64_t weights_at = item * weights.stride[0] + query * weights.stride[1] + head * weights.stride[2];

  Real sums[kChannelsPerThread] = {};
  for (int64_t level = 0; level < call.levels; ++level) {
    const int64_t height = call.shapes[2 * level];
    const int64_t width = call.shapes[2 * level + 1];
    const int64_t start = call.starts[level];
    for (int64_t point = 0; point < call.points; ++point) {
      const int64_t xy = locations_at + level * locations.stride[3] + point * locations.stride[4];
      const Real u = static_cast<Real>(locations.data[xy]) * static_cast<Real>(width) - Real{0.5};
      const Real v =
          static_cast<Real>(locations.data[xy + locations.stride[5]]) * static_cast<Real>(height) - Real{0.5};
      const Sample<Real> sample(0, v, 0, u, height, width);
      if (!sample.on_map()) continue;
      const Real weight = weights.data[weights_at + level * weights.stride[3] + point * weights.stride[4]];
      const int64_t corner = value_at + (start + sample.row * width + sample.column) * value.stride[1];
      const Corners<Real> shares = sample.weights();
#pragma unroll
      for (int c = 0; c < kChannelsPerThread; ++c) {
        if (c >= count) break;
        sums[c] += weight * blend(shares, sample.load(value.data, corner + c * value.stride[3], width * value.stride[1],
                                                      value.stride[1]));
      }
    }
  }
#pragma unroll
  for (int c = 0; c < kChannelsPerThread; ++c) {
    if (c < count) output[c] = static_cast<T>(sums[c]);
  }
}

}  // namespace

template <class T>
void attend(const AttentionCall<T>& call, Stream stream) {
  const int64_t items = call.batch * call.queries * call.heads * divide_up(call.channels, kChannelsPerThread);
  attention_forward<T><<<blocks_for(items), kBlockThreads, 0, stream>>>(call, items);
  check_launch("attention_forward");
}

#define RECRASH_INSTANTIATE(T) template void attend(const AttentionCall<T>&, Stream);
RECRASH_EACH_FLOAT_TYPE(RECRASH_INSTANTIATE)

}  // namespace recrash::ops::inline RECRASH_TARGET
