// Bilinear sampling with zeros outside the map.
#pragma once

#include "ops/common/kernel.cuh"

namespace recrash::ops::inline RECRASH_TARGET {

template <class Real>
struct Corners {
  Real top_left, top_right, bottom_left, bottom_right;
};

// A position on a map, kept as whole cells and fractions, so that its precision does not depend on the map's size.
template <class Real>
struct Sample {
  int64_t row = 0, column = 0;  // of the top left corner; -1 off the edge
  Real down = 0, across = 0;
  bool top = false, bottom = false, left = false, right = false;  // which rows and columns are on the map

  // The position is (base_row + dy, base_column + dx). At or past -1 or the far edge, and at NaN, no corner counts.
  __device__ __forceinline__ Sample(int64_t base_row, Real dy, int64_t base_column, Real dx, int64_t height,
                                    int64_t width) {
    constexpr Real kFar = 1e18;  // fits int64_t with room for the base
    if (!(fabs(dy) < kFar && fabs(dx) < kFar)) return;
    const Real whole_y = floor(dy);
    const Real whole_x = floor(dx);
    const int64_t y = base_row + static_cast<int64_t>(whole_y);
    const int64_t x = base_column + static_cast<int64_t>(whole_x);
    if (y + (dy > whole_y) < 0 || x + (dx > whole_x) < 0 || y >= height || x >= width) return;
    row = y;
    column = x;
    down = dy - whole_y;
    across = dx - whole_x;
    top = y >= 0;
    bottom = y + 1 < height;
    left = x >= 0;
    right = x + 1 < width;
  }

  [[nodiscard]] __device__ __forceinline__ bool on_map() const { return top || bottom; }

  [[nodiscard]] __device__ __forceinline__ Corners<Real> weights() const {
    return {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across};
  }

  // `at` is the index of the top left corner, which may itself be off the map.
  template <class T>
  [[nodiscard]] __device__ __forceinline__ Corners<Real> load(const T* data, int64_t at, int64_t row_stride,
                                                              int64_t column_stride) const {
    return {top && left ? static_cast<Real>(data[at]) : 0,
            top && right ? static_cast<Real>(data[at + column_stride]) : 0,
            bottom && left ? static_cast<Real>(data[at + row_stride]) : 0,
            bottom && right ? static_cast<Real>(data[at + row_stride + column_stride]) : 0};
  }
};

template <class Real>
__device__ __forceinline__ Real blend(const Corners<Real>& weights, const Corners<Real>& values) {
  return weights.top_left * values.top_left + weights.top_right * values.top_right +
         weights.bottom_left * values.bottom_left + weights.bottom_right * values.bottom_right;
}

}  // namespace recrash::ops::inline RECRASH_TARGET
