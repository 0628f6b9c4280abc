#include "harness/commands/shrink/shrinker.hpp"

#include <algorithm>

#include "harness/commands/values.hpp"

namespace recrash {
namespace {

constexpr double kLeastTrialSeconds = 60;

struct OutOfTime : std::exception {};

}  // namespace

Cell first_failing(const std::vector<Cell>& cells) {
  const auto failing = std::ranges::find_if(cells, [](const Cell& cell) {
    return cell.verdict.outcome != Outcome::ok && cell.verdict.outcome != Outcome::skipped;
  });
  return failing != cells.end() ? *failing : cells.front();
}

TextRows describe_inputs(const Fixture& before, const FixtureContents& after) {
  TextRows rows;
  for (const auto& [name, tensor] : outline_of(after, "").inputs) {
    const Shape& was = before.inputs.at(name).shape;
    rows.push_back({name, to_text(tensor.shape) + (was == tensor.shape ? "" : ", from " + to_text(was))});
    if (const Array* const values = std::get_if<Array>(&after.inputs.at(name))) {
      const std::string all = describe_values(*values);
      rows.push_back({"", all.empty() ? describe_range(*values) : all});
    }
  }
  return rows;
}

Shrinker::Shrinker(DeviceWorkers& device, Task task, const Cell& first, const Limits& limits)
    : device_(device),
      task_(std::move(task)),
      fault_(first.verdict),
      time_limit_(limits.time_limit),
      first_seconds_(first.worker_seconds.value_or(0)),
      whole_(task_.fixture),
      cutter_(whole_) {
  if (!device.on_cuda()) std::erase_if(task_.gpus, [&](const Profile& gpu) { return gpu.name != first.gpu; });
  task_.gpus.resize(1);
  task_.expectation = {task_.expectation.impl};  // or a trial that lacks an expected hazard could count as skipped
  task_.memory = {first.memory_limit};
  device.set_warmth(limits.warmth);
  if (fault_.outcome != Outcome::timeout)
    device.set_timeout(std::min(limits.timeout, std::max(kLeastTrialSeconds, 10 * first_seconds_)));
}

double Shrinker::seconds() const {
  return first_seconds_ + std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

Verdict Shrinker::run(const FixtureContents& contents, double share) {
  if (seconds() > share * time_limit_) throw OutOfTime();
  write_fixture(scratch_.path() / "trial.h5", contents, Packing::plain);
  task_.fixture = Fixture::open(scratch_.path() / "trial.h5");
  ++replays_;
  return device_.cells_of(task_, [](double) {}).front().verdict;
}

bool Shrinker::repair_fits(const FixtureContents& contents) const {
  const Array* const values = repair_ ? std::get_if<Array>(&contents.inputs.at(repair_->input)) : nullptr;
  return values != nullptr && repair_ && values->shape() == repair_->values.shape();
}

// Once one number is known to be at fault, a cut must leave it so. Otherwise cutting what it points into would put its
// innocent neighbours out of range too.
Trial Shrinker::attempt(const FixtureContents& contents) {
  const Trial trial = compare_with(fault_, run(contents, 0.8));
  if (trial != Trial::same_fault || !repair_ || !repair_fits(contents)) return trial;
  return run(repaired(contents, *repair_).contents, 0.8).outcome == Outcome::ok ? trial : Trial::other;
}

void Shrinker::look_for_repair(const FixtureContents& failing) {
  if (!cutter_.plan().guessed || repair_fits(failing)) return;
  const auto passes = [&](const FixtureContents& contents) { return run(contents, 0.8).outcome == Outcome::ok; };
  repair_.reset();
  for (const auto& [name, tensor] : outline_of(failing, "").inputs) {
    if (repair_ || (beyond_repair_.contains(name) && beyond_repair_.at(name) == tensor.shape)) continue;
    repair_ = find_repair(failing, name, passes);
    beyond_repair_[name] = tensor.shape;
  }
}

std::string Shrinker::find_passing(const Search& search, const std::optional<Path>& out) try {
  const auto passes = [&](const FixtureContents& contents) { return run(contents, 1).outcome == Outcome::ok; };
  const std::optional<Neighbour> nearest =
      repair_ && repair_fits(smallest_) ? repaired(smallest_, *repair_) : nearest_passing(cutter_, search, passes);
  if (!nearest) return "none of the near inputs that were tried";
  if (out) write_fixture(*out, nearest->contents);
  return nearest->change + (out ? "; saved as " + out->string() : "");
} catch (const OutOfTime&) {
  return "none was found within --time-limit";
}

TextRows Shrinker::shrink(const Path& out, const std::optional<Path>& passing, const Tell& tell) {
  const std::vector<CutAxis>& axes = cutter_.plan().axes;
  Search search(cutter_.plan(), cutter_.whole(), [&](const Cut& cut) { return attempt(cutter_.apply(cut)); });
  bool finished = true;
  try {
    look_for_repair(cutter_.apply(search.best()));
    search.run([&](std::size_t axis) {
      tell(fmt::format("{}: {} of {}", axes[axis].name, search.best().kept[axis].size(), axes[axis].size));
      write_fixture(out, cutter_.apply(search.best()));  // so that an interruption loses little
      look_for_repair(cutter_.apply(search.best()));
    });
  } catch (const OutOfTime&) {
    finished = false;
  }
  smallest_ = cutter_.apply(search.best());
  write_fixture(out, smallest_);

  TextRows rows = describe_inputs(whole_, smallest_);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const Places& kept = search.best().kept[axis];
    if (std::ssize(kept) < axes[axis].size) rows.push_back({"kept", axes[axis].name + ": " + describe_places(kept)});
  }
  rows.push_back({"nearest passing", find_passing(search, passing)});
  if (!finished) rows.push_back({"note", "--time-limit was reached; shrink the result again to go on"});
  return rows;
}

Verdict Shrinker::check_as_a_replay() {
  device_.set_warmth(Warmth::cold);
  return run(smallest_, INFINITY);
}

}  // namespace recrash
