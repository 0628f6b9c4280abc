#include "harness/runner/workers.hpp"

#include <fmt/format.h>

#include <fstream>
#include <iterator>

#include "harness/base/installation.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/parts.hpp"
#include "harness/base/text.hpp"
#include "harness/runner/sanitizer/command.hpp"
#include "harness/runner/sanitizer/report.hpp"
#include "harness/runner/virtual/card.hpp"
#include "harness/runner/virtual/logged_execution.hpp"

namespace recrash {
namespace {

Command command_for(const std::string& device, const Job& job, const VariableChanges& variables) {
  Command command{to_arguments(job), variables};
  if (job.python.empty()) {
    command.words.insert(command.words.begin(), installation::worker(device));
    if (const std::optional<Path> torch = installation::pip_torch()) {
      const std::string earlier = inherited_variables()["LD_LIBRARY_PATH"];
      command.variables["LD_LIBRARY_PATH"] = (*torch / "lib").string() + (earlier.empty() ? "" : ":" + earlier);
    }
  } else {
    command.words.insert(command.words.begin(), {installation::worker("python"), device, job.python});
    command.is_launcher = true;
    command.variables[kWarmPythonVariable] = std::nullopt;
  }
  // TF32 keeps 10 bits of a float32, which the judge would call a mismatch. cuDNN has it on, and so do some containers.
  if (device == "cuda") command.variables["NVIDIA_TF32_OVERRIDE"] = "0";
  // Without its cache the allocator reports nothing, and the curve would be flat.
  if (job.mode == Job::Mode::plain) command.variables["PYTORCH_NO_CUDA_MEMORY_CACHING"] = std::nullopt;
  return command;
}

}  // namespace

std::optional<std::string> GpuSearch::why_no_real_gpu() const {
  if (gpus.empty()) return why_none;
  const std::optional<std::string> profile = virtual_profile(gpus.front());
  if (!profile) return std::nullopt;
  return fmt::format("no real GPU can be seen, only {}", counted(gpus.size(), "virtual " + *profile + " card"));
}

GpuSearch find_gpus(const GivenGpus& given) {
  require_parts({"cuda-worker"});
  if (!std::filesystem::exists(installation::worker("cuda"))) return {{}, "this build has no cuda device"};
  const ProcessLimits limits{kDefaultTimeout, spare_memory()};
  const Execution probe =
      read_execution(run_process(command_for("cuda", {Job::Mode::probe}, given.all()), limits, [](double) {}), limits);
  if (probe.verdict.outcome != Outcome::ok) return {{}, probe.verdict.message};
  return {probe.devices, probe.devices.empty() ? "CUDA sees no GPU" : ""};
}

Workers::Workers(std::string device, double timeout, VariableChanges variables)
    : device_(std::move(device)), timeout_(timeout), variables_(std::move(variables)) {}

Workers Workers::on_host(double timeout) { return {"host", timeout, off_card()}; }

Workers Workers::on_gpu(double timeout, const GivenGpus& given, std::size_t index) {
  return {"cuda", timeout, given.only(index)};
}

Workers Workers::on_virtual_gpu(double timeout) { return {"cuda", timeout, {{"CUDA_VISIBLE_DEVICES", std::nullopt}}}; }

// Whatever goes wrong here goes wrong again in the execution, which reports it.
void Workers::warm_up(const Job& job) const {
  const Command command = job.python.empty()
                              ? command_for(device_, {Job::Mode::probe}, variables_)
                              : Command{{job.python, "-c", "import torch; torch.cuda.init()"}, variables_};
  execute_on_card(command, card_.value(), job, {kDefaultTimeout, spare_memory()}, {}, [](double) {});
}

void Workers::use_sanitizer(const Path& program, const Path& folder) {
  require_writable_folder(folder);
  sanitizer_ = program;
  reports_ = folder;
}

Execution Workers::execute(const Job& job, const std::string& name, const Tick& tick) {
  Execution execution = execute_once(job, name, tick);
  if (!execution.part_needed) return execution;
  require_parts({*execution.part_needed});
  return execute_once(job, name, tick);
}

Execution Workers::execute_beside_others(const Job& job, int jobs, int64_t spare_bytes) const {
  Command command = command_for(device_, job, variables_);
  // A thread that spins while it waits takes its time from the other workers.
  command.variables["OMP_WAIT_POLICY"] = "passive";
  const ProcessLimits limits{timeout_, spare_bytes / jobs};
  return read_execution(run_process(command, limits, [](double) {}), limits, job.python.empty());
}

WarmPython* Workers::warm_python_for(const Job& job) {
  if (job.python.empty() || is_sanitized(job.mode) || warmth_ == Warmth::cold ||
      (warmth_ == Warmth::torch && device_ != "host"))
    return nullptr;
  auto& warm = warm_pythons_[fmt::format("{} {}", fmt::underlying(job.mode), card_ ? dump(*card_) : "")];
  if (!warm) warm = std::make_shared<WarmPython>(warmth_);
  return warm.get();
}

Execution Workers::execute_once(const Job& job, const std::string& name, const Tick& tick) {
  const Command command = command_for(device_, job, variables_);
  const ProcessLimits limits{timeout_, spare_memory()};
  WarmPython* const warm = warm_python_for(job);
  if (card_) return execute_on_card(command, *card_, job, limits, suppressions_, tick, warm);
  if (!is_sanitized(job.mode)) {
    return read_execution(warm != nullptr ? warm->run(command, limits, tick) : run_process(command, limits, tick),
                          limits, job.python.empty());
  }

  // An earlier run's report must neither speak for this one nor be lost.
  Path file = unused_file(reports_ / fmt::format("{}-{}.xml", ++reports_made_, as_file_name(name)));
  const ProcessResult process = run_process(under_sanitizer(sanitizer_, job.mode, file, command), limits, tick);
  Execution execution = read_execution(process, limits, job.python.empty());
  std::ifstream saved(file, std::ios::binary);
  Suppressions suppressions = suppressions_;
  execution.verdict =
      sanitized_verdict(execution, {std::istreambuf_iterator<char>(saved), {}}, process.last_output, &suppressions);
  if (job.mode != Job::Mode::sanitized) execution.suppressed = suppressions.hidden();
  if (std::ofstream(file.replace_extension(".log")) << process.last_output << std::flush) execution.log = file;
  return execution;
}

}  // namespace recrash
