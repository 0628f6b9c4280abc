#pragma once

namespace recrash::vgpu {

// From now on, host code that touches device memory is a finding. The process then dies as it would have.
void catch_host_faults();

}  // namespace recrash::vgpu
