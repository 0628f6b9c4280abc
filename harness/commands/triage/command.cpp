#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/commands/progress.hpp"
#include "harness/commands/replay_words.hpp"
#include "harness/commands/shrink/shrinker.hpp"
#include "harness/commands/triage/account.hpp"
#include "harness/commands/triage/replayer.hpp"
#include "harness/runner/excerpts.hpp"

namespace recrash {
namespace {

constexpr std::size_t kMostUncheckedShown = 10;

void append(TextRows& rows, const TextRows& more) { rows.insert(rows.end(), more.begin(), more.end()); }

// "roi-align-forward", of mmcv._ext:roi_align_forward.
std::string case_name_for(std::string function) {
  if (function.ends_with(".default")) function.erase(function.rfind('.'));
  std::string name = lower_case(function.substr(function.find_last_of(".:") + 1, 60));
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  name = trimmed(name);
  std::ranges::replace(name, ' ', '-');
  return name.empty() ? "crash" : name;
}

class Triage {
 public:
  Triage(const TriageOptions& options, const Capture& capture)
      : options_(options),
        capture_(capture),
        fatal_(find_fatal_call(capture)),
        suspects_(suspects_in_order(capture, fatal_)),
        replayer_(options, capture, fatal_),
        rows_(describe_job(capture, fatal_)) {
    if (options.output.out) output_.emplace(options.output, std::vector<Path>());
  }

  int run() {
    replay_all();
    if (culprit_ != nullptr) return report_guilty();
    const std::size_t clean = suspects_.size() - unchecked_count_;
    rows_.push_back(
        {"guilty", fmt::format("none found: {} of {} replayed cleanly{}", clean, counted(suspects_.size(), "kept call"),
                               clean > 0 ? fmt::format(" on {}", fmt::join(devices_, " and ")) : "")});
    if (suspects_.empty()) rows_.back().back() = "none found: the job made no watched call";
    add_unchecked();
    append(rows_, describe_unwatched(capture_, fatal_));
    if (devices_.contains("cuda") && !options_.device.sanitizer)
      rows_.push_back({"note", "a GPU lets most stray accesses through; --sanitizer or --device virtual sees them"});
    if (output_ && exists(output_->folder() / "guilty.h5"))
      rows_.push_back({"note", "what is in " + output_->folder().string() + " is from an earlier triage"});
    fmt::print("{}", aligned(rows_));
    return unchecked_.empty() && !has_damaged_call() ? 1 : 2;
  }

 private:
  void replay_all() {
    Progress progress(suspects_.size());
    for (const SuspectCall& suspect : suspects_) {
      progress.start(describe_suspect(suspect));
      // The first flawed call's fixture must outlast the search for a worse one.
      ReplayedCall replayed =
          replayer_.replay(suspect, scratch_.path() / (culprit_ != nullptr ? "later.h5" : "guilty.h5"));
      if (replayed.blame == Blame::unchecked) {
        progress.finish("not checked");
        unchecked_[suspect.call->title() + ": " + replayed.why].push_back(suspect.call->address);
        ++unchecked_count_;
        continue;
      }
      progress.finish(replayed.blame == Blame::clean ? "clean" : to_text(replayed.cell.verdict.outcome));
      devices_.insert(replayed.cell.device);
      if (replayed.blame == Blame::clean && suspect.ended_the_job) {
        replayed.notes.insert(replayed.notes.begin(),
                              "the job ended in " + describe_suspect(suspect) + ", but that replays cleanly");
        for (const std::string& note : replayed.notes) rows_.push_back({"note", note});
      }
      if (replayed.blame == Blame::clean || (replayed.blame == Blame::flawed && culprit_ != nullptr)) continue;
      if (culprit_ != nullptr) earlier_flaw_ = describe_suspect(*culprit_) + ": " + guilt_.cell.verdict.message;
      culprit_ = &suspect;
      guilt_ = replayed;
      if (replayed.blame == Blame::guilty) return;
    }
  }

  [[nodiscard]] bool has_damaged_call() const {
    return std::ranges::any_of(capture_.notes,
                               [](const std::string& note) { return !note.ends_with("had not begun"); });
  }

  void add_unchecked() {
    std::size_t shown = 0;
    for (const auto& [why, calls] : unchecked_) {
      if (++shown > kMostUncheckedShown) break;
      const std::string more = calls.size() > 1 ? fmt::format(" and {} more,", calls.size() - 1) : "";
      rows_.push_back({shown == 1 ? "not checked" : "", fmt::format("{}{} {}", calls.front(), more, why)});
    }
    if (shown > kMostUncheckedShown) rows_.push_back({"", "and others"});
    for (const std::string& note : capture_.notes) rows_.push_back({"note", note});
  }

