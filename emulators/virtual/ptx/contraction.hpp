// nvcc leaves some products apart from the sum or difference that they feed, and ptxas then fuses the two. That changes
// results: a * b - a * b is no longer 0.
#pragma once

#include "emulators/virtual/ptx/syntax.hpp"

namespace recrash::vgpu {

// Fuses a product that only sums and differences use, and of two such the left one, as ptxas 13.0 does. A difference
// becomes an fma with a modifier that PTX lacks: `.less_c` for a * b - c, or `.from_c` for c - a * b.
void contract_products(FunctionBody& body);

}  // namespace recrash::vgpu
