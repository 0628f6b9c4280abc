// Sees every `<<<...>>>` launch of the code that is linked into the worker, through the linker's --wrap.
// LibTorch's own launches, being in shared libraries, are not seen.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

#include "harness/memory/trace.hpp"

namespace recrash::cuda {

// Must call `launch` once, and deal with its error.
using LaunchObserver = std::function<void(const KernelLaunch& kernel, const std::function<cudaError_t()>& launch)>;

void observe_launches(LaunchObserver observer);

}  // namespace recrash::cuda
