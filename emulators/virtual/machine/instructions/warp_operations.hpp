#pragma once

#include "emulators/virtual/machine/emitter.hpp"

namespace recrash::vgpu {

// A step at which all of a warp's lanes meet.
void emit_warp_barrier(Emitter& e);

}  // namespace recrash::vgpu
