// Each shared array has a wide address range, as a tensor has. Every core's instance of it lies within that.
#pragma once

#include <optional>

#include "harness/device/host/pages.hpp"

namespace recrash::host {

// Whether an address is in or near any shared array's range.
bool is_shared(const void* address);

// This core's instance of the array in whose range an address lies.
std::optional<Buffer> shared_array_near(const void* address);

// Whether one of this core's shared arrays is that long on some axis.
bool is_shared_extent(std::size_t extent);

}  // namespace recrash::host
