// Names for code and stack addresses, from what the compiler left in checked code.
#pragma once

#include <optional>
#include <string>

#include "harness/device/host/pages.hpp"

namespace recrash::host {

// "mmcv/ops/csrc/file.cu:12", whatever folder the build ran in.
std::string source_label(std::string_view file, int line);

// An op's own files are its .cu and .cuh files, unless some are named here.
void add_own_file(const std::string& file);

// The innermost line of the op's own among the caller's callers.
std::optional<std::string> innermost_own_line();

// The per-thread array nearest to an address in a stack frame's red zones.
std::optional<Buffer> local_array_near(const void* address);

}  // namespace recrash::host
