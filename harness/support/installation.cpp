#include "harness/support/installation.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "harness/support/text.hpp"

namespace recrash::installation {
namespace {

Path programs() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::string environment_or(const char* name, const std::string& otherwise) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

Path root() { return RECRASH_SOURCE_DIR; }

Path worker(const std::string& kind) {
  Path own = programs() / ("recrash-" + kind + "-worker");
  if (kind == "python") return own;
  return environment_or(kind == "host" ? "RECRASH_HOST_WORKER" : "RECRASH_CUDA_WORKER", own);
}

Path guard_library() { return programs() / "librecrash_guard.so"; }

Path ptxas_reports() { return environment_or("RECRASH_PTXAS_REPORTS", programs().parent_path() / "ptxas"); }

Path toolchain_file() { return programs().parent_path() / "toolchain.json"; }

Path nvcc_folder() { return Path(RECRASH_NVCC).parent_path(); }

std::string command() { return environment_or("RECRASH_COMMAND", program_invocation_name); }

std::string version() { return RECRASH_VERSION; }

std::string mmcv_version() { return RECRASH_MMCV_VERSION; }

std::optional<std::string> commit() {
  std::error_code ignored;
  if (!std::filesystem::exists(root() / ".git", ignored)) return std::nullopt;
  const std::string git =
      "git -C " + shell_word(root().string()) + " describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null";
  FILE* const output = popen(git.c_str(), "r");  // NOLINT(bugprone-command-processor): its one variable is quoted
  if (output == nullptr) return std::nullopt;
  std::array<char, 64> line{};
  const bool answered = std::fgets(line.data(), line.size(), output) != nullptr;
  return pclose(output) == 0 && answered ? std::optional(std::string(trimmed(line.data()))) : std::nullopt;
}

}  // namespace recrash::installation
