#include "ops/common/checks.hpp"
#include "ops/common/driver.hpp"
#include "ops/common/gemm.hpp"
#include "ops/sparse/kernels.hpp"
#include "ops/sparse/sparse.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// Waits for the device: pairs are data, and the kernels trust them.
at::Tensor checked_pairs(const Checks& check, const Argument& pairs, int64_t rows, const std::string& whose) {
  if (pairs.tensor.numel() > 0) {
    const auto [lowest, highest] = pairs.tensor.aminmax();
    const int64_t last_row = std::min<int64_t>(rows - 1, INT32_MAX);
    check.require(lowest.item<int64_t>() >= -1 && highest.item<int64_t>() <= last_row, pairs, " holds ",
                  lowest.item<int64_t>() < -1 ? lowest.item<int64_t>() : highest.item<int64_t>(),
                  ", which is neither -1 nor a row of ", whose);
  }
  return pairs.tensor.to(at::kInt);
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> sparse_tap_order(const at::Tensor& pairs) {
  const Argument named{"pairs", pairs};
  const Checks check("sparse_tap_order", named);
  check.integer(named, "taps,N");
  check.require(pairs.size(0) <= 63, named, " has more taps than the 63 bits of a mask");
  const DeviceScope device(pairs);
  const at::Tensor rows = checked_pairs(check, named, INT64_MAX, "any input");
  const at::Tensor masks = pairs.new_empty({pairs.size(1)}, at::kLong);
  mask_taps(view_of<const int32_t, 2>(rows), pairs.size(0), pairs.size(1), masks.data_ptr<int64_t>(), device.stream());
  return {masks, masks.argsort(/*stable=*/true, 0, /*descending=*/false)};
}

at::Tensor sparse_conv(const at::Tensor& features, const at::Tensor& weight, const at::Tensor& pairs,
                       const std::optional<at::Tensor>& bias) {
  const Argument named_features{"features", features};
  const Argument named_weight{"weight", weight};
  const Argument named_pairs{"pairs", pairs};
  const Checks check("sparse_conv", named_features);
  check.floating(named_features, "N,Cin");
  check.same_type_as_first(named_weight, "Cout,...,Cin");
  check.integer(named_pairs, "taps,Nout");
  const int64_t channels = features.size(1);
  const int64_t taps = c10::multiply_integers(weight.sizes().slice(1, weight.dim() - 2));
  check.require(weight.size(-1) == channels, named_weight, " must end in the channels of ", named_features);
  check.require(pairs.size(0) == taps, named_pairs, " has ", counted(pairs.size(0), "tap"), ", but ", named_weight,
                " has ", taps);
  const bool has_bias = bias.has_value() && bias->defined();
  if (has_bias) {
    check.same_type_as_first({"bias", *bias}, "Cout");
    check.shape({"bias", *bias}, {weight.size(0)}, c10::str(named_weight));
  }

  const DeviceScope device(features);
  const at::Tensor rows = checked_pairs(check, named_pairs, features.size(0), c10::str(named_features));
  const int64_t sites = pairs.size(1);
  const int64_t length = tile_length(sites, taps * channels * features.element_size());
  at::Tensor output = features.new_empty({sites, weight.size(0)});
  const at::Tensor columns = features.new_empty({1, length, taps * channels});
  const at::Tensor weights = weight.reshape({1, weight.size(0), taps * channels}).mT();
  for (int64_t first = 0; first < sites; first += length) {
    const int64_t count = std::min(length, sites - first);
    RECRASH_WITH_FLOAT_TYPE(features, [&] {
      gather_features(view_of<const scalar_t, 2>(features), channels,
                      view_of<const int32_t, 2>(rows.narrow(1, first, count)), taps, count,
                      columns.data_ptr<scalar_t>(), device.stream());
    });
    multiply_into(output.narrow(0, first, count).unsqueeze(0), columns.narrow(1, 0, count), weights);
  }
  if (has_bias) output.add_(*bias);
  return output;
}

RECRASH_REGISTER_OP(sparse_tap_order, "(Tensor pairs) -> (Tensor, Tensor)")
RECRASH_REGISTER_OP(sparse_conv, "(Tensor features, Tensor weight, Tensor pairs, Tensor? bias=None) -> Tensor")

}  // namespace recrash::ops::inline RECRASH_TARGET
