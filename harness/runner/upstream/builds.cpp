#include "harness/runner/upstream/builds.hpp"

#include <unistd.h>

#include <list>
#include <thread>

#include "harness/base/installation.hpp"
#include "harness/base/interruption.hpp"
#include "harness/base/json.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/parts.hpp"
#include "harness/base/process.hpp"
#include "harness/base/scratch_folder.hpp"
#include "harness/base/text.hpp"

namespace recrash {
namespace {

std::string key_of(const UpstreamEntry& entry) { return entry.release() + " " + entry.name.entry; }

// harness/python/upstream/__main__.py reads this, and writes its answer to a file.
Command preparation(const UpstreamEntry& entry, bool on_gpu, const Path& answer) {
  const Json tools = Json::parse(read_text(installation::toolchain_file()));
  const Json request{{"package", entry.name.package},
                     {"version", entry.name.version},
                     {"entry", entry.name.entry},
                     {"sha256", entry.sha256},
                     {"source", entry.source},
                     {"includes", entry.includes},
                     {"defines", entry.defines},
                     {"functions", entry.functions},
                     {"call", entry.call},
                     {"cuda_python", entry.cuda_python},
                     {"on_gpu", on_gpu},
                     {"root", installation::root().string()},
                     {"programs", installation::programs().string()},
                     {"sources", installation::upstream_sources().string()},
                     {"compiler", tools.at("compiler")},
                     {"nvcc_folder", installation::nvcc_folder().string()}};
  const std::string python = installation::pip_python().value_or(tools.at("python").get<std::string>());
  return {{python, "-B", installation::root() / "harness/python/upstream", dump(request), answer}};
}

void use_upstreams_names(Expectation& expectation, const UpstreamEntry& entry) {
  if (const auto known = entry.kernels.find(expectation.kernel.value_or("")); known != entry.kernels.end())
    expectation.kernel = known->second;
  if (!expectation.on_virtual) return;
  Expectation on_virtual = *expectation.on_virtual;
  if (const auto known = entry.kernels.find(on_virtual.kernel.value_or("")); known != entry.kernels.end())
    on_virtual.kernel = known->second;
  expectation.on_virtual = std::make_shared<const Expectation>(on_virtual);
}

}  // namespace

Task on_device(Task task, bool on_gpu) {
  if (!on_gpu && task.expectation.host_misses && !task.left_out) {
    task.left_out = {Outcome::skipped, fmt::format("the host device cannot show this, because {}; use --device virtual",
                                                   *task.expectation.host_misses)};
  }
  if (!task.upstream) return task;
  const UpstreamEntry entry = *task.upstream;
  if (entry.is_wheel() && !on_gpu) {
    if (!task.provenance.empty() && !task.original.empty()) {  // the family has a build of its own
      task.upstream.reset();
      return task;
    }
    task.left_out = {Outcome::skipped, entry.release() + " is a CUDA wheel; use --device virtual or cuda"};
  }
  task.provenance = fmt::format("{}'s own {}", entry.release(), entry.is_wheel() ? "wheel" : "source");
  use_upstreams_names(task.expectation, entry);
  return task;
}

void UpstreamBuilds::prepare(const std::map<std::string, UpstreamEntry>& entries) {
  require_parts(on_gpu_ ? std::set<std::string>{} : std::set<std::string>{"build"});
  const ScratchFolder scratch;
  const auto answer_for = [&](const std::string& key) { return scratch.path() / digest_of({key}); };
  const bool was_deferring = defer_interruptions();
  {
    const Subreaper subreaper;  // so that a signal to this process alone stops the compilers too
    const int jobs = jobs_that_fit(3_GiB);
    std::list<Process> running;
    for (auto next = entries.begin(); (next != entries.end() || !running.empty()) && !is_interrupted();) {
      if (next != entries.end() && std::ssize(running) < jobs) {
        running.emplace_back(preparation(next->second, on_gpu_, answer_for(next->first)),
                             Process::Descriptors{{STDOUT_FILENO, STDERR_FILENO}});
        ++next;
      } else if (running.remove_if([](Process& process) { return process.status().has_value(); }) == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
  }
  defer_interruptions(was_deferring);
  throw_if_interrupted();
  for (const auto& [key, entry] : entries) {
    const Json answer = exists(answer_for(key))
                            ? Json::parse(read_text(answer_for(key)))
                            : Json{{"error", "the script that prepares " + entry.release() + " failed, as printed"}};
    Prepared& prepared = prepared_[key] = {answer.value("python", ""), answer.value("function", "")};
    if (answer.contains("skip")) prepared.obstacle = {Outcome::skipped, answer.at("skip")};
    if (answer.contains("error")) prepared.obstacle = not_checked(answer.at("error"));
  }
}

std::vector<Task> UpstreamBuilds::ready(std::vector<Task> tasks) {
  std::map<std::string, UpstreamEntry> missing;
  for (Task& task : tasks) {
    task = on_device(task, on_gpu_);
    if (task.upstream && !task.left_out && !prepared_.contains(key_of(*task.upstream)))
      missing.emplace(key_of(*task.upstream), *task.upstream);
  }
  if (!missing.empty()) prepare(missing);
  for (Task& task : tasks) {
    if (!task.upstream || task.left_out) continue;
    const Prepared& prepared = prepared_.at(key_of(*task.upstream));
    task.python = prepared.python;
    task.function = prepared.function;
    task.left_out = prepared.obstacle;
  }
  return tasks;
}

void label_upstream_sources(Verdict& verdict, std::vector<std::string>& notes) {
  const std::string folder = installation::upstream_sources() / "";
  const auto label = [&](std::string& text) {
    for (std::size_t at = 0; !folder.empty() && (at = text.find(folder, at)) != std::string::npos;)
      text.erase(at, folder.size());
  };
  label(verdict.message);
  std::ranges::for_each(notes, label);
  if (!verdict.fault) return;
  Fault& fault = *verdict.fault;
  if (fault.source) label(*fault.source);
  if (fault.cause) label(*fault.cause);
  if (fault.other && fault.other->source) label(*fault.other->source);
}

}  // namespace recrash
