#include "harness/runner/device_workers.hpp"

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/parts.hpp"
#include "harness/base/text.hpp"
#include "harness/runner/cell_parts.hpp"
#include "harness/runner/grade.hpp"
#include "harness/runner/sanitizer/command.hpp"
#include "harness/runner/virtual/card.hpp"
#include "ops/catalogue.hpp"

namespace recrash {
namespace {

// Empty for auto, host and virtual.
std::optional<int> named_gpu_index(const std::string& device) {
  if (device == "auto" || device == "host" || device == "virtual") return std::nullopt;
  if (device == "cuda") return 0;
  if (const auto index = device.starts_with("cuda:") ? whole_number(device.substr(5)) : std::nullopt) return index;
  throw BadInput("{}", unknown_name("device", device, {"auto", "host", "virtual", "cuda", "cuda:0"}));
}

}  // namespace

void DeviceOptions::check() const {
  if (!(timeout > 0)) throw BadInput("--timeout must be more than 0 seconds");
  named_gpu_index(name);
  sanitized_modes(sanitizer_tools);
  if (seed && name != "virtual") throw BadInput("--seed is for --device virtual, whose schedule it shuffles");
  if (seed && *seed < 0) throw BadInput("--seed cannot be negative");
  if (name != "host" && name != "virtual") return;
  if (require_gpu) throw BadInput("--require-gpu and --device {} contradict each other", name);
  if (sanitizer) {
    throw BadInput("--sanitizer is for --device cuda; the {} checks every access without it",
                   name == "host" ? name : "virtual GPU");
  }
}

std::set<std::string> parts_for(const std::vector<Task>& tasks, const std::string& device) {
  const std::string worker = device == "virtual" ? "cuda" : device;
  std::set<std::string> parts;
  for (const Task& task : tasks) {
    if (task.left_out) continue;
    if (device == "virtual") parts.insert("virtual");
    if (task.python.empty()) {
      parts.insert({worker + "-worker", find_op(task.fixture.op)->family + "-" + worker});
    } else {
      parts.insert("python-worker");
    }
  }
  return parts;
}

DeviceWorkers::DeviceWorkers(const DeviceOptions& options, const Path& reports)
    : options_(options), ptxas_(installation::ptxas_reports()), workers_(Workers::on_host(options.timeout)) {
  if (options.name == "virtual") {
    on_virtual_ = true;
    workers_ = Workers::on_virtual_gpu(options.timeout);
  } else if (options.name != "host") {
    choose_gpu();
  }
  if (gpu_ && virtual_profile(*gpu_)) accept_virtual_gpu();
  if (gpu_ || on_virtual_) {
    for (const auto& [name, value] : inherited_variables()) {
      if (name == "PYTORCH_ALLOC_CONF" || name == "PYTORCH_CUDA_ALLOC_CONF") environment_[name] = value;
    }
  }
  if (gpu_ && options.sanitizer) choose_sanitizer(reports);
  workers_.use_suppressions(options.suppressions);
  upstream_ = UpstreamBuilds(on_virtual_ || on_cuda_);
}

std::string DeviceWorkers::device() const {
  if (on_virtual_) return "virtual";
  return on_cuda_ ? fmt::format("cuda:{}", gpu_index_) : "host";
}

std::unique_ptr<CardLock> DeviceWorkers::lock_card() const {
  if (!gpu_ || on_virtual_) return nullptr;
  return std::make_unique<CardLock>(gpu_->uuid,
                                    [](const std::string& text) { fmt::print(stderr, "recrash: {}\n", text); });
}

void DeviceWorkers::choose_gpu() {
  const std::optional<int> named = named_gpu_index(options_.name);
  gpu_index_ = named.value_or(0);
  const GivenGpus given(inherited_variables());
  const GpuSearch search = find_gpus(given);
  if (gpu_index_ < search.gpus.size()) gpu_ = search.gpus[gpu_index_];
  on_cuda_ = gpu_ || named || options_.require_gpu || options_.sanitizer;
  no_gpu_ = search.gpus.empty() ? search.why_none
                                : fmt::format("there is no cuda:{}; {} can be seen", gpu_index_, search.gpus.size());
  if (!on_cuda_ && std::filesystem::exists(installation::worker("cuda")))
    fmt::print(stderr, "recrash: running on the host, because {}\n", printable(no_gpu_));
  if (!gpu_) return;
  workers_ = Workers::on_gpu(options_.timeout, given, gpu_index_);
  environment_["gpu"] = gpu_->gpu_name;
  environment_["cuda"] = gpu_->cuda_versions;
}

// The cuda device runs on it just as on a real card, which is what tests that device.
void DeviceWorkers::accept_virtual_gpu() {
  if (options_.require_gpu || options_.sanitizer) {
    no_gpu_ = options_.sanitizer ? "the GPU is virtual, and compute-sanitizer needs a real one" : "the GPU is virtual";
    gpu_.reset();
    return;
  }
  on_virtual_ = true;
  if (const std::optional<vgpu::VirtualCard> card = inherited_card()) workers_.use_card(*card);
}

void DeviceWorkers::choose_sanitizer(const Path& reports) {
  if (const std::optional<Path> program = find_sanitizer()) {
    workers_.use_sanitizer(*program, reports);
    environment_["sanitizer"] = program->string();
  } else {
    gpu_.reset();
    no_gpu_ = why_no_sanitizer();
  }
}

std::vector<Task> DeviceWorkers::prepare(const std::vector<Task>& tasks) {
  std::vector<Task> ready = tasks;
  if (on_cuda_ && !gpu_) {
    for (Task& task : ready) task = on_device(task, true);
    return ready;
  }
  ready = upstream_.ready(ready);
  const std::string device = on_virtual_ ? "virtual" : on_cuda_ ? "cuda" : "host";
  if (require_parts(parts_for(ready, device))) ptxas_ = PtxasReports(installation::ptxas_reports());
  return ready;
}

void DeviceWorkers::run_ahead(const std::vector<Task>& tasks, int repeats, int jobs) {
  std::vector<Job> all;
  for (const Task& task : tasks) all.insert(all.end(), task.left_out ? 0 : repeats, job_for(task, Job::Mode::guarded));
  jobs = static_cast<int>(std::min<int64_t>(jobs, std::ssize(all)));
  if (on_cuda_ || on_virtual_ || jobs < 2) return;
  lookahead_.emplace(workers_, std::move(all), repeats, jobs);
}

std::vector<Cell> DeviceWorkers::cells_on_device(const Task& task, const Execute& execute) {
  if (on_cuda_ && !gpu_) return cells_without_gpu(task, no_gpu_);
  if (gpu_) {
    return cuda_cells(task, execute, *gpu_,
                      options_.sanitizer ? sanitized_modes(options_.sanitizer_tools) : std::vector<Job::Mode>());
  }
  if (!on_virtual_) return host_cells(task, execute, ptxas_);
  const ExecuteOnCard on_a_card = [&](const Job& job, const vgpu::VirtualCard& card) {
    if (job.python.empty() && !task.left_out && !std::filesystem::exists(installation::worker("cuda"))) {
      Execution none;
      none.verdict = unavailable(kNoCudaBuild);
      return none;
    }
    workers_.use_card(card);
    // A PyTorch's first use compiles its ops, which must not count against a short time limit.
    if (options_.timeout < kDefaultTimeout && !task.left_out && warm_pythons_.insert(job.python).second)
      workers_.warm_up(job);
    return execute(job);
  };
  return virtual_cells(task, on_a_card, options_.seed.value_or(0));
}

std::vector<Cell> DeviceWorkers::cells_of(const Task& planned, const Workers::Tick& tick) {
  const Task task = prepare({planned}).front();
  std::optional<std::string> bad_input;
  const Execute execute = [&](const Job& job) {
    Execution execution;
    if (task.left_out) {
      execution.verdict = *task.left_out;
      return execution;
    }
    const Workers::Tick tick_in_all = [&](double seconds) { tick(seconds_ + seconds); };
    execution = lookahead_ ? lookahead_->take(tick_in_all) : workers_.execute(job, task.name(), tick_in_all);
    seconds_ += execution.worker_seconds;
    if (task.upstream) label_upstream_sources(execution.verdict, execution.notes);
    if (!execution.devices.empty())
      environment_[job.python.empty() ? "torch" : "python_torch"] = execution.devices.front().torch_version;
    if (!execution.imported.python.empty()) environment_["python"] = execution.imported.python;
    for (const auto& [name, version] : execution.imported.packages) environment_["package:" + name] = version;
    if (execution.bad_fixture) bad_input = execution.bad_fixture;
    return execution;
  };
  std::vector<Cell> cells = cells_on_device(task, execute);
  if (options_.require_gpu) std::ranges::for_each(cells, require_gpu);
  if (!bad_input) return cells;
  errors_.insert(*bad_input);
  for (Cell& cell : cells) {
    // If the interpreter died, its last words are the clue.
    cell.verdict =
        not_checked(*bad_input + (cell.verdict.outcome == Outcome::crashed ? "; " + cell.verdict.message : ""));
    grade(cell, {cell.impl, cell.expected}, cell.configuration);
  }
  return cells;
}

}  // namespace recrash
