#include "harness/tests/fuzz/targets.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "emulators/host/rewrite/rewrite.hpp"
#include "harness/base/bad_input.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/base/text.hpp"
#include "harness/import/fatal_call.hpp"
#include "harness/import/formats.hpp"
#include "harness/import/imported.hpp"
#include "harness/import/python_literal.hpp"
#include "harness/memory/ptxas.hpp"
#include "harness/model/case_library.hpp"
#include "harness/report/closing_table.hpp"
#include "harness/report/junit.hpp"
#include "harness/report/merge.hpp"
#include "harness/report/printing.hpp"
#include "harness/report/summary.hpp"
#include "harness/runner/gpus/given.hpp"
#include "harness/runner/sanitizer/report.hpp"
#include "harness/runner/shard.hpp"
#include "harness/worker/python/listener.hpp"

namespace recrash {
namespace {

Path as_file(const Path& name, const std::string& input) {
  static const ScratchFolder scratch;
  Path file = scratch.path() / name;
  create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << input;
  return file;
}

template <class Refusal = BadInput, class Work>
void allowing(Work work) try {
  work();
} catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
}

// A few bytes may rightly describe gigabytes, by strides of 0.
bool is_small(const Saved& saved) {
  double elements = 0;
  for (const SavedTensor& tensor : saved.tensors) {
    double own = 1;
    for (const int64_t size : tensor.shape) own *= std::max<double>(static_cast<double>(size), 1);
    elements += own;
  }
  return elements < 1e6;
}

void saved_file(const std::string& input) {
  const Path file = as_file("saved/tensors", input);
  const std::optional<Saved> saved = read_saved(file);
  if (saved && !is_small(*saved)) return;
  for (const char* const op : {"mine", "deform_conv2d", "sparse_rulebook"})
    allowing([&] { import_files({file}, {}, op, {}); });
}

// Apart from its zip file, whose checksums would refuse every mutation.
void torch_pickle(const std::string& input) {
  const auto zeros = [] { return Bytes(std::string(256, '\0')); };
  Saved saved;
  read_torch_zip({{"a/data.pkl", [&] { return Bytes(input); }}, {"a/data/0", zeros}, {"a/data/1", zeros}}, saved);
  if (!is_small(saved)) return;
  for (const SavedTensor& tensor : saved.tensors) allowing([&] { static_cast<void>(tensor.read()); });
}

void capture(const std::string& input) {
  const Capture read = read_capture(as_file("capture/rank0/0.call", input).parent_path());
  find_fatal_call(read);
  for (const CapturedCall& call : read.calls) {
    printable(call.describe() + what_is_lacking(call));
    if (is_small(call.saved)) import_call(call, std::nullopt, {});
  }
}

// Its first line is the process's facts, and the rest its traceback.
void process_end(const std::string& input) {
  as_file("ended/rank0/process.jsonl", input);
  const Path traceback = as_file("ended/rank0/traceback", input.substr(input.find('\n') + 1));
  printable(read_process(traceback.parent_path()).describe_end());
}

// Its lines are the op, and the attributes params, arguments and call.
void fixture_attributes(const std::string& input) {
  static const std::map<std::string, Fixture> examples = [] {
    std::map<std::string, Fixture> by_op;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(installation::root() / "fixtures")) {
      if (entry.path().filename() == "control.h5") by_op[Fixture::open(entry).op] = Fixture::open(entry);
    }
    return by_op;
  }();
  std::vector<std::string_view> lines = split(input, '\n');
  lines.resize(4);
  const std::string op(lines[0]);
  Fixture fixture = examples.contains(op) ? examples.at(op) : examples.begin()->second;
  std::tie(fixture.op, fixture.params, fixture.arguments, fixture.call) = std::tie(op, lines[1], lines[2], lines[3]);
  printable(read_users_call(fixture).call_text());
  if (find_op(op) != nullptr) check_call(fixture);
}

