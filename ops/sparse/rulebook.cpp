#include <ATen/ops/unique_consecutive.h>

#include "ops/common/checks.hpp"
#include "ops/common/driver.hpp"
#include "ops/sparse/kernels.hpp"
#include "ops/sparse/sparse.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// `given` holds the convolution's own stride, as output_step, and its own padding and dilation.
SparseGeometry::Axis resolve_axis(SparseGeometry::Axis given, std::string_view mode) {
  const auto [input, unknown, kernel, stride, unit, padding, dilation] = given;
  const int64_t span = dilation * (kernel - 1) + 1;
  if (mode == "submanifold") return {input, input, kernel, 1, 1, kernel / 2 * dilation, dilation};
  if (mode == "transposed")
    return {input, (input - 1) * stride - 2 * padding + span, kernel, 1, stride, -padding, -dilation};
  const int64_t room = input + 2 * padding - span;
  return {input, room < 0 ? 0 : room / stride + 1, kernel, stride, 1, padding, dilation};
}

SparseGeometry check_geometry(const Checks& check, const Argument& indices, int64_t batch_size,
                              at::IntArrayRef spatial_shape, at::IntArrayRef kernel_size, at::IntArrayRef stride,
                              at::IntArrayRef padding, at::IntArrayRef dilation, std::string_view mode) {
  const std::size_t axes = spatial_shape.size();
  const std::string grid = "spatial_shape " + bracketed(spatial_shape);
  check.require(mode == "submanifold" || mode == "strided" || mode == "transposed", "mode is '", mode,
                "', but must be submanifold, strided or transposed");
  check.require(axes == 2 || axes == 3, grid, " must have 2 or 3 axes");
  check.integer(indices, "N,1+A");
  check.shape(indices, {indices.tensor.size(0), static_cast<int64_t>(1 + axes)}, grid);
  check.require(indices.tensor.size(0) <= INT32_MAX, indices, " has more rows than int32 pairs can name");
  check.require(batch_size >= 0 && batch_size <= INT32_MAX, "batch_size ", batch_size, " must lie between 0 and ",
                INT32_MAX);
  const bool submanifold = mode == "submanifold";
  const auto sizes = check.per_axis("spatial_shape", spatial_shape, axes, 1);
  const auto kernels = check.per_axis("kernel_size", kernel_size, axes, 1);
  const auto strides = submanifold ? sizes : check.per_axis("stride", stride, axes, 1);
  const auto paddings = submanifold ? sizes : check.per_axis("padding", padding, axes, 0);
  const auto dilations = check.per_axis("dilation", dilation, axes, 1);

  SparseGeometry g{batch_size, 1, static_cast<int>(axes), {}};
  double cells = std::max<double>(static_cast<double>(batch_size), 1);
  for (std::size_t a = 0; a < axes; ++a) {
    check.require(!submanifold || kernels[a] % 2 == 1, "kernel_size ", bracketed(kernels),
                  " must be odd in submanifold mode");
    g.taps *= kernels[a];
    check.require(g.taps <= 65536, "kernel_size ", bracketed(kernels), " has more than 65536 taps");
    g.axis[a] = resolve_axis({sizes[a], 0, kernels[a], strides[a], 1, paddings[a], dilations[a]}, mode);
    check.require(g.axis[a].output > 0 && g.axis[a].output <= INT32_MAX, "the output has ",
                  g.axis[a].output > 0 ? "over 2^31 cells" : "no size", " on axis ", a, " of ", grid,
                  ", with kernel_size ", bracketed(kernels), ", stride ", bracketed(strides), ", padding ",
                  bracketed(paddings), " and dilation ", bracketed(dilations));
    cells *= static_cast<double>(std::max(g.axis[a].input, g.axis[a].output));
  }
  check.require(cells <= 0x1p62, "batch_size ", batch_size, " and ", grid, " make more than 2^62 cells");
  return g;
}

std::string describe_row(const Argument& indices, int64_t row) {
  const at::Tensor values = indices.tensor[row].to(at::kCPU, at::kLong).contiguous();
  return c10::str("row ", row, " of ", indices, ", ",
                  bracketed({values.const_data_ptr<int64_t>(), static_cast<std::size_t>(values.numel())}), ",");
}

