// Where a Triton tensor has fewer elements than the block has threads, several threads load each one, and all but one
// of them then skip the store.
#pragma once

#include "emulators/virtual/machine/program.hpp"

namespace recrash::vgpu {

// Whether the store has the load's own address and a guard, and a thread that fails it does nothing with what it
// loaded.
bool is_dead_unless_stored(const AccessSite& load, const AccessSite& store);

}  // namespace recrash::vgpu