  // Leaves the smallest input that fails in a new Python as `file`, and returns that replay.
  ReplayedCall save_smallest(const Path& file, TextRows& values) {
    const Verdict& fault = guilt_.cell.verdict;
    // A smaller input needs less memory and time, which would say nothing.
    if (fault.outcome != Outcome::timeout && (!culprit_->room || fault.outcome == Outcome::illegal_access)) {
      Shrinker shrinker(*guilt_.device, guilt_.task, guilt_.cell,
                        {options_.device.timeout, options_.time_limit, Warmth::packages});
      values = shrinker.shrink(file, std::nullopt,
                               [](const std::string& news) { fmt::print(stderr, "{}\n", printable(news)); });
      ReplayedCall last = CallReplayer::replay_again(guilt_, file);
      if (compare_with(fault, last.cell.verdict) == Trial::same_fault) return last;
      guilt_.notes.emplace_back("the shrunk input did not fail again in a last check, so the whole one is kept");
    }
    Cutter cutter(guilt_.task.fixture);
    const FixtureContents whole = cutter.apply(cutter.whole());
    write_fixture(file, whole, Packing::checksummed);
    values = describe_inputs(guilt_.task.fixture, whole);
    ReplayedCall saved = guilt_;
    saved.task.target = file;
    return saved;
  }

  int report_guilty() {
    if (!output_) output_.emplace(options_.output, std::vector<Path>());
    const Path file = as_typed_here(output_->folder() / "guilty.h5");
    TextRows values;
    const ReplayedCall shown = save_smallest(file, values);
    append(rows_, describe_guilt(*culprit_, guilt_.cell.verdict));
    append(rows_, values);
    if (guilt_.blame == Blame::flawed)
      rows_.push_back(
          {"note", "no call crashed in its replay; this defect lets an op go on, and may not be what ended the job"});
    if (earlier_flaw_) rows_.push_back({"earlier", *earlier_flaw_});
    for (const std::string& note : guilt_.notes) rows_.push_back({"note", note});
    add_unchecked();

    Run run = new_run(output_->label(), std::nullopt);
    for (const auto& [name, value] : shown.device->environment()) run.environment[name] = value;
    Cell& cell = run.cells.emplace_back(shown.cell);
    cell.case_name = "guilty";
    cell.fixture = file;
    cell.sanitizer_log.reset();  // which goes with the scratch folder
    cell.command = command_for_replay(shown);
    if (options_.output.source) cell.excerpts = excerpts_for(cell);
    rows_.push_back({"replay", cell.command});
    rows_.push_back({"test", command_for_new(file)});
    std::set<std::string> errors;
    const std::string saved = output_->save(run, to_json_text(run), errors);
    fmt::print("{}Saved {}\n{}", aligned(rows_), printable(file.string()), saved);
    for (const std::string& error : errors) fmt::print(stderr, "recrash: {}\n", printable(error));
    return errors.empty() ? 0 : 2;
  }

  [[nodiscard]] std::string command_for_replay(const ReplayedCall& shown) const {
    ReplayOptions replay;
    replay.request = shown.request;
    replay.device = options_.device;
    if (shown.cell.verdict.outcome != Outcome::timeout) replay.device.timeout = kDefaultTimeout;
    if (replayer_.has_the_default_python()) replay.request.python.reset();
    return replayer_.variables_for(culprit_->call->function) +
           command_for_cell(replay, shown.task, shown.cell, shown.device->device(), 0);
  }

  [[nodiscard]] std::string command_for_new(const Path& file) const {
    const std::vector<int64_t>& limits = guilt_.request.memory;
    return fmt::format("{} new {} {}{}", shell_word(installation::command()), case_name_for(culprit_->call->function),
                       shell_word(file.string()),
                       limits.empty() ? "" : " --memory " + shell_word(exact_size(limits.front())));
  }

  const TriageOptions& options_;
  const Capture& capture_;
  FatalCall fatal_;
  std::vector<SuspectCall> suspects_;
  ScratchFolder scratch_;
  CallReplayer replayer_;
  std::optional<Output> output_;
  TextRows rows_;
  std::map<std::string, std::vector<std::string>> unchecked_;  // by reason, the calls
  std::size_t unchecked_count_ = 0;
  std::set<std::string> devices_;
  const SuspectCall* culprit_ = nullptr;
  ReplayedCall guilt_;
  std::optional<std::string> earlier_flaw_;
};

}  // namespace

int triage_capture(const TriageOptions& options) {
  options.device.check();
  if (!(options.time_limit > 0)) throw BadInput("--time-limit must be more than 0 seconds");
  const Capture capture = read_capture(options.capture);
  if (capture.processes.empty()) {
    throw BadInput("{}: holds no captured call; {}", options.capture.string(),
                   capture.notes.empty() ? "if it is a capture's folder, the job called nothing that was watched"
                                         : capture.notes.front());
  }
  return Triage(options, capture).run();
}

}  // namespace recrash
