// The worker for a user's implementation. It starts their Python, passes on what happens there, and judges the results.
// usage: recrash-python-worker host|cuda PYTHON, and then any worker's arguments
//        recrash-python-worker warm torch|packages, and then the same
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "harness/base/machine.hpp"
#include "harness/base/text.hpp"
#include "harness/events/report.hpp"
#include "harness/worker/finish_with.hpp"
#include "harness/worker/judge/judge.hpp"
#include "harness/worker/python/listener.hpp"
#include "harness/worker/python/python_call.hpp"

namespace recrash {
namespace {

// The innermost line in faulthandler's report that is neither PyTorch's nor ours.
std::optional<std::string> source_in(const std::string& traceback) {
  const std::size_t current = traceback.find("Current thread");
  for (const std::string_view line :
       split(std::string_view(traceback).substr(current == std::string::npos ? 0 : current), '\n')) {
    const std::size_t quote = line.rfind("\", line ");
    if (!line.starts_with("  File \"") || quote == std::string_view::npos) continue;
    const std::string_view file = line.substr(8, quote - 8);
    if (file.starts_with(python_scripts().string()) || file.ends_with("runpy>") || file.ends_with("/runpy.py")) break;
    if (file.find("/torch/") == std::string_view::npos && file.find("/ctypes/") == std::string_view::npos)
      return fmt::format("{}:{}", file, split(line.substr(quote + 8), ' ').front());
  }
  return std::nullopt;
}

// The parent then tells of it as of any worker's death, with the last words.
[[noreturn]] void end_as_python_did(int status) {
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

Returned read_returned(const ResultsSaved& saved, const SharedFile& file) {
  const std::shared_ptr<std::byte> data = file.map(file.size());
  const auto arrays_of = [&](const std::vector<PlacedTensor>& tensors) {
    Arrays arrays;
    for (const PlacedTensor& tensor : tensors) {
      const std::shared_ptr<std::byte> own(data, data.get() + tensor.place);
      arrays.emplace(tensor.name, Array(dtype_named(tensor.dtype).value(), tensor.shape, own));
    }
    return arrays;
  };
  return {arrays_of(saved.results),
          arrays_of(saved.changed_inputs),
          {saved.returned_inputs.begin(), saved.returned_inputs.end()}};
}

// Its events are not passed on: the cell is the first call's.
std::optional<Returned> call_with_other_poison(const Job& job, const Fixture& fixture) {
  std::optional<ResultsSaved> saved;
  const PythonCall call(job, fixture, PythonCall::Setting::host_with_other_poison, [&](const std::string& line) {
    if (line.starts_with(R"({"event":"results")")) saved = std::get<ResultsSaved>(decode(line));
  });
  return saved ? std::optional(read_returned(*saved, call.results)) : std::nullopt;
}

// A misspelt op is a user's own, and so loses its reference.
void note_if_meant_as_built_in(const Fixture& fixture) {
  const Op& nearest = *find_op(nearest_name(fixture.op, built_in_ops()));
  const auto is_given = [&](const Op::Input& input) { return input.optional || fixture.inputs.contains(input.name); };
  if (!fixture.expected.empty() || !std::ranges::all_of(nearest.inputs, is_given)) return;
  report(Note{fmt::format("'{}' is no built-in op, so nothing checked its values; did you mean '{}'?", fixture.op,
                          nearest.name)});
}

bool knows_every_result(const Fixture& fixture, const Returned& returned) {
  return !fixture.expected.empty() && std::ranges::all_of(returned.results, [&](const auto& result) {
    return fixture.expected.contains(result.first) ||
           (result.first == "output0" && fixture.expected.contains("output"));
  });
}

Verdict replay(const Job& job, bool on_gpu) {
  const Fixture fixture = Fixture::open(job.fixture);
  if (fixture.input_bytes() > spare_memory()) throw std::bad_alloc();  // now, and not after filling it
  Listener listener;
  const PythonCall call(job, fixture, on_gpu ? PythonCall::Setting::gpu : PythonCall::Setting::host,
                        [&](const std::string& line) { listener.receive(line); });
  const std::optional<std::string> source = source_in(call.traceback.text());
  if (const std::optional<Verdict> failure = listener.failure(source)) return *failure;
  if (!listener.results()) {
    if (!listener.began()) report(BadFixture{fmt::format("{} ended before it had loaded {}", job.python, job.impl)});
    if (source) report(Note{"Python was at " + *source});
    end_as_python_did(call.status);
  }
  const Returned returned = read_returned(*listener.results(), call.results);
  Arrays inputs;
  for (const auto& [name, stored] : fixture.inputs) inputs.emplace(name, fixture.read(stored));
  if (find_op(fixture.op) != nullptr) {
    return judge(fixture, check_call(fixture), inputs, returned,
                 job.every_value ? Coverage::every_value : Coverage::sample_the_largest);
  }
  note_if_meant_as_built_in(fixture);
  if (on_gpu && !knows_every_result(fixture, returned)) {
    report(
        Note{"on a GPU a user's tensors do not start poisoned, so the values of an unwritten result may look right"});
  }
  return judge_users_op(fixture, inputs, returned,
                        [&] { return on_gpu ? std::nullopt : call_with_other_poison(job, fixture); });
}

}  // namespace
}  // namespace recrash

int main(int argc, char** argv) try {
  using namespace recrash;
  const int skipped = argc > 3 && argv[1] == std::string_view("warm") ? 2 : 0;
  const std::vector<std::string> words(argv + 1 + skipped, argv + argc);
  restart_clock();
  Job job = job_from({words.begin() + std::min(argc - 1 - skipped, 2), words.end()});
  job.python = words[1];
  if (skipped > 0) become_warm_python(job, words[0] == "cuda", argv[2]);
  finish_with([&] { return replay(job, words[0] == "cuda"); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
