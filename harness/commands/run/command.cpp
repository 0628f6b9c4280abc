#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/parts.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/run/observations.hpp"
#include "harness/report/summary.hpp"
#include "harness/runner/excerpts.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

void say(const std::string& line) { fmt::print(stderr, "recrash: {}\n", printable(line)); }

std::string as_typed(std::vector<std::string> words) {
  for (std::string& word : words) word = shell_word(word);
  return fmt::to_string(fmt::join(words, " "));
}

vgpu::VirtualCard card_for(const RunOptions& options, const Profile& profile) {
  vgpu::VirtualCard card = virtual_card(profile, options.memory.value_or(profile.memory));
  if (card.memory <= card.context)
    throw BadInput("--memory must be more than the context's {}", format_size(card.context));
  for (const std::string& check : options.checks) {
    if (check == "race" || check == "unwritten")
      throw BadInput("this recrash has no '{}' check; it has {}", check, fmt::join(kChecks, " and "));
    if (std::ranges::count(kChecks, check) == 0) throw BadInput("{}", unknown_name("check", check, kChecks));
  }
  const auto is_on = [&](const char* check) {
    return options.checks.empty() || std::ranges::count(options.checks, check) > 0;
  };
  card.count = options.gpus;
  card.check_bounds = is_on("bounds");
  card.check_sync = is_on("sync");
  return card;
}

std::string command_to_run_again(const RunOptions& options) {
  std::vector<std::string> words{installation::command(), "run", "--gpu", options.gpu};
  if (options.memory) words.insert(words.end(), {"--memory", exact_size(*options.memory)});
  if (options.gpus > 1) words.insert(words.end(), {"--gpus", std::to_string(options.gpus)});
  for (const std::string& check : options.checks) words.insert(words.end(), {"--checks", check});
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
  cell.command = command_to_run_again(options);
  cell.checks = card.check_bounds ? "every_access" : "sync";
  return cell;
}

CommandEnd observe(const std::vector<std::string>& command, vgpu::VirtualCard card, Observations& seen) {
  const ScratchFolder scratch;
  VirtualLog log(scratch.path(), [&](const LogRecord& record) {
    if (const std::optional<std::string> news = seen.add(record)) say(*news);
  });
  card.log = log.file();
  const CommandEnd end = run_users_command({command, on_card(card, scratch)}, [&] { log.follow(); });
  log.finish();
  return end;
}

// Standard output is the command's.
void sum_up(const Cell& cell, const Observations& seen) {
  if (!cell.findings.empty()) fmt::print(stderr, "\n{}", describe_findings(cell.findings));
  for (const std::string& refusal : seen.refusals()) say("the virtual GPU cannot run this: " + refusal);
  if (cell.verdict.error) {
    say(seen.refusals().empty() ? cell.verdict.message : "the command was not checked to its end");
    return;
  }
  const std::string peak = format_size(cell.memory.peak_reserved() + cell.memory.driver_reserved);
  say(fmt::format("{}{} ({}{})", cell.verdict.outcome == Outcome::out_of_memory ? "out_of_memory: " : "",
                  cell.findings.empty() ? cell.verdict.message : *cell.failure, describe_place(cell),
                  cell.memory.is_known() ? ", simulated peak " + peak : ""));
}

}  // namespace

int run_on_virtual_gpu(const RunOptions& options) {
  const Profile profile = CaseLibrary(options.cases).profiles()->named(options.gpu);
  const vgpu::VirtualCard card = card_for(options, profile);
  Cell cell = cell_for(options, profile, card);
  std::optional<Output> output;
  Run run;
  if (options.output.out || options.output.junit) {
    output.emplace(options.output, std::vector<Path>());
    run = new_run(output->label(), std::nullopt);
    run.environment["virtual_gpus"] = std::to_string(card.count);
    run.environment["checks"] = fmt::to_string(fmt::join(options.checks.empty() ? kChecks : options.checks, ","));
    run.complete = false;
    output->checkpoint(run);  // an earlier run must not pass for this one, if this process is killed
  }
  require_parts({"virtual"});
  restore_users_environment();

  Observations seen;
  const CommandEnd end = observe(options.command, card, seen);
  seen.conclude(end, cell);
  cell.memory.context = card.context;
  std::set<std::string> errors;
  std::string saved;
  if (output) {
    if (options.output.source) cell.excerpts = excerpts_for(cell);
    run.cells = {cell};
    run.complete = !end.interrupted;
    saved = output->save(run, to_json_text(run), errors);
    output.reset();
  }
  sum_up(cell, seen);
  fmt::print(stderr, "{}", saved);
  std::ranges::for_each(errors, say);
  if (cell.verdict.error || !errors.empty()) return 2;
  return cell.findings.empty() ? end_likewise(end) : 1;
}

}  // namespace recrash
