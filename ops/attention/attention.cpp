#include "ops/attention/attention.hpp"

#include "ops/attention/kernels.hpp"
#include "ops/common/checks.hpp"
#include "ops/common/driver.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

void check_shapes(const Checks& check, const Argument& value, const Argument& shapes, const Argument& starts,
                  const Argument& locations, const Argument& weights) {
  check.floating(value, "B,S,M,D");
  check.integer(shapes, "L,2");
  check.integer(starts, "L");
  check.same_type_as_first(locations, "B,Q,M,L,P,2");
  check.same_type_as_first(weights, "B,Q,M,L,P");

  const int64_t levels = shapes.tensor.size(0);
  check.require(weights.tensor.size(3) == levels || locations.tensor.size(3) != levels, weights, " has ",
                counted(weights.tensor.size(3), "level"), ", but ", locations, " and ", shapes, " have ", levels);
  check.require(locations.tensor.size(3) == levels, locations, " has ", counted(locations.tensor.size(3), "level"),
                ", but ", shapes, " has ", levels);
  check.shape(starts, {levels}, c10::str(shapes));
  check.require(locations.tensor.size(0) == value.tensor.size(0) && locations.tensor.size(2) == value.tensor.size(2),
                locations, " must have the batch and heads of ", value);
  check.shape(weights, locations.tensor.sizes().slice(0, 5), c10::str(locations));
}

// Waits for the device: the levels' sizes are data, and the kernel trusts them.
void check_levels(const Checks& check, const Argument& value, const at::Tensor& shapes, const at::Tensor& starts) {
  const at::Tensor shapes_here = shapes.cpu();
  const at::Tensor starts_here = starts.cpu();
  const int64_t rows = value.tensor.size(1);
  for (int64_t level = 0; level < shapes.size(0); ++level) {
    const int64_t height = shapes_here.const_data_ptr<int64_t>()[2 * level];
    const int64_t width = shapes_here.const_data_ptr<int64_t>()[2 * level + 1];
    const int64_t start = starts_here.const_data_ptr<int64_t>()[level];
    const bool in_range = height >= 0 && height <= INT32_MAX && width >= 0 && width <= INT32_MAX && start >= 0;
    check.require(in_range && height * width <= rows - start, "level ", level, " is ", height, " x ", width,
                  " in spatial_shapes and starts at ", start, " in level_start_index, which does not fit the ", rows,
                  " rows of ", value);
  }
}

}  // namespace

at::Tensor ms_deform_attn(const at::Tensor& value, const at::Tensor& spatial_shapes,
                          const at::Tensor& level_start_index, const at::Tensor& sampling_locations,
                          const at::Tensor& attention_weights) {
  const Argument named_value{"value", value};
  const Checks check("ms_deform_attn", named_value);
  check_shapes(check, named_value, {"spatial_shapes", spatial_shapes}, {"level_start_index", level_start_index},
               {"sampling_locations", sampling_locations}, {"attention_weights", attention_weights});
  const DeviceScope device(value);
  const at::Tensor shapes = spatial_shapes.to(at::kLong).contiguous();
  const at::Tensor starts = level_start_index.to(at::kLong).contiguous();
  check_levels(check, named_value, shapes, starts);

  const at::IntArrayRef size = attention_weights.sizes();
  at::Tensor output = value.new_empty({size[0], size[1], size[2] * value.size(3)});
  RECRASH_WITH_FLOAT_TYPE(value, [&] {
    attend<scalar_t>({size[0], size[1], size[2], value.size(3), size[3], size[4], view_of<const scalar_t, 4>(value),
                      shapes.const_data_ptr<int64_t>(), starts.const_data_ptr<int64_t>(),
                      view_of<const scalar_t, 6>(sampling_locations), view_of<const scalar_t, 5>(attention_weights),
                      output.data_ptr<scalar_t>()},
                     device.stream());
  });
  return output;
}

RECRASH_REGISTER_OP(ms_deform_attn,
                    "(Tensor value, Tensor spatial_shapes, Tensor level_start_index, Tensor sampling_locations, "
                    "Tensor attention_weights) -> Tensor")

}  // namespace recrash::ops::inline RECRASH_TARGET
