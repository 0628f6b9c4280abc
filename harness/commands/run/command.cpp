#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/parts.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/run/observations.hpp"
#include "harness/report/summary.hpp"
#include "harness/runner/excerpts.hpp"
#include "harness/runner/repeat.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

void say(const std::string& line) { fmt::print(stderr, "recrash: {}\n", printable(line)); }

std::string as_typed(std::vector<std::string> words) {
  for (std::string& word : words) word = shell_word(word);
  return fmt::to_string(fmt::join(words, " "));
}

bool is_on(const RunOptions& options, const std::string& check) {
  return options.checks.empty() || std::ranges::count(options.checks, check) > 0;
}

vgpu::VirtualCard card_for(const RunOptions& options, const Profile& profile) {
  vgpu::VirtualCard card = virtual_card(profile, options.memory.value_or(profile.memory));
  if (card.memory <= card.context)
    throw BadInput("--memory must be more than the context's {}", format_size(card.context));
  for (const std::string& check : options.checks) {
    if (std::ranges::count(kChecks, check) == 0) throw BadInput("{}", unknown_name("check", check, kChecks));
  }
  card.count = options.gpus;
  card.check_bounds = is_on(options, "bounds");
  card.check_sync = is_on(options, "sync");
  card.check_unwritten = is_on(options, "unwritten");
  card.check_race = is_on(options, "race");
  return card;
}

std::string command_to_run_again(const RunOptions& options, const std::string& program, int repeat, int64_t seed) {
  std::vector<std::string> words{program, "run", "--gpu", options.gpu};
  if (options.memory) words.insert(words.end(), {"--memory", exact_size(*options.memory)});
  if (options.gpus > 1) words.insert(words.end(), {"--gpus", std::to_string(options.gpus)});
  for (const std::string& check : options.checks) words.insert(words.end(), {"--checks", check});
  if (options.suppressions.file()) words.insert(words.end(), {"--suppress", *options.suppressions.file()});
  if (repeat > 1) words.insert(words.end(), {"--repeat", std::to_string(repeat)});
  if (seed != 0) words.insert(words.end(), {"--seed", std::to_string(seed)});
  if (options.cases) words.insert(words.end(), {"--cases", *options.cases});
  return as_typed(words) + " -- " + as_typed(options.command);
}

// Two runs of one command must have the same key, wherever its program is installed; and two commands, two keys.
Cell cell_for(const RunOptions& options, const Profile& profile, const vgpu::VirtualCard& card) {
  constexpr std::size_t kLongestScenario = 80;
  Cell cell;
  cell.case_name = Path(options.command.front()).filename();
  cell.scenario = options.command.size() > 1 ? as_typed({options.command.begin() + 1, options.command.end()}) : "run";
  if (cell.scenario.size() > kLongestScenario)
    cell.scenario = fmt::format("{:.{}}... {}", printable(cell.scenario), kLongestScenario, digest_of({cell.scenario}));
  cell.impl = "command";
  cell.device = "virtual";
  cell.gpu = profile.name;
  cell.gpu_memory = profile.memory;
  cell.memory_limit = card.memory;
  cell.subject.title = fmt::format("{:.200}", printable(as_typed(options.command)));
  cell.provenance = "your own command";
  cell.checks = card.check_bounds ? "every_access" : "sync";
  cell.unchecked = unchecked_on(card);
  cell.seed = card.schedule_seed;
  return cell;
}

// One time that the command ran.
struct Attempt {
  Cell cell;
  CommandEnd end;
  std::vector<std::string> refusals;
};

using Tell = std::function<void(const std::string&)>;

Attempt observe(const RunOptions& options, const Profile& profile, vgpu::VirtualCard card, const Tell& tell) {
  Observations seen(options.suppressions);
  const ScratchFolder scratch;
  VirtualLog log(scratch.path(), [&](const LogRecord& record) {
    if (const std::optional<std::string> news = seen.add(record)) tell(*news);
  });
  card.log = log.file();
  const CommandEnd end = run_users_command({options.command, on_card(card, scratch)}, [&] { log.follow(); });
  log.finish();
  Cell cell = cell_for(options, profile, card);
  seen.conclude(end, cell);
  cell.memory.context = card.context;
  return {cell, end, seen.refusals()};
}

