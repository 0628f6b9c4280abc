#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "harness/cli/commands.hpp"
#include "harness/extension/toolchain.hpp"
#include "harness/fixture/writer.hpp"
#include "harness/runner/interpreter.hpp"
#include "harness/sanitizer/command.hpp"
#include "harness/support/bad_input.hpp"
#include "harness/support/installation.hpp"
#include "harness/support/scratch_folder.hpp"

namespace recrash {
namespace {

constexpr double kCheckSeconds = 120;

// Each check says what it found, or throws what is missing.

std::string check_cases() {
  Request everything;
  everything.all = everything.full = true;
  const std::size_t tasks = make_plan(everything).size();
  return fmt::format("{}, {}", counted(open_cases({}).names().size(), "case"), counted(tasks, "replay"));
}

std::string check_host_device() {
  const ScratchFolder scratch;
  const Path file = scratch.path() / "doctor.h5";
  write_fixture(
      file, {"linear_assignment", "reconstructed", "{}", {{"cost", Array(DType::float32, {1, 1}, std::vector{1.0})}}});
  const Execution execution =
      Workers::on_host(kCheckSeconds).execute({Job::Mode::guarded, file, "fixed"}, "", [](double) {});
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

std::string check_source_lines() {
  answer_of({installation::addr2line(), "--version"});
  return installation::addr2line();
}

std::string check_gpus() {
  const GpuSearch search = find_gpus(GivenGpus(inherited_variables()));
  if (search.gpus.empty()) throw BadInput("{}", search.why_none);
  const DeviceOpened& first = search.gpus.front();
  return fmt::format("{}; the first is {}, with CUDA {}", search.gpus.size(), first.gpu_name, first.cuda_versions);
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
  const auto tools = extension::Toolchain::find();
  const auto has_python = [](const Path& folder) { return exists(folder / "Python.h"); };
  if (std::ranges::none_of(tools.includes, has_python)) throw BadInput("{} has no Python.h", tools.python);
  return fmt::format("{} {}", tools.compiler, answer_of({tools.compiler, "-dumpfullversion"}));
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
  for (const Check& check :
       std::initializer_list<Check>{{"cases", check_cases, nullptr},
                                    {"host device", check_host_device, nullptr},
                                    {"addr2line", check_source_lines, "faults name no source line; install binutils"},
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
