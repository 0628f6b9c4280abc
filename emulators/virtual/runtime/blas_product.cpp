#include "emulators/virtual/runtime/blas_product.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

namespace recrash::vgpu {
namespace {

class BlasBfloat16 {
 public:
  BlasBfloat16() = default;
  explicit BlasBfloat16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    bits_ = std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // Ties go to even.
  }
  operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_ = 0;
};

template <class Visitor>
auto with_elements(void* address, BlasType type, Visitor visit) {
  if (type == BlasType::kDouble) return visit(static_cast<double*>(address));
  if (type == BlasType::kHalf) return visit(static_cast<_Float16*>(address));
  if (type == BlasType::kBfloat16) return visit(static_cast<BlasBfloat16*>(address));
  return visit(static_cast<float*>(address));
}

// Three tiles fit in the second-level cache, and a patch of sums in the registers.
constexpr int kTile = 128, kPatchColumns = 4;

// Tiles are column-major.
template <class Sum>
using BlasTile = Sum[kTile][kTile];

struct TileSpan {
  std::int64_t row, column;
  int rows, columns;
};

int tile_size(std::int64_t start, std::int64_t end) {
  return static_cast<int>(std::min<std::int64_t>(kTile, end - start));
}

template <class Visitor>
void for_each_element(const BlasMatrix& matrix, TileSpan span, Visitor visit) {
  with_elements(matrix.first, matrix.type, [&](auto* first) {
    for (int column = 0; column < span.columns; ++column) {
      auto* top = first + span.row * matrix.row_step + (span.column + column) * matrix.column_step;
      for (int row = 0; row < span.rows; ++row) visit(top[row * matrix.row_step], row, column);
    }
  });
}

template <class Sum>
void load(const BlasMatrix& matrix, TileSpan span, BlasTile<Sum>& tile) {
  for_each_element(matrix, span, [&](auto value, int row, int column) { tile[column][row] = static_cast<Sum>(value); });
}

// Works on whole patches. What that leaves outside `span` is never stored.
template <class Sum>
void accumulate(const BlasTile<Sum>& a, const BlasTile<Sum>& b, BlasTile<Sum>& sums, TileSpan span, int depth) {
  constexpr int kPatchRows = 64 / sizeof(Sum);
  for (int column = 0; column < span.columns; column += kPatchColumns) {
    for (int row = 0; row < span.rows; row += kPatchRows) {
      Sum patch[kPatchColumns][kPatchRows] = {};
      for (int step = 0; step < depth; ++step) {
#pragma GCC unroll 4
        for (int j = 0; j < kPatchColumns; ++j) {
#pragma GCC unroll 2
          for (int i = 0; i < kPatchRows; ++i) patch[j][i] += a[step][row + i] * b[column + j][step];
        }
      }
      for (int j = 0; j < kPatchColumns; ++j) {
        for (int i = 0; i < kPatchRows; ++i) sums[column + j][row + i] += patch[j][i];
      }
    }
  }
}

template <class Sum>
void multiply_tiles(const BlasProduct& product) {
  struct Tiles {
    BlasTile<Sum> a, b, sums;
  };
  static thread_local const auto tiles = std::make_unique<Tiles>();
  const auto alpha = static_cast<Sum>(product.alpha), beta = static_cast<Sum>(product.beta);
  for (std::int64_t column = 0; column < product.n; column += kTile) {
    for (std::int64_t row = 0; row < product.m; row += kTile) {
      const TileSpan span{row, column, tile_size(row, product.m), tile_size(column, product.n)};
      for (int j = 0; j < span.columns; ++j) std::fill_n(tiles->sums[j], span.rows, 0);
      for (std::int64_t step = 0; step < product.k; step += kTile) {
        const int depth = tile_size(step, product.k);
        load<Sum>(product.a, {row, step, span.rows, depth}, tiles->a);
        load<Sum>(product.b, {step, column, depth, span.columns}, tiles->b);
        accumulate<Sum>(tiles->a, tiles->b, tiles->sums, span, depth);
      }
      for_each_element(product.c, span, [&]<class Element>(Element& element, int i, int j) {
        const Sum old = beta == 0 ? 0 : beta * static_cast<Sum>(element);
        element = static_cast<Element>(alpha * tiles->sums[j][i] + old);
      });
    }
  }
}

}  // namespace

double read_blas_scalar(const void* address, BlasType type) {
  return with_elements(const_cast<void*>(address), type, [](auto* value) { return static_cast<double>(*value); });
}

void compute_product(const BlasProduct& product) {
  if (product.c.type == BlasType::kDouble) return multiply_tiles<double>(product);
  multiply_tiles<float>(product);
}

}  // namespace recrash::vgpu
