// The ops that have only an original. Rounding may decide a close call either way. Each check throws Mismatch, or says
// what it compared.
#pragma once

#include <string>

#include "harness/fixture/signature.hpp"

namespace recrash {

std::string check_nms_rotated(const Arrays& inputs, const Arrays& outputs, const Params& params);
std::string check_dynamic_voxelize(const Arrays& inputs, const Arrays& outputs, const Params& params);

}  // namespace recrash