// Stops at the first schedule that does not pass, which is the one to look into.
Attempt observe_repeats(const RunOptions& options, const Profile& profile, vgpu::VirtualCard card,
                        const Schedules& schedules) {
  if (options.repeat > 1) say(schedules.description());
  std::map<Outcome, int> repeats;
  std::optional<Suppressed> suppressed;
  std::vector<std::string> notes;
  std::set<std::string> told;
  for (int index = 0;; ++index) {
    card.schedule_seed = schedules.of_repeat(index);
    Attempt attempt = observe(options, profile, card, [&](const std::string& news) {
      if (told.insert(news).second || !news.starts_with("note: ")) say(news);
    });
    Cell& cell = attempt.cell;
    ++repeats[cell.verdict.outcome];
    keep_most_suppressed(suppressed, cell.suppressed);
    for (const std::string& note : cell.notes) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
    if (cell.status == Status::pass && !attempt.end.interrupted && index + 1 < options.repeat) continue;
    if (options.repeat > 1) cell.repeats = repeats;
    cell.suppressed = suppressed;
    cell.notes = notes;
    return attempt;
  }
}

// Where the command ran, and how far it was checked.
std::string describe_setting(const RunOptions& options, const Cell& cell) {
  std::string text = describe_place(cell);
  if (cell.memory.is_known())
    text += ", simulated peak " + format_size(cell.memory.peak_reserved() + cell.memory.driver_reserved);
  if (options.repeat > 1 && cell.status == Status::pass) {
    text += ", " + counted(cell.repeats.at(Outcome::ok), "schedule");
  } else if (cell.seed.value_or(0) != 0) {
    text += fmt::format(", --seed {}", *cell.seed);
  }
  std::vector<std::string> off = kChecks;
  std::erase_if(off, [&](const std::string& check) { return is_on(options, check); });
  return off.empty() ? text : fmt::format("{}; not checked: {}", text, fmt::join(off, ", "));
}

// Standard output is the command's.
void sum_up(const RunOptions& options, const Attempt& attempt) {
  const Cell& cell = attempt.cell;
  if (!cell.findings.empty()) fmt::print(stderr, "\n{}", describe_findings(cell.findings));
  for (const std::string& refusal : attempt.refusals) say("the virtual GPU cannot run this: " + refusal);
  std::ranges::for_each(describe_suppressed({cell}), say);
  if (cell.verdict.error) {
    say(attempt.refusals.empty() ? cell.verdict.message : "the command was not checked to its end");
    return;
  }
  say(fmt::format("{}{} ({})", cell.verdict.outcome == Outcome::out_of_memory ? "out_of_memory: " : "",
                  cell.findings.empty() ? cell.verdict.message : *cell.failure, describe_setting(options, cell)));
}

}  // namespace

int run_on_virtual_gpu(const RunOptions& options) {
  const Profile profile = CaseLibrary(options.cases).profiles()->named(options.gpu);
  const vgpu::VirtualCard card = card_for(options, profile);
  const Schedules schedules(options.repeat, options.seed);
  std::optional<Output> output;
  Run run;
  if (options.output.out || options.output.junit) {
    const std::optional<Path>& rules = options.suppressions.file();
    output.emplace(options.output, rules ? std::vector{*rules} : std::vector<Path>());
    run = new_run(output->label(), std::nullopt);
    run.environment["virtual_gpus"] = std::to_string(card.count);
    run.environment["checks"] = fmt::to_string(fmt::join(options.checks.empty() ? kChecks : options.checks, ","));
    if (schedules.seed() != 0) run.environment["seed"] = std::to_string(schedules.seed());
    run.complete = false;
    output->checkpoint(run);  // an earlier run must not pass for this one, if this process is killed
  }
  require_parts({"virtual"});
  const std::string program = installation::command();  // which the user's own environment does not say
  restore_users_environment();

  Attempt attempt = observe_repeats(options, profile, card, schedules);
  Cell& cell = attempt.cell;
  cell.command = cell.status == Status::pass ? command_to_run_again(options, program, options.repeat, schedules.seed())
                                             : command_to_run_again(options, program, 1, cell.seed.value_or(0));
  std::set<std::string> errors;
  std::string saved;
  if (output) {
    if (options.output.source) cell.excerpts = excerpts_for(cell);
    run.cells = {cell};
    run.complete = !attempt.end.interrupted;
    saved = output->save(run, to_json_text(run), errors);
    output.reset();
  }
  sum_up(options, attempt);
  fmt::print(stderr, "{}", saved);
  std::ranges::for_each(errors, say);
  if (cell.verdict.error || !errors.empty()) return 2;
  return cell.findings.empty() ? end_likewise(attempt.end) : 1;
}

}  // namespace recrash
