#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/interruption.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/progress.hpp"
#include "harness/commands/replay_words.hpp"
#include "harness/memory/snapshot.hpp"
#include "harness/model/stored_run.hpp"
#include "harness/runner/excerpts.hpp"
#include "harness/runner/repeat.hpp"
#include "harness/runner/shard.hpp"

namespace recrash {
namespace {

// Each execution uses every core for its kernels, so a few are enough to fill the gaps. The largest case takes 3 GiB.
// A user's function may not expect company.
int default_jobs(const Request& request) {
  return request.all && !request.impl_from_case && std::ranges::none_of(request.impls, is_users)
             ? std::min(jobs_that_fit(4_GiB), 4)
             : 1;
}

class Replay {
 public:
  Replay(const ReplayOptions& options, const Schedules& schedules, const std::vector<Task>& tasks, const Output& output,
         const std::optional<Shard>& shard)
      : options_(options),
        schedules_(schedules),
        varies_(options.device.name == "virtual"),
        progress_(tasks.size()),
        folder_(output.folder()),
        run_(new_run(output.label(), shard)),
        device_(options.device, folder_ / "sanitizer") {
    for (const Task& task : tasks) run_.unfinished.push_back(task.name());
    run_.complete = tasks.empty();
    run_.virtual_command = virtual_command_for_run(options);
    if (varies_ && schedules_.seed() != 0) run_.environment["seed"] = std::to_string(schedules_.seed());
    if (const auto& release = options.request.upstream) run_.environment["upstream"] = release_word(*release);
    note_environment();
  }

  void start(const std::vector<Task>& tasks) {
    const std::vector<Task> ready = device_.prepare(tasks);
    if (varies_ && options_.repeat > 1) fmt::print(stderr, "recrash: {}\n", schedules_.description());
    device_.run_ahead(ready, options_.repeat, options_.jobs.value_or(default_jobs(options_.request)));
  }

  // The tasks must come in their order.
  void add(const Task& task) {
    const std::unique_ptr<CardLock> lock = device_.lock_card();
    progress_.start(task.name());
    const double earlier = device_.seconds();
    int repeats_begun = 0;
    const auto once = [&] {
      device_.set_schedule(schedules_.of_repeat(repeats_begun++));
      return device_.cells_of(task, [&](double seconds) { progress_.tick(seconds - earlier); });
    };
    std::vector<std::string> outcomes;
    for (Cell& cell : repeated(device_.on_cuda() && !device_.gpu() ? 1 : options_.repeat, once)) {
      const Reading reading = reading_of(cell);
      const bool plain = reading == Reading::works || reading == Reading::skipped;
      const std::string outcome = describe_outcome(cell) + (plain ? "" : ", " + to_text(reading));
      if (std::ranges::count(outcomes, outcome) == 0) outcomes.push_back(outcome);
      if (options_.output.source) cell.excerpts = excerpts_for(cell);
      cell.fixture = as_typed_here(cell.fixture);
      if (cell.sanitizer_log) cell.sanitizer_log = as_typed_here(*cell.sanitizer_log);
      add_commands(task, cell);
      if (options_.snapshots && cell.trace) save_snapshot(cell);
      cell.trace.reset();
      run_.cells.push_back(std::move(cell));
    }
    run_.unfinished.erase(std::ranges::find(run_.unfinished, task.name()));
    run_.complete = run_.unfinished.empty();
    progress_.finish(fmt::format("{} ({:.1f} s)", fmt::join(outcomes, "; "), device_.seconds() - earlier));
    note_environment();
  }

  // Returns whether a later task has cells to give all the same.
  bool stop() {
    progress_.finish("interrupted");
    return device_.has_finished_more();
  }

  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::set<std::string>& errors() const { return errors_; }

 private:
  void note_environment() {
    for (const auto& [name, value] : device_.environment()) run_.environment[name] = value;
    errors_.insert(device_.errors().begin(), device_.errors().end());
  }

  // A snapshot that cannot be saved must not cost the run its cells.
  void save_snapshot(Cell& cell) {
    const Path file = unused_file(folder_ / "snapshots" /
                                  fmt::format("{}-{}.json", run_.cells.size() + 1, as_file_name(describe_key(cell))));
    try {
      require_writable(file, {});
      write_text(file, to_snapshot(*cell.trace, cell.configuration));
      cell.snapshot = as_typed_here(file);
    } catch (const BadInput& error) {
      errors_.insert(error.what());
    }
  }

