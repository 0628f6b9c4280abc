// Hazards that widely used kernels have by design, and that their users could do nothing about.
#pragma once

#include "emulators/virtual/checks/diagnosis.hpp"

namespace recrash::vgpu {

// Makes a race or an unwritten read a note, with the reason, if it is one of those. `read` is null if both
// accesses write.
Diagnosis with_known_excuse(Diagnosis found, const KernelProgram& program, const AccessSite* read);

}  // namespace recrash::vgpu
