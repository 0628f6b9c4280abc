#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/json.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/parts.hpp"
#include "harness/commands/commands.hpp"
#include "harness/runner/cell_parts.hpp"
#include "harness/runner/interpreter.hpp"
#include "harness/runner/sanitizer/command.hpp"
#include "harness/runner/virtual/card.hpp"

namespace recrash {
namespace {

constexpr double kCheckSeconds = 120;

// Each check says what it found, or throws what is missing.

std::string check_cases() {
  Request everything;
  everything.all = everything.full = true;
  const std::size_t tasks = make_plan(everything).size();
  return fmt::format("{}, {}", counted(CaseLibrary({}).all().size(), "case"), counted(tasks, "replay"));
}

// By the smallest replay of a fixed op that should pass.
std::string check_host_device() {
  Request fixed;
  fixed.all = true;
  fixed.impls = {"fixed"};
  std::vector<Task> tasks = make_plan(fixed);
  std::erase_if(tasks, [](const Task& task) { return task.expectation.outcome != Outcome::ok; });
  if (tasks.empty()) throw BadInput("no case has a fixed op to try it with");
  const Task task = std::ranges::min(tasks, {}, [](const Task& each) { return each.fixture.input_bytes(); });
  require_parts(parts_for({task}, "host"));
  const Execution execution =
      Workers::on_host(kCheckSeconds).execute(job_for(task, Job::Mode::guarded), "", [](double) {});
  if (execution.verdict.outcome != Outcome::ok) throw BadInput("{}", execution.verdict.message);
  return fmt::format("ran a kernel, with LibTorch {}; {} of RAM is spare", execution.devices.at(0).torch_version,
                     format_size(spare_memory()));
}

// The last line that it printed.
std::string answer_of(const std::vector<std::string>& words) {
  const ProcessResult result = run_process({words}, {kCheckSeconds, spare_memory()}, [](double) {});
  std::string line(split(trimmed(result.last_output), '\n').back());
  if (result.end != ProcessResult::End::exited || result.code != 0) throw BadInput("{} fails: {}", words.front(), line);
  return line;
}

std::string check_gpus() {
  const GpuSearch search = find_gpus(GivenGpus(inherited_variables()));
  if (const std::optional<std::string> lack = search.why_no_real_gpu()) throw BadInput("{}", *lack);
  const DeviceOpened& first = search.gpus.front();
  return fmt::format("{}; the first is {}, with CUDA {}", search.gpus.size(), first.gpu_name, first.cuda_versions);
}

// The loader only warns of a library that it cannot preload.
std::string check_virtual_gpu() {
  require_parts({"virtual"});
  const ScratchFolder scratch;
  const Profile profile = CaseLibrary({}).profiles()->named(kDefaultProfile);
  const Printed loaded = run_to_its_end({{"true"}, on_card(virtual_card(profile, profile.memory), scratch)});
  if (!loaded.succeeded || !loaded.text.empty()) throw BadInput("it cannot be loaded: {}", trimmed(loaded.text));
  return installation::virtual_gpu();
}

std::string check_cuda_worker() {
  require_parts({"cuda-worker"});
  if (!exists(installation::worker("cuda"))) throw BadInput("{}", kNoCudaBuild);
  return installation::worker("cuda");
}

std::string check_sanitizer() {
  const std::optional<Path> sanitizer = find_sanitizer();
  if (!sanitizer) throw BadInput("{}", why_no_sanitizer());
  return *sanitizer;
}

std::string check_ptxas() {
  std::error_code absent;
  if (is_empty(installation::ptxas_reports(), absent) || absent) throw BadInput("this build found no nvcc");
  return installation::ptxas_reports();
}

std::string check_python() {
  const std::string python = find_interpreter(std::nullopt);
  return fmt::format("{}, with PyTorch {}", python,
                     answer_of({python, "-c", "import torch; print(torch.__version__)"}));
}

std::string check_toolchain() {
  const Json tools = Json::parse(read_text(installation::toolchain_file()));
  const std::string compiler = tools.at("compiler");
  const std::string python = tools.at("python");
  const auto has_python = [](const Json& folder) { return exists(Path(folder.get<std::string>()) / "Python.h"); };
  if (tools.at("torch").get<std::string>().empty()) throw BadInput("{} has no PyTorch", python);
  if (std::ranges::none_of(tools.at("includes"), has_python)) throw BadInput("{} has no Python.h", python);
  return fmt::format("{} {}", compiler, answer_of({compiler, "-dumpfullversion"}));
}

}  // namespace

int doctor() {
  struct Check {
    const char* name;
    std::string (*run)();
    const char* without;  // null if no replay works without it
  };
  TextRows rows;
  bool usable = true;
  for (const Check& check : std::initializer_list<Check>{
           {"cases", check_cases, nullptr},
           {"host device", check_host_device, nullptr},
           {"virtual GPU", check_virtual_gpu, "`recrash run` and --device virtual fail"},
           {"cuda worker", check_cuda_worker, "--device virtual runs only py: implementations and upstream's packages"},
           {"GPUs", check_gpus, "replays run on the host"},
           {"compute-sanitizer", check_sanitizer, "--sanitizer skips"},
           {"ptxas's figures", check_ptxas, "local memory is estimated"},
           {"Python", check_python, "a py: implementation needs --python"},
           {"C++ compiler", check_toolchain, "`recrash build` fails"}}) {
    try {
      rows.push_back({"found", check.name, check.run()});
    } catch (const std::exception& error) {
      rows.push_back({"missing", check.name, error.what()});
      rows.push_back({"", "", fmt::format("so {}", check.without != nullptr ? check.without : "replays fail")});
      usable = usable && check.without != nullptr;
    }
  }
  fmt::print("recrash {}, in {}\n{}", installation::version(), printable(installation::root().string()),
             aligned(rows, "  "));
  return usable ? 0 : 1;
}

}  // namespace recrash