  void add_commands(const Task& task, Cell& cell) const {
    cell.command = command_for_cell(options_, task, cell, device_.device(), varies_ ? schedules_.seed() : 0);
    const bool unseen = cell.status == Status::skip && (is_hazard(cell.expected) || task.expectation.host_misses);
    if (cell.device == "host" && (reading_of(cell) == Reading::works || unseen))
      cell.virtual_command = virtual_command_for_cell(options_, task, cell);
  }

  const ReplayOptions& options_;
  Schedules schedules_;
  bool varies_;  // the device has a schedule to vary
  Progress progress_;
  Path folder_;
  Run run_;
  DeviceWorkers device_;
  std::set<std::string> errors_;
};

void check_usage(const ReplayOptions& options) {
  const Request& request = options.request;
  if (!request.all && request.targets.empty())
    throw BadInput("name a case, a scenario or a fixture, or give --all; `recrash list` shows the cases");
  options.device.check();
}

// Every job of an array writing to one folder would leave only the last one's cells.
void require_own_folder(const Shard& shard, const Path& folder) {
  std::optional<Shard> earlier;
  try {
    earlier = read_run(folder).run.shard;
  } catch (const BadInput&) {
    return;  // there is no run to lose
  }
  if (earlier && earlier->plan == shard.plan && earlier->count == shard.count && earlier->index != shard.index) {
    throw BadInput("{}: holds shard {}/{} of this replay; give each shard its own --out", folder.string(),
                   earlier->index, earlier->count);
  }
}

// The disk may have room again by the end, and the cells are still wanted if it has not.
void try_checkpoint(Output& output, const Run& run) try { output.checkpoint(run); } catch (const BadInput& error) {
  fmt::print(stderr, "recrash: {}; carrying on\n", printable(error.what()));
}

std::vector<Task> plan_or_retract(const ReplayOptions& options) try {
  Request request = options.request;
  request.other_profiles = true;
  if (request.all && request.targets.empty() && !CaseLibrary(request.cases).local_names().empty())
    fmt::print(stderr, "recrash: --all is recrash's own cases; `replay cases` replays those in ./cases\n");
  return make_plan(request);
} catch (const BadInput& error) {
  Run refused = new_run(options.output.label.value_or("refused"), std::nullopt);
  refused.complete = false;
  refused.unfinished = {fmt::format("a replay that was refused: {}", error.what())};
  replace_earlier_results(options.output, refused);
  throw;
}

}  // namespace

int replay(const ReplayOptions& options) {
  check_usage(options);
  const Schedules schedules(options.repeat, options.device.seed);
  std::optional<Shard> shard = options.shard ? std::optional(parse_shard(*options.shard)) : std::nullopt;
  std::vector<Task> tasks = plan_or_retract(options);
  std::vector<Path> inputs(tasks.size());
  std::ranges::transform(tasks, inputs.begin(), [](const Task& task) { return task.fixture.path; });
  if (const std::optional<Path>& file = options.device.suppressions.file()) inputs.push_back(*file);
  Output output(options.output, inputs);
  const std::size_t planned = tasks.size();
  if (shard) {
    const DeviceOptions& device = options.device;
    shard->plan = fingerprint(tasks, fmt::format("{} {} {}{}", options.repeat, device.sanitizer, device.require_gpu,
                                                 fmt::join(device.sanitizer_tools, ",")));
    require_own_folder(*shard, output.folder());
    tasks = tasks_in(*shard, tasks);
  }
  if (tasks.empty()) {
    fmt::print(stderr, "recrash: nothing to run: {}\n",
               planned == 0 ? "every scenario is slow, or lacks that implementation"
                            : fmt::format("the work fills only the first {} shards", planned));
  }

  Replay replay(options, schedules, tasks, output, shard);
  output.checkpoint(replay.run());
  try {
    replay.start(tasks);
  } catch (const Interrupted&) {
    tasks.clear();
  }
  for (const Task& task : tasks) {
    try {
      replay.add(task);
      if (!replay.run().complete) try_checkpoint(output, replay.run());
    } catch (const Interrupted&) {
      if (!replay.stop()) break;
    }
  }
  return output.deliver(replay.run(), to_json_text(replay.run()), replay.errors());
}

}  // namespace recrash
