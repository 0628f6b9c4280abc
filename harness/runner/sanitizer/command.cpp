#include "harness/runner/sanitizer/command.hpp"

#include <unistd.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

// In the order of kSanitizerTools.
constexpr std::array kSanitizedModes{Job::Mode::sanitized, Job::Mode::racecheck, Job::Mode::initcheck};

// In the name that it saves to, the tool expands % sequences.
std::string taken_literally(const Path& file) {
  std::string name;
  for (const char letter : std::filesystem::absolute(file).string()) name.append(letter == '%' ? 2 : 1, letter);
  return name;
}

}  // namespace

std::optional<Path> find_sanitizer() {
  Variables variables = inherited_variables();
  std::vector<Path> candidates{variables["RECRASH_SANITIZER"]};
  if (candidates.front().empty()) {
    for (const std::string_view folder : split(variables["PATH"], ':')) candidates.emplace_back(folder);
    if (!variables["CUDA_HOME"].empty()) candidates.push_back(Path(variables["CUDA_HOME"]) / "bin");
    candidates.push_back(installation::nvcc_folder());
    std::erase(candidates, Path());
    for (Path& folder : candidates) folder /= "compute-sanitizer";
  }
  for (const Path& file : candidates) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(file, absent) && access(file.c_str(), X_OK) == 0) return file;
  }
  return std::nullopt;
}

std::string why_no_sanitizer() {
  const std::string named = inherited_variables()["RECRASH_SANITIZER"];
  if (!named.empty()) return "there is no compute-sanitizer at " + named + ", which RECRASH_SANITIZER names";
  return "compute-sanitizer is not on PATH, in CUDA_HOME or beside this build's nvcc; RECRASH_SANITIZER can name it";
}

bool is_sanitized(Job::Mode mode) { return std::ranges::count(kSanitizedModes, mode) > 0; }

const std::string& tool_of(Job::Mode mode) {
  return kSanitizerTools.at(std::ranges::find(kSanitizedModes, mode) - kSanitizedModes.begin());
}

std::vector<Job::Mode> sanitized_modes(const std::vector<std::string>& tools) {
  for (const std::string& tool : tools) {
    if (std::ranges::count(kSanitizerTools, tool) == 0)
      throw BadInput("{}", unknown_name("sanitizer tool", tool, kSanitizerTools));
  }
  std::vector<Job::Mode> modes;
  for (const Job::Mode mode : kSanitizedModes) {
    if (mode == Job::Mode::sanitized || std::ranges::count(tools, tool_of(mode)) > 0) modes.push_back(mode);
  }
  return modes;
}

Command under_sanitizer(const Path& sanitizer, Job::Mode mode, const Path& report, Command worker) {
  const bool memcheck = mode == Job::Mode::sanitized;
  // Without padding, an overrun could land in the next tensor.
  if (memcheck) worker.words.insert(worker.words.begin(), {"--padding", "4096"});
  worker.words.insert(worker.words.begin(),
                      {sanitizer.string(), "--tool", tool_of(mode), "--xml", "--save", taken_literally(report),
                       "--report-api-errors", "no",  // the worker judges those, and running out of memory is one
                       "--strip-paths", "no",        // or a source is only its file's name
                       "--show-backtrace", "device", "--launch-timeout", "0", "--print-limit",
                       std::to_string(memcheck ? 20 : kMostHazardRecords)});
  worker.variables["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1";
  worker.is_launcher = true;
  return worker;
}

}  // namespace recrash
