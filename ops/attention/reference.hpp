#pragma once

#include "ops/common/reference.hpp"

namespace recrash::reference {

Result ms_deform_attn(const Array& value, const Array& shapes, const Array& starts, const Array& locations,
                      const Array& weights);

}  // namespace recrash::reference
