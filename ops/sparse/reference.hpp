#pragma once

#include <optional>
#include <utility>

#include "ops/common/reference.hpp"
#include "ops/sparse/settings.hpp"

namespace recrash::reference {

struct Rulebook {
  Array out_indices, pairs;
};

Rulebook sparse_rulebook(const Array& indices, const RulebookSettings& settings);

// The masks, then the order.
std::pair<Array, Array> sparse_tap_order(const Array& pairs);

Result sparse_conv(const Array& features, const Array& weight, const Array& pairs, const std::optional<Array>& bias);

// Every element at once, in float64, for chaining layers.
Array sparse_conv_whole(const Array& features, const Array& weight, const Array& pairs);

}  // namespace recrash::reference
