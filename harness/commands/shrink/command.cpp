#include <algorithm>
#include <chrono>

#include "harness/base/bad_input.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/shrink/nearest.hpp"
#include "harness/commands/values.hpp"
#include "harness/fixture/check_call.hpp"

namespace recrash {
namespace {

constexpr double kLeastTrialSeconds = 60;

struct OutOfTime : std::exception {};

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

// Runs variants of a task's fixture, in the one configuration where it first failed.
class Trials {
 public:
  Trials(const ShrinkOptions& options, Task task)
      : options_(options), task_(std::move(task)), device_(options.device, scratch_.path()) {
    device_.prepare({task_});
    start_ = std::chrono::steady_clock::now();
    const std::vector<Cell> cells = device_.cells_of(task_, [](double) {});
    if (!device_.errors().empty()) throw BadInput("{}", *device_.errors().begin());
    const auto failing = std::ranges::find_if(cells, [](const Cell& cell) {
      return cell.verdict.outcome != Outcome::ok && cell.verdict.outcome != Outcome::skipped;
    });
    first_ = failing != cells.end() ? *failing : cells.front();
    if (!device_.on_cuda()) std::erase_if(task_.gpus, [&](const Profile& gpu) { return gpu.name != first_.gpu; });
    task_.gpus.resize(1);
    task_.expectation = {task_.expectation.impl};  // or a trial that lacks an expected hazard could count as skipped
    task_.memory = {first_.memory_limit};
    if (first_.verdict.outcome != Outcome::timeout)
      device_.set_timeout(std::min(options.device.timeout, std::max(kLeastTrialSeconds, 10 * device_.seconds())));
  }

  [[nodiscard]] const Cell& first() const { return first_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  // Throws OutOfTime once this share of the time limit has passed. A user's function runs in a fork of a warm Python,
  // unless it is to run just as a replay would.
  Verdict run(const FixtureContents& contents, double share, bool as_a_replay = false) {
    device_.keep_python_warm(!as_a_replay);
    if (seconds() > share * options_.time_limit) throw OutOfTime();
    write_fixture(scratch_.path() / "trial.h5", contents, Packing::plain);
    task_.fixture = Fixture::open(scratch_.path() / "trial.h5");
    ++count_;
    return device_.cells_of(task_, [](double) {}).front().verdict;
  }

 private:
  const ShrinkOptions& options_;
  Task task_;
  ScratchFolder scratch_;
  DeviceWorkers device_;
  std::unique_ptr<CardLock> lock_ = device_.lock_card();
  std::chrono::steady_clock::time_point start_;
  Cell first_;
  int count_ = 1;
};

void describe_cut(const Fixture& before, const FixtureContents& after, TextRows& rows) {
  for (const auto& [name, tensor] : outline_of(after, "").inputs) {
    const Shape& was = before.inputs.at(name).shape;
    rows.push_back({name, to_text(tensor.shape) + (was == tensor.shape ? "" : ", from " + to_text(was))});
    if (const Array* const values = std::get_if<Array>(&after.inputs.at(name))) {
      const std::string all = describe_values(*values);
      rows.push_back({"", all.empty() ? describe_range(*values) : all});
    }
  }
}

// Returns whether it ran to its end.
bool search_and_save(Search& search, Cutter& cutter, const Path& out) try {
  search.run([&](std::size_t axis) {
    const CutAxis& about = cutter.plan().axes[axis];
    fmt::print(stderr, "{}: {} of {}\n", printable(about.name), search.best().kept[axis].size(), about.size);
    write_fixture(out, cutter.apply(search.best()));  // so that an interruption loses little
  });
  return true;
} catch (const OutOfTime&) {
  return false;
}

std::string find_passing(Cutter& cutter, const Search& search, Trials& trials, const std::optional<Path>& out) try {
  const auto passes = [&](const FixtureContents& contents) { return trials.run(contents, 1).outcome == Outcome::ok; };
  const std::optional<Neighbour> nearest = nearest_passing(cutter, search, passes);
  if (!nearest) return "none of the near inputs that were tried";
  if (out) write_fixture(*out, nearest->contents);
  return nearest->change + (out ? "; saved as " + out->string() : "");
} catch (const OutOfTime&) {
  return "none was found within --time-limit";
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

  Trials trials(options, task);
  Verdict fault = trials.first().verdict;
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

  Cutter cutter(task.fixture);
  Search search(cutter.plan(), cutter.whole(),
                [&](const Cut& cut) { return compare_with(fault, trials.run(cutter.apply(cut), 0.8)); });
  const bool finished = search_and_save(search, cutter, options.out);
  const FixtureContents smallest = cutter.apply(search.best());
  write_fixture(options.out, smallest);
  const Verdict last = trials.run(smallest, INFINITY, /*as_a_replay=*/true);

  TextRows rows{{"fixture", options.out.string()}, {"fault", to_text(last.outcome) + ": " + last.message}};
  if (last.fault && last.fault->source) rows.push_back({"source", *last.fault->source});
  if (last.fault && last.fault->other && last.fault->other->source)
    rows.push_back({"other", *last.fault->other->source});
  describe_cut(task.fixture, smallest, rows);
  for (std::size_t axis = 0; axis < cutter.plan().axes.size(); ++axis) {
    const Places& kept = search.best().kept[axis];
    const CutAxis& about = cutter.plan().axes[axis];
    if (std::ssize(kept) < about.size) rows.push_back({"kept", about.name + ": " + describe_places(kept)});
  }
  rows.push_back({"nearest passing", find_passing(cutter, search, trials, options.passing)});
  if (!finished) rows.push_back({"note", "--time-limit was reached; shrink the result again to go on"});
  const bool steady = compare_with(fault, last) == Trial::same_fault;
  if (!steady) rows.push_back({"note", "the fault did not come again in a last check, so it comes and goes"});
  rows.push_back(
      {"took", fmt::format("{} on {}, {} at {}, in {:.0f} s", counted(trials.count(), "replay"), trials.first().device,
                           trials.first().gpu, format_size(trials.first().memory_limit), trials.seconds())});
  fmt::print("{}", aligned(rows));
  return steady ? 0 : 1;
}

}  // namespace recrash