// The sort is stable, so the rows with one key come in their own order.
void check_rows(const Checks& check, const Argument& indices, int64_t batch_size, at::IntArrayRef spatial_shape,
                const at::Tensor& sorted_keys, const at::Tensor& rows) {
  if (rows.numel() == 0) return;
  const auto first_row = [&](const at::Tensor& among, const at::Tensor& where) {
    return among.masked_select(where).min().item<int64_t>();
  };
  if (sorted_keys[-1].item<int64_t>() == kNoSite) {
    check.require(false, describe_row(indices, first_row(rows, sorted_keys.eq(kNoSite))), " lies outside batch_size ",
                  batch_size, " and spatial_shape ", bracketed(spatial_shape));
  }
  const at::Tensor repeats = sorted_keys.slice(0, 1).eq(sorted_keys.slice(0, 0, -1));
  if (repeats.any().item<bool>()) {
    const int64_t repeat = first_row(rows.slice(0, 1), repeats);
    check.require(false, describe_row(indices, repeat), " repeats row ",
                  first_row(rows.slice(0, 0, -1), rows.slice(0, 1).eq(repeat)));
  }
}

at::Tensor new_site_keys(const SparseGeometry& g, const at::Tensor& keys, Stream stream) {
  at::Tensor candidates = keys.new_empty({g.taps * keys.numel()});
  propose_sites(g, keys.const_data_ptr<int64_t>(), keys.numel(), candidates.data_ptr<int64_t>(), stream);
  candidates = candidates.masked_select(candidates.ne(kNoSite));
  return std::get<0>(at::unique_consecutive(std::get<0>(candidates.sort())));
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> sparse_rulebook(const at::Tensor& indices, int64_t batch_size,
                                                   at::IntArrayRef spatial_shape, at::IntArrayRef kernel_size,
                                                   at::IntArrayRef stride, at::IntArrayRef padding,
                                                   at::IntArrayRef dilation, std::string_view mode) {
  const Argument named{"indices", indices};
  const Checks check("sparse_rulebook", named);
  const SparseGeometry g =
      check_geometry(check, named, batch_size, spatial_shape, kernel_size, stride, padding, dilation, mode);
  const DeviceScope device(indices);
  const at::Tensor keys = indices.new_empty({indices.size(0)}, at::kLong);
  AT_DISPATCH_INDEX_TYPES(indices.scalar_type(), "sparse_rulebook", [&] {
    encode_sites(g, view_of<const index_t, 2>(indices), keys.numel(), keys.data_ptr<int64_t>(), device.stream());
  });
  const auto [sorted_keys, rows] = keys.sort(/*stable=*/true, 0, /*descending=*/false);
  check_rows(check, named, batch_size, spatial_shape, sorted_keys, rows);

  const at::Tensor output_keys = mode == "submanifold" ? keys : new_site_keys(g, keys, device.stream());
  const int64_t sites = output_keys.numel();
  const at::Tensor out_indices = indices.new_empty({sites, indices.size(1)});
  AT_DISPATCH_INDEX_TYPES(indices.scalar_type(), "sparse_rulebook", [&] {
    decode_sites(g, output_keys.const_data_ptr<int64_t>(), sites, out_indices.data_ptr<index_t>(), device.stream());
  });
  const at::Tensor pairs = indices.new_empty({g.taps, sites}, at::kInt);
  find_pairs(g, {sorted_keys.const_data_ptr<int64_t>(), rows.const_data_ptr<int64_t>(), rows.numel()},
             output_keys.const_data_ptr<int64_t>(), sites, pairs.data_ptr<int32_t>(), device.stream());
  return {out_indices, pairs};
}

RECRASH_REGISTER_OP(sparse_rulebook,
                    "(Tensor indices, int batch_size, int[] spatial_shape, int[1] kernel_size, int[1] stride, "
                    "int[1] padding, int[1] dilation, str mode) -> (Tensor, Tensor)")

}  // namespace recrash::ops::inline RECRASH_TARGET
