#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "harness/cli/commands.hpp"
#include "harness/cli/progress.hpp"
#include "harness/results/summary.hpp"
#include "harness/runner/cells.hpp"
#include "harness/support/bad_input.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/text.hpp"

namespace recrash {
namespace {

namespace fs = std::filesystem;

// Empty for auto and host.
std::optional<int> named_gpu_index(const std::string& device) {
  if (device == "auto" || device == "host") return std::nullopt;
  if (device == "cuda") return 0;
  if (device.starts_with("cuda:")) {
    int index = 0;
    const char* const end = device.data() + device.size();
    const auto [rest, error] = std::from_chars(device.data() + 5, end, index);
    if (error == std::errc() && rest == end && index >= 0) return index;
  }
  throw BadInput("{}", unknown_name("device", device, {"auto", "host", "cuda", "cuda:0"}));
}

// Two runs in one second each get their own.
Path new_results_folder() {
  const Path results = installation::root() / "results";
  require_writable_folder(results);
  const std::string time = fmt::format("{:%Y%m%d-%H%M%S}", fmt::gmtime(std::time(nullptr)));
  Path folder = results / time;
  for (int attempt = 2; !fs::create_directory(folder); ++attempt)
    folder = results / fmt::format("{}-{}", time, attempt);
  return folder;
}

// Shorter, where the file lies below the current folder.
Path as_typed_here(const Path& path) {
  std::error_code unknown;
  const Path relative = path.lexically_relative(fs::current_path(unknown));
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

class Replay {
 public:
  Replay(const ReplayOptions& options, std::size_t tasks, const std::string& label)
      : options_(options), progress_(tasks), run_(new_run(label)) {
    if (options.device != "host") find_gpu();
  }

  void add(const Task& task) {
    progress_.start(task.case_name + "/" + task.scenario + " " + task.expectation.impl);
    task_seconds_ = 0;
    std::vector<std::string> outcomes;
    bool failed = false;
    for (Cell& cell : cells_of(task)) {
      const std::string outcome = to_text(cell.verdict.outcome);
      if (std::ranges::count(outcomes, outcome) == 0) outcomes.push_back(outcome);
      failed = failed || cell.status == Status::fail;
      cell.fixture = as_typed_here(cell.fixture);
      cell.command = command_for(task, cell);
      run_.cells.push_back(std::move(cell));
    }
    progress_.finish(
        fmt::format("{}{} ({:.1f} s)", fmt::join(outcomes, ", "), failed ? ", NOT AS EXPECTED" : "", task_seconds_));
  }

  [[nodiscard]] const Run& run() const { return run_; }
  [[nodiscard]] const std::set<std::string>& bad_fixtures() const { return bad_fixtures_; }

 private:
  void find_gpu() {
    const std::optional<int> named = named_gpu_index(options_.device);
    gpu_index_ = named.value_or(0);
    no_gpu_ = "this build has no cuda device";
    if (fs::exists(installation::worker("cuda"))) {
      const Execution probe = execute("cuda", {Job::Mode::probe});
      if (probe.verdict.outcome == Outcome::ok) gpu_ = probe.device;
      no_gpu_ = probe.verdict.message;
      if (!gpu_ && !named) fmt::print(stderr, "recrash: running on the host, because {}\n", printable(no_gpu_));
    }
    on_cuda_ = gpu_ || named;
    if (gpu_) run_.environment["gpu"] = gpu_->gpu_name;
  }

  std::vector<Cell> cells_of(const Task& task) {
    const Execute on_device = [&](const Job& job) { return execute(on_cuda_ ? "cuda" : "host", job); };
    if (!on_cuda_) return host_cells(task, on_device, ptxas_);
    return gpu_ ? cuda_cells(task, on_device, *gpu_) : cells_without_gpu(task, no_gpu_);
  }

  Execution execute(const std::string& device, Job job) {
    job.gpu_index = gpu_index_;
    std::vector<std::string> command = to_arguments(job);
    command.insert(command.begin(), installation::worker(device));
    const bool probing = job.mode == Job::Mode::probe;
    const ProcessLimits limits{probing ? ReplayOptions().timeout : options_.timeout, spare_memory()};
    const auto tick = [&](double seconds) {
      if (!probing) progress_.tick(task_seconds_ + seconds);
    };
    Execution execution = read_execution(run_process(command, limits, tick), limits);
    task_seconds_ += execution.worker_seconds;
    if (execution.device) run_.environment["torch"] = execution.device->torch_version;
    if (execution.bad_fixture) bad_fixtures_.insert(*execution.bad_fixture);
    return execution;
  }

  [[nodiscard]] std::string command_for(const Task& task, const Cell& cell) const {
    std::vector<std::string> words{installation::command(), "replay", task.target, "--impl", cell.impl, "--device"};
    words.push_back(on_cuda_ ? fmt::format("cuda:{}", gpu_index_) : "host");
    if (!on_cuda_) words.insert(words.end(), {"--gpu", cell.gpu});
    if (on_cuda_ || !task.memory.empty()) words.insert(words.end(), {"--memory", exact_size(cell.memory_limit)});
    if (options_.request.cases) words.insert(words.end(), {"--cases", options_.request.cases->string()});
    if (options_.timeout != ReplayOptions().timeout)
      words.insert(words.end(), {"--timeout", fmt::to_string(options_.timeout)});
    for (std::string& word : words) word = shell_word(word);
    return fmt::to_string(fmt::join(words, " "));
  }

  const ReplayOptions& options_;
  Progress progress_;
  Run run_;
  PtxasReports ptxas_{installation::ptxas_reports()};
  bool on_cuda_ = false;
  int gpu_index_ = 0;
  std::optional<DeviceOpened> gpu_;
  std::string no_gpu_;  // why not
  double task_seconds_ = 0;
  std::set<std::string> bad_fixtures_;
};

void check_usage(const ReplayOptions& options) {
  const Request& request = options.request;
  if (!request.all && request.targets.empty())
    throw BadInput("name a case, a scenario or a fixture, or give --all; `recrash list` shows the cases");
  if (!(options.timeout > 0)) throw BadInput("--timeout must be more than 0 seconds");
  named_gpu_index(options.device);
}

}  // namespace

int replay(const ReplayOptions& options) {
  check_usage(options);
  const std::vector<Task> tasks = make_plan(options.request);
  const Path folder = options.out ? *options.out : new_results_folder();
  require_writable_folder(folder);
  if (fs::is_directory(folder / "run.json")) throw BadInput("{}: is a folder", (folder / "run.json").string());
  if (tasks.empty())
    fmt::print(stderr, "recrash: nothing to run: every scenario is slow, or lacks that implementation\n");

  Replay replay(options, tasks.size(), options.label.value_or(fs::canonical(folder).filename()));
  for (const Task& task : tasks) replay.add(task);
  // The file first, in case nobody is reading stdout; but the table even if the disk is full.
  std::set<std::string> errors = replay.bad_fixtures();
  std::string saved = fmt::format("Saved {}\n", printable(as_typed_here(folder / "run.json").string()));
  try {
    write_text(folder / "run.json", to_json_text(replay.run()));
  } catch (const BadInput& error) {
    errors.insert(error.what());
    saved.clear();
  }
  fmt::print("\n{}{}{}", describe_findings(replay.run()), closing_table(replay.run()), saved);
  std::fflush(stdout);
  for (const std::string& error : errors) fmt::print(stderr, "recrash: {}\n", printable(error));
  return errors.empty() ? exit_code(replay.run()) : 2;
}

}  // namespace recrash
