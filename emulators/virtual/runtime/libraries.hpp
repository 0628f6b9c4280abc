// The other libraries in the process.
#pragma once

#include <optional>
#include <string>

#include "emulators/virtual/runtime/errors.hpp"

namespace recrash::vgpu {

// The path of one whose file's name has both of these in it.
std::optional<std::string> loaded_library(std::string_view part, std::string_view other_part = "");

// The file that holds an address, without its folder; or empty.
std::string library_holding(const void* address);

// If PyTorch is there, has its CUDA ops run on the CPU from now on. The caller must not hold the driver's lock.
void load_aten();
// Has its caching allocator say which tensors it makes, once it can. The same holds.
void follow_pytorchs_allocator();

// Takes the driver's lock.
CudaError refuse_call(const std::string& message);

}  // namespace recrash::vgpu
