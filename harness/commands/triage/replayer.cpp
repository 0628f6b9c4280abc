#include "harness/commands/triage/replayer.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/commands/shrink/shrinker.hpp"
#include "harness/import/imported.hpp"
#include "harness/runner/interpreter.hpp"

namespace recrash {
namespace {

std::string python_for(const TriageOptions& options, const JobFacts& job) {
  const bool is_here = Path(job.python).is_absolute() && access(job.python.c_str(), X_OK) == 0;
  return find_interpreter(options.python || !is_here ? options.python : job.python);
}

bool has_module(const Path& folder, const std::string& name) {
  std::error_code absent;
  const std::filesystem::directory_iterator members(folder, absent);
  return std::any_of(begin(members), end(members),
                     [&](const Path& member) { return split(member.filename().string(), '.').front() == name; });
}

void replay_on(DeviceWorkers& device, ReplayedCall& replayed) {
  replayed.device = &device;
  replayed.task = make_plan(replayed.request).front();
  replayed.cell = first_failing(device.cells_of(replayed.task, [](double) {}));
}

}  // namespace

CallReplayer::CallReplayer(const TriageOptions& options, const Capture& capture, const FatalCall& fatal)
    : options_(options) {
  const JobFacts& job = (fatal.process != nullptr ? *fatal.process : capture.processes.front()).job;
  python_ = python_for(options, job);
  for (const std::string& folder : job.path) {
    std::error_code absent;
    if (std::filesystem::exists(folder, absent) && std::ranges::count(path_, folder) == 0) path_.push_back(folder);
  }
  std::vector<std::string> all = path_;
  if (const std::string given = inherited_variables()["PYTHONPATH"]; !given.empty()) all.push_back(given);
  if (!all.empty()) setenv("PYTHONPATH", fmt::to_string(fmt::join(all, ":")).c_str(), 1);
}

bool CallReplayer::has_the_default_python() const try {
  return find_interpreter(std::nullopt) == python_;
} catch (const BadInput&) {
  return false;
}

std::string CallReplayer::variables_for(const std::string& function) const {
  const std::string package = function.substr(0, function.find_first_of(".:"));
  if (std::ranges::none_of(path_, [&](const Path& folder) { return has_module(folder, package); })) return "";
  std::vector<std::string> elsewhere;
  for (const Path folder : path_) {
    if (as_typed_here(folder) != ".") elsewhere.push_back(as_typed_here(folder));
  }
  return elsewhere.empty() ? "" : fmt::format("PYTHONPATH={} ", shell_word(fmt::to_string(fmt::join(elsewhere, ":"))));
}

DeviceWorkers& CallReplayer::device_named(const std::string& name) {
  if (const auto known = devices_.find(name); known != devices_.end()) return known->second;
  DeviceOptions options = options_.device;
  options.name = name;
  DeviceWorkers& device = devices_.try_emplace(name, options, reports_.path()).first->second;
  locks_.push_back(device.lock_card());
  device.set_warmth(Warmth::packages);
  return device;
}

// The host is the last resort for a GPU's call, since the op may have CPU code too.
std::vector<DeviceWorkers*> CallReplayer::devices_for(const SuspectCall& suspect) {
  if (options_.device.name != "auto") return {&device_named(options_.device.name)};
  if (!suspect.was_on_gpu()) return {&device_named("host")};
  DeviceWorkers& card = device_named("cuda");
  if (options_.device.sanitizer) return {&card};
  return {card.gpu() ? &card : &device_named("virtual"), &device_named("host")};
}

ReplayedCall CallReplayer::replay(const SuspectCall& suspect, const Path& fixture) try {
  if (suspect.obstacle) return {.why = *suspect.obstacle};
  const CapturedCall& call = *suspect.call;
  const Imported imported = import_call(call, call.function, {});
  write_fixture(fixture, imported.contents, Packing::plain);
  ReplayedCall replayed{.request = {.targets = {fixture}, .impls = {"py:" + call.function}, .python = python_},
                        .notes = imported.notes};
  if (suspect.room) {
    const int64_t context = CaseLibrary(std::nullopt).profiles()->named(kDefaultProfile).context;
    const int64_t limit = context + Fixture::open(fixture).input_bytes() + *suspect.room;
    replayed.request.memory = {limit / 1_MiB * 1_MiB};
  }
  std::vector<std::string> whys;
  for (DeviceWorkers* const device : devices_for(suspect)) {
    replay_on(*device, replayed);
    const Verdict& verdict = replayed.cell.verdict;
    replayed.blame = blame_for(suspect, replayed.cell);
    const bool made_up = replayed.cell.fixture_origin != "captured" && verdict.outcome != Outcome::skipped;
    whys.push_back(made_up ? what_is_lacking(call) : fmt::format("on {}, {}", replayed.cell.device, verdict.message));
    if (verdict.outcome != Outcome::skipped) break;
  }
  replayed.why = fmt::to_string(fmt::join(whys, "; "));
  if (call.state == CapturedCall::State::done && replayed.cell.verdict.fault)
    replayed.why += "; it finished in the job, so the replay may lack some state";
  for (const std::string& note : replayed.notes) replayed.why += "; " + note;
  if (whys.size() > 1 && replayed.blame == Blame::clean) {
    replayed.blame = Blame::unchecked;
    replayed.why = whys.front() + "; its CPU code is clean, which says nothing of its kernels";
  }
  if (whys.size() > 1) replayed.notes.push_back("it could not be replayed " + whys.front());
  return replayed;
} catch (const BadInput& error) {
  return {.why = error.what()};
}

ReplayedCall CallReplayer::replay_again(const ReplayedCall& earlier, const Path& fixture) {
  ReplayedCall replayed = earlier;
  replayed.request.targets = {fixture.string().starts_with('-') ? "." / fixture : fixture};
  earlier.device->set_warmth(Warmth::cold);
  replay_on(*earlier.device, replayed);
  return replayed;
}

}  // namespace recrash
