#pragma once

#include "ops/common/reference.hpp"

namespace recrash::reference {

// The least total cost of assigning min(rows, columns) pairs.
double least_assignment_cost(const Array& cost);

}  // namespace recrash::reference
