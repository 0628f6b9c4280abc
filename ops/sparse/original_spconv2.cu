// A reconstruction, from a written description, of how spconv 2.3 builds submanifold pairs.
// It is not upstream's code. Its defects are kept on purpose, and marked.
#include <algorithm>
#include <limits>

#include "ops/core/driver.hpp"
#include "ops/core/kernel.cuh"
#include "ops/core/original.hpp"
#include "ops/sparse/original.hpp"

namespace recrash::original {
namespace {

struct Grid {
  int axes, taps;
  int size[3], kernel[3], dilation[3];
};

// Keys are unsigned here only so that their wrapping is well defined.
template <class Key>
struct Table {
  static constexpr Key kEmpty = std::numeric_limits<Key>::max() / 2;

  Key* keys;
  int* rows;
  int64_t slots;

  [[nodiscard]] __device__ int64_t first_slot(Key key) const {
    return static_cast<int64_t>(((key * 0x9E3779B97F4A7C15ULL) >> 20) % slots);
  }

  __device__ void insert(Key key, int row) const {
    for (int64_t slot = first_slot(key);; slot = (slot + 1) % slots) {
      const Key found = atomicCAS(keys + slot, kEmpty, key);
      if (found != kEmpty && found != key) continue;
      rows[slot] = row;
      return;
    }
  }

  [[nodiscard]] __device__ int64_t find(Key key) const {
    for (int64_t slot = first_slot(key);; slot = (slot + 1) % slots) {
      if (keys[slot] == key) return slot;  // defect: also true of an empty slot, when the key is kEmpty
      if (keys[slot] == kEmpty) return -1;
    }
  }
};

// The key of the cell that a tap of this row reads. False if that cell is off the grid.
template <class Key>
__device__ bool neighbour_key(const Grid& grid, const int* row, int tap, Key& key) {
  key = static_cast<Key>(row[0]);
  int taps_after = grid.taps;
  for (int a = 0; a < grid.axes; ++a) {
    taps_after /= grid.kernel[a];
    const int position = row[1 + a] + (tap / taps_after % grid.kernel[a] - grid.kernel[a] / 2) * grid.dilation[a];
    if (position < 0 || position >= grid.size[a]) return false;
    key = key * grid.size[a] + position;
  }
  return true;
}

template <class Key>
__global__ void subm_insert_kernel(Grid grid, const int* indices, int64_t rows, Table<Key> table) {
  const int64_t row = ops::work_item();
  Key key;
  if (row < rows && neighbour_key(grid, indices + row * (1 + grid.axes), grid.taps / 2, key)) {
    table.insert(key, static_cast<int>(row));
  }
}

template <class Key>
__global__ void subm_pairs_kernel(Grid grid, const int* indices, int64_t rows, Table<Key> table, int* pairs,
                                  unsigned* masks) {
  const int64_t row = ops::work_item();
  if (row >= rows) return;
  pairs[grid.taps / 2 * rows + row] = static_cast<int>(row);
  atomicOr(masks + row, 1U << (grid.taps / 2));
  for (int tap = 0; tap < grid.taps / 2; ++tap) {
    Key key;
    if (!neighbour_key(grid, indices + row * (1 + grid.axes), tap, key)) continue;
    const int64_t slot = table.find(key);
    if (slot < 0) continue;
    const int other = table.rows[slot];
    const int opposite = grid.taps - 1 - tap;
    pairs[opposite * rows + other] = static_cast<int>(row);  // defect: `other` is never checked
    pairs[tap * rows + row] = other;
    atomicOr(masks + other, 1U << opposite);
    atomicOr(masks + row, 1U << tap);
  }
}

template <class Key>
void build_pairs(const Grid& grid, const at::Tensor& indices, const at::Tensor& pairs, const at::Tensor& masks) {
  const ops::DeviceScope device(indices);
  const int64_t rows = indices.size(0);
  const at::Tensor keys =
      indices.new_full({2 * rows}, static_cast<int64_t>(Table<Key>::kEmpty), sizeof(Key) == 4 ? at::kInt : at::kLong);
  const at::Tensor values = indices.new_empty({2 * rows});  // defect: never cleared
  const Table<Key> table{static_cast<Key*>(keys.data_ptr()), values.data_ptr<int>(), 2 * rows};
  const unsigned blocks = ops::blocks_for(rows);
  subm_insert_kernel<Key>
      <<<blocks, ops::kBlockThreads, 0, device.stream()>>>(grid, indices.data_ptr<int>(), rows, table);
  subm_pairs_kernel<Key><<<blocks, ops::kBlockThreads, 0, device.stream()>>>(
      grid, indices.data_ptr<int>(), rows, table, pairs.data_ptr<int>(), static_cast<unsigned*>(masks.data_ptr()));
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> spconv2_rulebook(const at::Tensor& indices, const RulebookSettings& settings,
                                                    bool int32_batch_size) {
  TORCH_CHECK(std::ranges::count(settings.output_shape(), 0) == 0, "the output's spatial shape reaches zero");
  const int64_t taps = element_count(settings.kernel_size);
  if (settings.mode != "submanifold" || taps > 32 || settings.spatial_shape.size() > 3) {
    throw Unsupported("spconv2 is reconstructed only for submanifold mode, with up to 3 axes and 32 taps");
  }
  Grid grid{static_cast<int>(settings.spatial_shape.size()), static_cast<int>(taps), {}, {}, {}};
  TORCH_CHECK(indices.size(1) == 1 + grid.axes, "indices must have ", 1 + grid.axes, " columns");
  TORCH_CHECK(indices.scalar_type() == at::kInt, "spconv takes only int32 indices");
  TORCH_CHECK(indices.size(0) > 0, "spconv needs a launch's blocks to be positive, but indices has 0 rows");
  if (!indices.is_contiguous()) throw Unsupported("spconv2 is reconstructed only for contiguous indices");
  TORCH_CHECK(taps % 2 == 1, "a submanifold kernel must be odd");
  for (int a = 0; a < grid.axes; ++a) {
    grid.size[a] = static_cast<int>(settings.spatial_shape[a]);
    grid.kernel[a] = static_cast<int>(settings.kernel_size[a]);
    grid.dilation[a] = static_cast<int>(settings.dilation[a]);
  }
  const at::Tensor pairs = indices.new_full({taps, indices.size(0)}, -1);
  const at::Tensor masks = indices.new_zeros({indices.size(0)});

  // Volatile, or the compiler could assume that the product does not wrap.
  const int64_t volume = element_count(settings.spatial_shape);
  const auto cells_in_32_bits = [&] {
    const volatile int cells = static_cast<int>(volume) * static_cast<int>(settings.batch_size);  // defect: wraps
    return cells;
  };
  if (volume < INT32_MAX && (int32_batch_size ? cells_in_32_bits() : volume * settings.batch_size) < INT32_MAX) {
    build_pairs<unsigned>(grid, indices, pairs, masks);
  } else {
    build_pairs<unsigned long long>(grid, indices, pairs, masks);
  }
  static_cast<void>(masks.sort());  // upstream's merge_sort: the first call that checks for errors
  return {indices, pairs};
}

}  // namespace recrash::original
