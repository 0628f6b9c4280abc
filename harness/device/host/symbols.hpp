// Names for code and stack addresses, from what the compiler left for AddressSanitizer.
#pragma once

#include <optional>
#include <string>

#include "harness/device/host/arena.hpp"

namespace recrash::host {

// "mmcv/ops/csrc/file.cu:12", whatever folder the build ran in.
std::string source_label(std::string_view file, int line);

// The innermost line of CUDA source among the caller's callers.
std::optional<std::string> innermost_kernel_line();

// The per-thread array nearest to an address in a stack frame's red zones.
std::optional<Buffer> local_array_near(const void* address);

}  // namespace recrash::host
