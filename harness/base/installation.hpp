// Where this build's parts are, and what it was made from.
#pragma once

#include <optional>

#include "harness/base/files.hpp"

namespace recrash::installation {

// The folder of the running program, and of the libraries that it loads.
Path programs();
// The folder that holds cases/ and fixtures/: the checkout, or an installed share/recrash.
Path root();
// Where the checkout was when this was built. It may be gone.
Path built_from();

// The interpreter that pip installed recrash for, and its torch package. The command that pip makes passes them on.
std::optional<Path> pip_python();
std::optional<Path> pip_torch();

// `kind` is host, cuda or python. RECRASH_HOST_WORKER and RECRASH_CUDA_WORKER name another program, for tests.
Path worker(const std::string& kind);
// A family's implementations for the device host or cuda. RECRASH_PLUG_INS names another folder of them, for tests.
Path plug_in(const std::string& family, const std::string& device);
// Says which parts there are, and which are built.
Path parts();
Path guard_library();
// The stand-in for CUDA's libraries. Its folder holds nothing else.
Path virtual_gpu();
Path ptxas_reports();
// Says how `recrash build` is to compile.
Path toolchain_file();
// Empty if the build found no nvcc.
Path nvcc_folder();

// For what outlasts a run and can be made again. Empty if the environment names no such folder, and no home.
Path cache();

// Where upstream's releases are unpacked, each as PACKAGE-VERSION. Empty if there is no cache.
Path upstream_sources();

// The file behind a source line of a built-in op, which is named from the checkout or from upstream's package.
Path source_file(const std::string& label);
// The label of a file that nvcc compiled, as the host device spells it. Any other file keeps its path.
std::string label_of(const Path& source);
Path capture_script();

// The program, as the user would type it.
std::string command();

std::string version();
std::string mmcv_version();
std::optional<std::string> commit();

}  // namespace recrash::installation
