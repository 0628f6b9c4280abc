#include "harness/base/installation.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "harness/base/process.hpp"
#include "harness/base/text.hpp"

namespace recrash::installation {
namespace {

constexpr std::string_view kMmcv = "mmcv/ops/csrc/";

std::string environment_or(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool is_installed() { return programs().string().ends_with("/libexec/recrash"); }

// What the build made, apart from programs.
Path generated() { return is_installed() ? root() : programs().parent_path(); }

std::optional<Path> from_pip(const char* name) {
  const std::string path = is_installed() && exists(root() / "from-pip") ? environment_or(name, "") : "";
  return path.empty() ? std::nullopt : std::optional<Path>(path);
}

}  // namespace

Path programs() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

Path root() { return is_installed() ? programs().parent_path().parent_path() / "share/recrash" : built_from(); }

Path built_from() { return RECRASH_SOURCE_DIR; }

std::optional<Path> pip_python() { return from_pip("RECRASH_PIP_PYTHON"); }

std::optional<Path> pip_torch() { return from_pip("RECRASH_PIP_TORCH"); }

Path worker(const std::string& kind) {
  Path own = programs() / ("recrash-" + kind + "-worker");
  if (kind == "python") return own;
  return environment_or(kind == "host" ? "RECRASH_HOST_WORKER" : "RECRASH_CUDA_WORKER", own);
}

Path plug_in(const std::string& family, const std::string& device) {
  return Path(environment_or("RECRASH_PLUG_INS", programs())) / (family + "-" + device + ".so");
}

Path parts() { return generated() / "parts"; }

Path guard_library() { return programs() / "librecrash_guard.so"; }

Path virtual_gpu() { return programs() / "virtual/libcuda.so.1"; }

Path ptxas_reports() { return environment_or("RECRASH_PTXAS_REPORTS", generated() / "ptxas"); }

Path toolchain_file() { return generated() / "toolchain.json"; }

Path nvcc_folder() { return Path(RECRASH_NVCC).parent_path(); }

Path cache() {
  const std::string home = environment_or("HOME", "");
  const std::string caches = environment_or("XDG_CACHE_HOME", home.empty() ? "" : home + "/.cache");
  const Path folder = environment_or("RECRASH_CACHE", caches.empty() ? "" : caches + "/recrash");
  return folder.empty() ? folder : absolute(folder);
}

Path upstream_sources() { return cache().empty() ? Path() : (cache() / "upstream/sources").lexically_normal(); }

Path source_file(const std::string& label) {
  if (std::error_code absent; is_regular_file(upstream_sources() / label, absent)) return upstream_sources() / label;
  return label.starts_with(kMmcv) ? Path(RECRASH_MMCV_SOURCES) / label.substr(kMmcv.size()) : root() / label;
}

std::string label_of(const Path& source) {
  std::string path = source.lexically_normal();
  if (const std::string fetched = upstream_sources() / ""; !fetched.empty() && path.starts_with(fetched))
    return path.substr(fetched.size());
  if (const std::size_t package = path.rfind(kMmcv); package != std::string::npos) return path.substr(package);
  if (const std::string own = built_from() / ""; path.starts_with(own)) return path.substr(own.size());
  // ccache may have had the object from another checkout.
  for (const char* const folder : {"/ops/", "/harness/tests/"}) {
    const std::size_t at = path.rfind(folder);
    if (std::error_code absent; at != std::string::npos && is_regular_file(root() / path.substr(at + 1), absent))
      return path.substr(at + 1);
  }
  return path;
}

Path capture_script() { return root() / "harness/python/recrash/capture.py"; }

std::string command() { return environment_or("RECRASH_COMMAND", program_invocation_name); }

std::string version() { return RECRASH_VERSION; }

std::string mmcv_version() { return RECRASH_MMCV_VERSION; }

std::optional<std::string> commit() {
  if (std::string kept; is_installed())
    return std::ifstream(root() / "commit.txt") >> kept ? std::optional(kept) : std::nullopt;
  std::error_code ignored;
  if (!std::filesystem::exists(root() / ".git", ignored)) return std::nullopt;
  const Printed git =
      run_to_its_end({{"git", "-C", root(), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"}});
  return git.succeeded ? std::optional<std::string>(split(trimmed(git.text), '\n').back()) : std::nullopt;
}

}  // namespace recrash::installation
