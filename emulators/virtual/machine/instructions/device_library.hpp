// The functions that the driver gives a kernel: printf, assert, malloc and free.
#pragma once

#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {

// Throws Unrunnable for any other name.
void emit_library_call(Emitter& e, std::string_view name, const Routine::CallSite& site);

}  // namespace recrash::vgpu
