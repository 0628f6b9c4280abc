#include "harness/commands/triage/account.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "harness/commands/output.hpp"

namespace recrash {
namespace {

std::string short_place(const std::string& place) {
  constexpr std::string_view kInstalled = "-packages/";
  const std::size_t at = place.rfind(kInstalled);
  return at != std::string::npos ? place.substr(at + kInstalled.size()) : as_typed_here(place).string();
}

std::string describe_lines(std::vector<std::string> places) {
  std::ranges::transform(places, places.begin(), short_place);
  return fmt::to_string(fmt::join(places, ", from "));
}

void add_shortage(const Shortage& shortage, const CapturedProcess& process, TextRows& rows) {
  rows.push_back(
      {"memory", fmt::format("{} on {}; other tensors held {}, which left the whole call {}",
                             shortage.request ? "it asked for " + format_size(*shortage.request) : "it ran out",
                             shortage.device, format_size(shortage.held), format_size(shortage.room))});
  const char* label = "held by";
  for (const Shortage::Holder& holder : shortage.holders) {
    if (holder.bytes < shortage.held / 100) break;
    const std::string maker = holder.call ? fmt::format(", made by {}/{}", process.name, *holder.call) : "";
    rows.push_back(
        {std::exchange(label, ""), fmt::format("{:>9}  {}{}", format_size(holder.bytes), holder.what, maker)});
  }
}

// The calls of its last step that the ring let go.
std::optional<std::string> calls_let_go(const Capture& capture, const CapturedProcess& process) {
  const CapturedCall* last = nullptr;
  for (const CapturedCall& call : capture.calls) {
    if (&capture.processes[call.process] == &process && (last == nullptr || call.number > last->number)) last = &call;
  }
  if (last == nullptr || last->number < last->step_began || last->step_began < 0) return std::nullopt;
  const auto kept = std::ranges::count_if(capture.calls, [&](const CapturedCall& call) {
    return call.process == last->process && call.number >= last->step_began;
  });
  if (kept > last->number - last->step_began) return std::nullopt;
  return fmt::format("{}'s last step had {} more, which --budget or --keep let go", process.name,
                     counted(last->number - last->step_began - (kept - 1), "call"));
}

}  // namespace

TextRows describe_job(const Capture& capture, const FatalCall& fatal) {
  if (fatal.process == nullptr) return {{"job", "no process is known to have died"}};
  const CapturedProcess& process = *fatal.process;
  std::optional<int64_t> step = process.job.step;
  for (const CapturedCall& call : capture.calls) {
    if (!process.job.step && &capture.processes[call.process] == &process) step = call.step;
  }
  const char* const when = process.job.step || fatal.call != nullptr ? "in" : "with its last call in";
  TextRows rows{{"job", fmt::format("{} {}{}", process.name, process.describe_end(),
                                    step ? fmt::format(", {} step {}", when, *step) : "")}};
  if (!process.job.error.empty()) rows.push_back({"error", fmt::format("{:.200}", printable(process.job.error))});
  if (!process.job.error_at.empty()) rows.push_back({"raised at", describe_lines(process.job.error_at)});
  if (const Shortage* const shortage = fatal_shortage(fatal)) add_shortage(*shortage, process, rows);
  return rows;
}

std::string describe_suspect(const SuspectCall& suspect) {
  const CapturedCall& call = *suspect.call;
  return fmt::format("{} {}{}", call.address, call.title(), call.step ? fmt::format(", in step {}", *call.step) : "");
}

TextRows describe_guilt(const SuspectCall& suspect, const Verdict& verdict) {
  const CapturedCall& call = *suspect.call;
  std::string state = call.describe_state();
  if (call.state == CapturedCall::State::done) state += ", and the job went on";
  if (!call.error.empty() && call.error == suspect.process->job.error) state = "raised that error";
  TextRows rows{{"guilty", describe_suspect(suspect)}, {"in the job", "it " + state}};
  if (!call.callers.empty()) rows.push_back({"called from", describe_lines(call.callers)});
  rows.push_back({"fault", to_text(verdict.outcome) + ": " + verdict.message});
  const Fault fault = verdict.fault.value_or(Fault{});
  if (fault.source) rows.push_back({"source", short_place(*fault.source)});
  if (fault.other && fault.other->source) rows.push_back({"other", short_place(*fault.other->source)});
  if (fault.cause) rows.push_back({"cause", *fault.cause});
  return rows;
}

TextRows describe_unwatched(const Capture& capture, const FatalCall& fatal) {
  const CapturedProcess& process = fatal.process != nullptr ? *fatal.process : capture.processes.front();
  const JobFacts& job = process.job;
  std::vector<std::string> lines;
  if (std::ranges::count(job.watch, "extensions") == 0) {
    lines.push_back(
        fmt::format("anything but {}; capture with no --watch follows every extension",
                    job.watch.empty() ? "what capture was told to watch" : fmt::to_string(fmt::join(job.watch, ", "))));
  }
  lines.emplace_back(std::ranges::count(job.watch, "aten") == 0
                         ? "ATen's own ops; capture --aten follows those that index"
                         : "ATen's own ops, apart from those that index");
  lines.emplace_back("the kernels of Triton and Inductor, ops that C++ calls, and the methods of extensions' classes");
  std::set<std::string> unwatched;
  for (const CapturedProcess& each : capture.processes)
    unwatched.insert(each.job.unwatched.begin(), each.job.unwatched.end());
  lines.insert(lines.end(), unwatched.begin(), unwatched.end());
  if (!job.other_packages.empty())
    lines.push_back(
        fmt::format("extensions that use neither PyTorch nor CUDA: {}", fmt::join(job.other_packages, ", ")));
  if (const std::optional<std::string> let_go = calls_let_go(capture, process)) lines.push_back(*let_go);
  TextRows rows;
  for (const std::string& line : lines) rows.push_back({rows.empty() ? "not watched" : "", line});
  return rows;
}

}  // namespace recrash
