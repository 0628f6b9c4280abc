#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/parts.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/base/text.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/fit/answer.hpp"
#include "harness/commands/fit/batch.hpp"
#include "harness/commands/fit/fit.hpp"
#include "harness/commands/fit/step_answer.hpp"
#include "harness/commands/run/users_command.hpp"
#include "harness/runner/cell_parts.hpp"
#include "harness/runner/upstream/builds.hpp"

namespace recrash {
namespace {

constexpr int kLargestBatch = 1'000'000;

Execution execute_at(Task task, std::optional<int64_t> batch, Workers& workers) {
  const ScratchFolder scratch;
  // Said first, since a large batch takes minutes.
  fmt::print(stderr, "{}{}: ", printable(task.name()), batch ? fmt::format(" at batch {}", *batch) : "");
  Execution execution;
  try {
    if (batch) task.fixture = with_batch(task.fixture, *batch, scratch.path() / task.fixture.path.filename());
    if (task.left_out) execution.verdict = *task.left_out;
    if (!task.left_out) execution = workers.execute(job_for(task, Job::Mode::guarded), "", [](double) {});
    label_upstream_sources(execution.verdict, execution.notes);
  } catch (const BadInput& error) {
    execution.verdict = {Outcome::skipped, error.what()};
  } catch (const std::bad_alloc&) {
    execution.verdict = {Outcome::skipped, "this machine has too little RAM for that batch"};
  }
  fmt::print(stderr, "{} ({:.1f} s)\n", to_text(execution.verdict.outcome), execution.worker_seconds);
  if (execution.bad_fixture && !batch) throw BadInput("{}", *execution.bad_fixture);
  return execution;
}

// A command that fails at every batch, with no finding, says nothing of a GPU.
void require_an_answer(const StepFit& fit) {
  const StepRun& last = fit.runs.back();
  const bool failed = last.verdict.outcome == Outcome::crashed && !last.verdict.fault;
  if (fit.largest > 0 || !(failed || last.verdict.outcome == Outcome::skipped)) return;
  const std::vector<std::string_view> lines = split(trimmed(last.last_output), '\n');
  for (auto line = lines.end() - std::min<int64_t>(std::ssize(lines), 20); failed && line != lines.end(); ++line)
    fmt::print(stderr, "  {}\n", printable(*line));
  throw BadInput("at batch {}: {}", last.batch, last.verdict.message);
}

int fit_command(const FitOptions& options) {
  const Request& request = options.request;
  if (request.python || !request.impls.empty())
    throw BadInput("--impl and --python are for a case or a fixture, not a command");
  const std::shared_ptr<const Profiles> profiles = CaseLibrary(request.cases).profiles();
  std::vector<Profile> gpus;
  for (const std::string& name : request.gpus.empty() ? std::vector<std::string>{kDefaultProfile} : request.gpus) {
    if (std::ranges::count(gpus, profiles->named(name).name, &Profile::name) == 0)
      gpus.push_back(profiles->named(name));
  }
  require_parts({"virtual"});
  restore_users_environment();
  std::vector<StepFit> fits;
  for (const Profile& gpu : gpus) {
    const StepLimits limits{options.max_batch.value_or(kLargestBatch), spare_memory()};
    fits.push_back(fit_steps(gpu, limits, fits, [&](int64_t batch) {
      fmt::print(stderr, "{} at batch {}: ", printable(gpu.name), batch);
      const StepRun run = run_steps(options, gpu, batch);
      fmt::print(stderr, "{}, {} ({:.1f} s)\n", to_text(run.verdict.outcome), format_size(run.reserved), run.seconds);
      return run;
    }));
    require_an_answer(fits.back());
  }
  fmt::print("{}", options.as_json ? to_json_text(fits) : to_terminal_text(fits));
  return 0;
}

std::vector<Task> plan_to_fit(Request request) try {
  request.every_profile = true;
  return make_plan(request);
} catch (const BadInput&) {
  const auto is_a_commands = [](const std::string& word) {
    return word.starts_with('-') || word.ends_with(".py") || word.ends_with(".sh");
  };
  if (std::ranges::none_of(request.targets, is_a_commands)) throw;
  throw BadInput("one word of a command must hold {0}, as in: fit -- python train.py --batch {0}", kBatchMark);
}

}  // namespace

int fit_batches(const FitOptions& options) {
  if (!(options.timeout > 0)) throw BadInput("--timeout must be more than 0 seconds");
  if (options.max_batch && (*options.max_batch < 1 || *options.max_batch > kLargestBatch))
    throw BadInput("--max-batch must be from 1 to {}", kLargestBatch);
  const auto holds_batch = [](const std::string& word) { return word.find(kBatchMark) != std::string::npos; };
  if (std::ranges::any_of(options.request.targets, holds_batch)) return fit_command(options);
  std::vector<Task> tasks = plan_to_fit(options.request);
  if (options.steps) throw BadInput("--steps is for a command");
  tasks = UpstreamBuilds(false).ready(tasks);
  require_parts(parts_for(tasks, "host"));
  const PtxasReports ptxas(installation::ptxas_reports());
  Workers workers = Workers::on_host(options.timeout);
  workers.set_warmth(Warmth::torch);
  std::vector<Answer> answers;
  for (const Task& task : tasks) {
    const std::optional<int64_t> own = batch_of(task.fixture);
    const auto batches = own ? std::optional(Batches{*own, options.max_batch.value_or(*own + 1)}) : std::nullopt;
    answers.push_back({task, own, fit_task(task, batches, [&](std::optional<int64_t> batch) {
                         Execution execution = execute_at(task, batch, workers);
                         use_ptxas(execution.trace, ptxas);
                         return execution;
                       })});
  }
  if (answers.empty()) {
    fmt::print(stderr, "recrash: nothing to run: every scenario is slow, or lacks that implementation\n");
    return 77;
  }
  fmt::print("{}", options.as_json ? to_json_text(answers) : to_terminal_text(answers));
  return 0;
}

}  // namespace recrash
