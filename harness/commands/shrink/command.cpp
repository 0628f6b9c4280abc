#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/shrink/shrinker.hpp"
#include "harness/fixture/check_call.hpp"

namespace recrash {
namespace {

Task only_task(const ShrinkOptions& options) {
  Request request = options.request;
  if (request.impls.empty()) request.impls = {"original"};
  if (request.targets.size() != 1 || request.impls.size() != 1)
    throw BadInput("shrink takes one fixture and one --impl");
  // A case by itself means the first of its scenarios that has a fault.
  std::vector<Task> tasks = make_plan(request);
  if (tasks.empty()) throw BadInput("{} has no {} to run", request.targets.front(), request.impls.front());
  const auto faulty = std::ranges::find_if(tasks, [&](const Task& task) {
    const Expectation& expectation = task.expectation;
    const bool has_its_own = expectation.on_virtual && options.device.name == "virtual";
    return (has_its_own ? *expectation.on_virtual : expectation).outcome != Outcome::ok;
  });
  Task task = faulty != tasks.end() ? *faulty : tasks.front();
  // The new fixture has no case to say which original it is for.
  if (!task.original.empty() && task.original != find_op(task.fixture.op)->originals.front().name)
    task.fixture.original = task.original;
  return task;
}

}  // namespace

int shrink_fixture(const ShrinkOptions& options) {
  options.device.check();
  if (!(options.time_limit > 0)) throw BadInput("--time-limit must be more than 0 seconds");
  const Task task = only_task(options);
  std::vector<Path> kept_files{task.fixture.path};
  if (const std::optional<Path>& rules = options.device.suppressions.file()) kept_files.push_back(*rules);
  require_writable(options.out, kept_files);
  kept_files.push_back(options.out);
  if (options.passing) require_writable(*options.passing, kept_files);

  const ScratchFolder reports;
  DeviceWorkers device(options.device, reports.path());
  const std::unique_ptr<CardLock> lock = device.lock_card();
  device.prepare({task});
  const Cell first = first_failing(device.cells_of(task, [](double) {}));
  if (!device.errors().empty()) throw BadInput("{}", *device.errors().begin());
  const Verdict& fault = first.verdict;
  if (fault.outcome == Outcome::skipped || fault.outcome == Outcome::hardware_fault) {
    fmt::print(stderr, "recrash: nothing could be shrunk: {}\n", printable(fault.message));
    return fault.outcome == Outcome::skipped ? 77 : 1;
  }
  if (fault.outcome == Outcome::ok)
    throw BadInput("{}: passes with {}, so there is no fault to keep", task.fixture.path.string(),
                   task.expectation.impl);
  if (fault.outcome == Outcome::mismatch && fault.message.find("/expected") != std::string::npos) {
    throw BadInput("{}: fails only against /expected, which says nothing of a smaller input: {}",
                   task.fixture.path.string(), fault.message);
  }
  fmt::print(stderr, "{}: {}\n", to_text(fault.outcome), printable(fault.message));

  Shrinker shrinker(device, task, first, {options.device.timeout, options.time_limit, Warmth::torch});
  const TextRows cut = shrinker.shrink(options.out, options.passing,
                                       [](const std::string& news) { fmt::print(stderr, "{}\n", printable(news)); });
  const Verdict last = shrinker.check_as_a_replay();

  TextRows rows{{"fixture", options.out.string()}, {"fault", to_text(last.outcome) + ": " + last.message}};
  if (last.fault && last.fault->source) rows.push_back({"source", *last.fault->source});
  if (last.fault && last.fault->other && last.fault->other->source)
    rows.push_back({"other", *last.fault->other->source});
  rows.insert(rows.end(), cut.begin(), cut.end());
  const bool steady = compare_with(fault, last) == Trial::same_fault;
  if (!steady) rows.push_back({"note", "the fault did not come again in a last check, so it comes and goes"});
  rows.push_back({"took", fmt::format("{} on {}, {} at {}, in {:.0f} s", counted(shrinker.replays(), "replay"),
                                      first.device, first.gpu, format_size(first.memory_limit), shrinker.seconds())});
  fmt::print("{}", aligned(rows));
  return steady ? 0 : 1;
}

}  // namespace recrash
