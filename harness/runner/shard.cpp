#include "harness/runner/shard.hpp"

#include <fmt/ranges.h>
#include <zlib.h>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"

namespace recrash {

Shard parse_shard(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  Shard shard{whole_number(trimmed(parts.front())).value_or(0), whole_number(trimmed(parts.back())).value_or(0)};
  if (parts.size() != 2 || !shard.is_possible()) {
    throw BadInput("--shard is '{}'; it must be I/N, such as 2/8, with I from 1 to N, and N at most {}", text,
                   Shard::kMost);
  }
  return shard;
}

// Paths are left out, since they may differ between machines.
std::string fingerprint(const std::vector<Task>& tasks, const std::string& options) {
  std::string text = options;
  for (const Task& task : tasks) {
    const Expectation& expectation = task.expectation;
    text += fmt::format("\n{}/{} {} {} {} {} {} {} {}", task.case_name, task.scenario, expectation.impl, task.original,
                        to_text(expectation.outcome), std::filesystem::file_size(task.fixture.path), task.resident,
                        task.memory, names_in(task.gpus));
    if (task.upstream) text += " " + task.upstream->release();
    if (expectation.on_virtual) text += " " + to_text(expectation.on_virtual->outcome);
  }
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

// Dealt back and forth: tasks alternate between original and fixed, and one kind may be much the slower.
std::vector<Task> tasks_in(const Shard& shard, const std::vector<Task>& tasks) {
  std::vector<Task> own;
  for (int position = 0; position < std::ssize(tasks); ++position) {
    const int place = position % shard.count;
    const bool backwards = position / shard.count % 2 == 1;
    if ((backwards ? shard.count - place : place + 1) == shard.index) own.push_back(tasks[position]);
  }
  return own;
}

}  // namespace recrash
