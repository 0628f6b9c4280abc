#include "harness/commands/fit/step_run.hpp"

#include <algorithm>
#include <csignal>

#include "harness/base/installation.hpp"
#include "harness/base/machine.hpp"
#include "harness/commands/run/observations.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

constexpr int kDefaultSteps =
    3;  // the optimiser's state is there from the second, and the pool has settled by the third

Command command_at(const FitOptions& options, int64_t batch, const Path& counts) {
  Command command{options.request.targets, {}, /*is_launcher=*/true};
  for (std::string& word : command.words) {
    for (std::size_t at = 0; (at = word.find(kBatchMark, at)) != std::string::npos;)
      word.replace(at, kBatchMark.size(), std::to_string(batch));
  }
  const std::string others = inherited_variables()["PYTHONPATH"];
  command.variables = {
      {"PYTHONPATH", (installation::root() / "harness/python/steps").string() + (others.empty() ? "" : ":" + others)},
      {"CUDA_VISIBLE_DEVICES", std::nullopt},  // which speaks of the real ones
      {"RECRASH_STEPS", std::to_string(options.steps.value_or(kDefaultSteps))},
      {"RECRASH_STEPS_FILE", counts}};
  return command;
}

void take_counts(const Path& file, StepRun& run) {
  const std::string text = read_text(file);
  for (const std::string_view line : split(text, '\n')) {
    const Json counts = Json::parse(line, nullptr, false);
    if (!counts.is_object()) continue;
    for (const auto& [name, most] : {std::pair{"steps", &run.steps},
                                     {"weights", &run.weights},
                                     {"gradients", &run.gradients},
                                     {"optimiser", &run.optimiser}})
      *most = std::max(*most, counts.value(name, int64_t{0}));
  }
}

}  // namespace

StepRun run_steps(const FitOptions& options, const Profile& gpu, int64_t batch) {
  using End = ProcessResult::End;
  const ScratchFolder scratch;
  const Path counts = absolute(scratch.path()) / "steps.jsonl";
  write_text(counts, "");
  Observations seen({});
  std::optional<int64_t> refused_bytes;
  VirtualLog log(scratch.path(), [&](const LogRecord& record) {
    seen.add(record);
    if (const auto* const no_room = std::get_if<vgpu::LoggedNoRoom>(&record.what)) refused_bytes = no_room->bytes;
  });
  vgpu::VirtualCard card = virtual_card(gpu, gpu.memory);
  card.check_race = card.check_unwritten = false;  // which take RAM, and stop no batch
  card.log = log.file();
  Command command = command_at(options, batch, counts);
  command.variables.merge(on_card(card, scratch));
  const ProcessResult process = run_process(command, {options.timeout, spare_memory()}, [&](double) { log.follow(); });
  log.finish();

  Cell cell;
  cell.device = "virtual";
  const bool exited = process.end == End::exited;
  seen.conclude({.code = exited ? process.code : 0, .signal = exited ? 0 : process.code}, cell);
  StepRun run{batch, cell.verdict, cell.memory.peak_allocated(), cell.memory.peak_reserved(),
              cell.memory.driver_reserved};
  run.ram = process.peak_resident_bytes;
  run.seconds = process.seconds;
  run.last_output = process.last_output;
  take_counts(counts, run);
  if (!cell.findings.empty()) return run;
  if (refused_bytes) {  // a job that catches the error has still skipped its batch
    run.verdict = {Outcome::out_of_memory, "there was no room for " + format_size(*refused_bytes)};
  } else if (process.end == End::out_of_time) {
    run.verdict = not_checked(fmt::format("it took longer than the --timeout of {:g} s", options.timeout));
  } else if (process.end == End::out_of_memory || (process.end == End::signalled && process.code == SIGKILL)) {
    run.verdict = not_checked("this machine has too little RAM for it");
  }
  return run;
}

}  // namespace recrash
