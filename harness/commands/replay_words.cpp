#include "harness/commands/replay_words.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/installation.hpp"

namespace recrash {
namespace {

class ReplayWords {
 public:
  void add(const std::string& word) { text_ += " " + shell_word(word); }

  void add(const char* option, const std::string& value) {
    add(option);
    add(value);
  }

  void add_list(const char* option, const std::vector<std::string>& values) {
    if (!values.empty()) add(option, fmt::to_string(fmt::join(values, ",")));
  }

  // Those that mean the same on every device.
  void add_settings(const ReplayOptions& options, const std::optional<std::string>& python) {
    if (options.request.cases) add("--cases", *options.request.cases);
    if (python) add("--python", *python);
    if (options.device.timeout != kDefaultTimeout) add("--timeout", fmt::to_string(options.device.timeout));
    if (options.request.full) add("--full");
    if (const std::optional<Path>& file = options.device.suppressions.file()) add("--suppress", *file);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = shell_word(installation::command()) + " replay";
};

ReplayWords words_for_cell(const ReplayOptions& options, const Task& task, const Cell& cell,
                           const std::string& device) {
  ReplayWords words;
  words.add(task.target);
  words.add("--impl", cell.impl);
  words.add("--device", device);
  if (cell.device != "cuda") words.add("--gpu", cell.gpu);
  if (device.starts_with("cuda") || !task.memory.empty() || cell.memory_limit != cell.gpu_memory)
    words.add("--memory", exact_size(cell.memory_limit));
  const std::optional<UpstreamName>& release = options.request.upstream;
  if (task.upstream && release && release->package == task.upstream->name.package)
    words.add("--upstream", release_word(*release));
  if (task.upstream && options.request.impl_from_case) words.add("--impl-from-case");
  words.add_settings(options,
                     options.request.python && is_users(cell.impl) ? std::optional(task.python) : std::nullopt);
  return words;
}

}  // namespace

std::string command_for_cell(const ReplayOptions& options, const Task& task, const Cell& cell,
                             const std::string& device, int64_t seed) {
  ReplayWords words = words_for_cell(options, task, cell, device);
  // A fault on the virtual GPU needs only the one schedule that showed it.
  const bool by_one_schedule = cell.seed && cell.verdict.outcome != Outcome::ok;
  if (options.repeat > 1 && !by_one_schedule) words.add("--repeat", std::to_string(options.repeat));
  if (const int64_t shown = by_one_schedule ? *cell.seed : seed; shown != 0) words.add("--seed", std::to_string(shown));
  if (options.device.sanitizer) words.add("--sanitizer");
  words.add_list("--sanitizer-tools", options.device.sanitizer_tools);
  if (options.device.require_gpu) words.add("--require-gpu");
  return words.text();
}

std::string virtual_command_for_cell(const ReplayOptions& options, const Task& task, const Cell& cell) {
  return words_for_cell(options, task, cell, "virtual").text();
}

std::string virtual_command_for_run(const ReplayOptions& options) {
  const Request& request = options.request;
  ReplayWords words;
  for (const std::string& target : request.targets) words.add(target.starts_with('-') ? "./" + target : target);
  if (request.all) words.add("--all");
  words.add_list("--impl", request.impls);
  if (request.impl_from_case) words.add("--impl-from-case");
  if (request.upstream) words.add("--upstream", release_word(*request.upstream));
  words.add("--device", "virtual");
  words.add_list("--gpu", request.gpus);
  for (const int64_t limit : request.memory) words.add("--memory", exact_size(limit));
  words.add_settings(options, request.python);
  return words.text();
}

}  // namespace recrash
