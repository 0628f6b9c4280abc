#include "ops/assignment/assignment.hpp"

#include <ATen/ops/arange.h>

#include <cmath>

#include "ops/assignment/kernels.hpp"
#include "ops/common/checks.hpp"
#include "ops/common/driver.hpp"

namespace recrash::ops::inline RECRASH_TARGET {
namespace {

// For a dense float64 matrix with no more rows than columns. A row that cannot be assigned gets -1.
at::Tensor column_of_each_row(const at::Tensor& cost, Stream stream) {
  const int64_t rows = cost.size(0);
  const int64_t columns = cost.size(1);
  const at::Tensor row_price = cost.new_zeros({rows});
  const at::Tensor column_price = cost.new_zeros({columns});
  const at::Tensor distance = cost.new_empty({columns});
  const at::Tensor came_from = cost.new_empty({columns}, at::kLong);
  const at::Tensor reached = cost.new_empty({columns}, at::kBool);
  const at::Tensor row_of_column = cost.new_full({columns}, -1, at::kLong);
  at::Tensor column_of_row = cost.new_full({rows}, -1, at::kLong);
  assign_rows({rows, columns, cost.const_data_ptr<double>(), row_price.data_ptr<double>(),
               column_price.data_ptr<double>(), distance.data_ptr<double>(), came_from.data_ptr<int64_t>(),
               reached.data_ptr<bool>(), row_of_column.data_ptr<int64_t>(), column_of_row.data_ptr<int64_t>()},
              stream);
  return column_of_row;
}

}  // namespace

std::tuple<at::Tensor, at::Tensor> linear_assignment(const at::Tensor& cost) {
  const Argument named{"cost", cost};
  const Checks check("linear_assignment", named);
  check.tensor(named, "N,M");
  check.require(!cost.is_complex(), named, " must be real");
  if (cost.numel() == 0) return {cost.new_empty({0}, at::kLong), cost.new_empty({0}, at::kLong)};

  const DeviceScope device(cost);
  const at::Tensor wide = cost.to(at::kDouble);
  if (!(wide.min().item<double>() > -HUGE_VAL)) {
    const at::Tensor place = wide.gt(-HUGE_VAL).logical_not().nonzero()[0];
    check.require(false, named, " holds NaN or -inf at row ", place[0].item<int64_t>(), ", column ",
                  place[1].item<int64_t>());
  }
  const bool transposed = cost.size(0) > cost.size(1);
  const at::Tensor partners = column_of_each_row((transposed ? wide.t() : wide).contiguous(), device.stream());
  const auto [lowest, unassigned] = partners.min(0);
  check.require(lowest.item<int64_t>() >= 0, named, " is infeasible: ", transposed ? "column " : "row ",
                unassigned.item<int64_t>(), " has no partner left at a finite cost");
  if (transposed) return partners.sort();
  return {at::arange(partners.size(0), partners.options()), partners};
}

RECRASH_REGISTER_OP(linear_assignment, "(Tensor cost) -> (Tensor, Tensor)")

}  // namespace recrash::ops::inline RECRASH_TARGET
