// Where this build's parts are, and what it was made from.
#pragma once

#include <optional>

#include "harness/support/files.hpp"

namespace recrash::installation {

// The folder that holds cases/, fixtures/ and results/.
Path root();

// `kind` is host, cuda or python. RECRASH_HOST_WORKER and RECRASH_CUDA_WORKER name another program, for tests.
Path worker(const std::string& kind);
Path guard_library();
Path ptxas_reports();
// Says how `recrash build` is to compile.
Path toolchain_file();
// Empty if the build found no nvcc.
Path nvcc_folder();

// The program, as the user would type it.
std::string command();

std::string version();
std::string mmcv_version();
std::optional<std::string> commit();

}  // namespace recrash::installation