void case_file(const std::string& input) {
  const Path file = as_file("cases/mine/case.toml", input);
  allowing([&] { Profiles().load(file); });
  static_cast<void>(CaseLibrary(file.parent_path().parent_path()).select("mine"));
}

void run(const std::string& input) {
  const Path file = as_file("run/run.json", input);
  allowing([&] { read_run(file, Curves::skip); });
  const StoredRun stored = read_run(file);
  closing_table(stored.run, true);
  to_junit(stored.run);
  to_json_text(stored.run);
  to_markdown(compare_runs(stored.run, stored.run, {}));
  merge_runs({stored}, false);
}

void words(const std::string& input) {
  allowing([&] {
    if (parse_size(exact_size(parse_size(input))) != parse_size(input)) throw std::logic_error("a size changed");
  });
  allowing([&] { parse_shard(input); });
  allowing([&] { check_implementation(input); });
  if (printable(printable(input)) != printable(input)) throw std::logic_error("printable text changed");
  std::vector<std::string_view> lines = split(input, '\n');
  lines.resize(4);
  const GivenGpus gpus({{"CUDA_VISIBLE_DEVICES", std::string(lines[0])},
                        {"CTEST_RESOURCE_GROUP_COUNT", std::string(lines[1])},
                        {"CTEST_RESOURCE_GROUP_0", std::string(lines[2])},
                        {"CTEST_RESOURCE_GROUP_0_GPUS", std::string(lines[3])}});
  static_cast<void>(gpus.all());
}

void suppression_file(const std::string& input) {
  Suppressions(as_file("known.supp", input)).hide(Outcome::race, {CodePlace{"scan<int>", "/src/scan.cu:12"}, {}});
}

void python_text(const std::string& input) {
  value_or_text(input);
  advice_for(input);
  const Op* const op = op_logged_in(input);
  const auto is_short = [](const LogFormat::Line& line) { return line.shape.front() < 10'000; };
  if (op != nullptr && std::ranges::all_of(op->log->read_lines(input), is_short)) import_logs(*op, {Bytes(input)}, {});
}

void tool_output(const std::string& input) {
  Execution execution = read_execution({.events = input, .last_output = input}, {1, 1});
  use_ptxas(execution.trace, PtxasReports(as_file("ptxas/report.txt", input).parent_path()));
  sanitized_verdict(execution, input, input);
}

void python_events(const std::string& input) {
  setenv(kEventPathVariable, "/dev/null", 1);
  Listener listener;
  for (const std::string_view line : split(input, '\n')) listener.receive(std::string(line));
  static_cast<void>(listener.failure(std::nullopt));
}

void cuda_source(const std::string& input) {
  allowing<std::invalid_argument>([&] { hostcuda::rewrite(input, "mine.cu"); });
  allowing<std::invalid_argument>([&] { hostcuda::rewrite_preprocessed("# 1 \"mine.cu\"\n" + input, true); });
}

template <FuzzTarget Target>
void or_refusal(const std::string& input) {
  allowing([&] { Target(input); });
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> all{{"capture", or_refusal<capture>},
                                                     {"case_file", or_refusal<case_file>},
                                                     {"cuda_source", cuda_source},
                                                     {"fatbin", fuzz_fatbin},
                                                     {"ptx", fuzz_ptx},
                                                     {"fixture_attributes", or_refusal<fixture_attributes>},
                                                     {"python_events", or_refusal<python_events>},
                                                     {"python_text", or_refusal<python_text>},
                                                     {"run", or_refusal<run>},
                                                     {"saved_file", or_refusal<saved_file>},
                                                     {"suppression_file", or_refusal<suppression_file>},
                                                     {"tool_output", tool_output},
                                                     {"torch_pickle", or_refusal<torch_pickle>},
                                                     {"process_end", process_end},
                                                     {"words", or_refusal<words>}};
  return all;
}

}  // namespace recrash
