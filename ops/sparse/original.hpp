// The two originals of sparse_rulebook. Both return the fixed op's layout.
#pragma once

#include <ATen/core/Tensor.h>

#include <tuple>

#include "ops/sparse/settings.hpp"

namespace recrash::original {

// mmcv's copy of spconv 1.0. New sites come in upstream's order.
std::tuple<at::Tensor, at::Tensor> spconv1_rulebook(const at::Tensor& indices, const RulebookSettings& settings);

// A reconstruction of spconv 2.3's submanifold rulebook. Only a batch size that is an int32 tensor makes it wrap.
std::tuple<at::Tensor, at::Tensor> spconv2_rulebook(const at::Tensor& indices, const RulebookSettings& settings,
                                                    bool int32_batch_size);

}  // namespace recrash::original
