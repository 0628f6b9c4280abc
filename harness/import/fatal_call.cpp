#include "harness/import/fatal_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace recrash {
namespace {

using CallList = std::vector<const CapturedCall*>;  // oldest first
using ProcessEnd = CapturedProcess::End;

// How likely a process is to have brought down the rest of its job. A launcher ends the other ranks with SIGTERM, and
// a parent or a peer raises an exception of its own.
enum class Suspicion : std::uint8_t {
  none,
  told_to_end,
  failed_elsewhere,
  vanished,
  killed,
  failed_in_call,
  crashed,
  device_failed
};

struct Suspect {
  FatalCall fatal;
  Suspicion suspicion = Suspicion::none;
  double last_call = 0;

  [[nodiscard]] bool failed() const {
    return suspicion == Suspicion::failed_elsewhere || suspicion >= Suspicion::failed_in_call;
  }
};

bool has_raised(const CapturedCall* call) { return call->state == CapturedCall::State::raised; }
bool awaits_device(const CapturedCall* call) { return call->device != CapturedCall::Device::none; }
bool is_executing(const CapturedCall* call) { return !has_raised(call) && !awaits_device(call); }

bool was_interrupted(const CapturedCall* call) {
  return has_raised(call) && (call->error.starts_with("KeyboardInterrupt") || call->error.starts_with("SystemExit"));
}

template <class Test>
const CapturedCall* oldest(const CallList& calls, Test test) {
  const auto found = std::ranges::find_if(calls, test);
  return found == calls.end() ? nullptr : *found;
}

template <class Test>
const CapturedCall* newest(const CallList& calls, Test test) {
  return oldest({calls.rbegin(), calls.rend()}, test);
}

const CapturedCall* first_of(std::initializer_list<const CapturedCall*> calls) {
  return oldest(calls, [](const CapturedCall* call) { return call != nullptr; });
}

// `open` are the process's unfinished calls. A thread's newest is its innermost.
FatalCall fatal_call_of(const CapturedProcess& process, const CallList& open) {
  if (open.empty()) return {nullptr, &process};
  if (process.end == ProcessEnd::unrecorded) return {open.front(), &process};
  // A device fails some time after the guilty call has returned, and then fails every later one.
  if (std::ranges::any_of(open, &CapturedCall::shows_failed_device))
    return {oldest(open, [](auto* call) { return awaits_device(call) || call->shows_failed_device(); }), &process};
  const CapturedCall* const queued = oldest(open, awaits_device);
  if (process.fatal_thread) {
    const auto own = [&](const CapturedCall* call) { return call->thread == process.fatal_thread; };
    const auto died_in = [&](const CapturedCall* call) { return own(call) && is_executing(call); };
    const auto died_after = [&](const CapturedCall* call) { return own(call) && has_raised(call); };
    return {first_of({newest(open, died_in), queued, newest(open, died_after)}), &process};
  }
  // Python was on its way out, so what other threads were executing did not end it.
  if (process.stopped_by) {
    const auto own = [&](const CapturedCall* call) { return has_raised(call) && call->thread == process.stopped_by; };
    return {first_of({newest(open, own), newest(open, has_raised), queued}), &process};
  }
  const CapturedCall* const call = first_of({newest(open, is_executing), queued, newest(open, has_raised)});
  const auto rival = [&](const CapturedCall* other) { return !has_raised(other) && other->thread != call->thread; };
  if (std::ranges::none_of(open, rival)) return {call, &process};
  return {call, &process, "several threads had calls under way, and nothing says which died; this one began last"};
}

Suspicion suspicion_of(const CapturedProcess& process, const CallList& open, const CapturedCall* call) {
  const bool clean = process.end == ProcessEnd::exited && process.status == 0;
  if (!clean && std::ranges::any_of(open, &CapturedCall::shows_failed_device)) return Suspicion::device_failed;
  if (process.crashed()) return Suspicion::crashed;
  if (process.was_told_to_end() || (call != nullptr && was_interrupted(call))) return Suspicion::told_to_end;
  if (process.end == ProcessEnd::signalled) return Suspicion::killed;
  if (process.end == ProcessEnd::exited && !clean)
    return call != nullptr ? Suspicion::failed_in_call : Suspicion::failed_elsewhere;
  // Had a worker died first, its parent would have recorded how.
  if (process.end == ProcessEnd::vanished) return process.is_worker ? Suspicion::told_to_end : Suspicion::vanished;
  return process.end == ProcessEnd::unrecorded && call != nullptr ? Suspicion::vanished : Suspicion::none;
}

// In the order in which they started.
std::vector<Suspect> suspects_in(const Capture& capture) {
  std::map<std::size_t, CallList> open;
  for (const CapturedCall* const call : capture.unfinished()) open[call->process].push_back(call);
  std::vector<Suspect> suspects;
  for (const CapturedProcess& process : capture.processes) {
    const CallList& own = open[suspects.size()];
    const FatalCall fatal = fatal_call_of(process, own);
    suspects.push_back({fatal, suspicion_of(process, own, fatal.call), process.started});
  }
  for (const CapturedCall& call : capture.calls) suspects[call.process].last_call = call.time;
  std::ranges::stable_sort(suspects, {}, [](const Suspect& suspect) { return suspect.fatal.process->started; });
  return suspects;
}

// One for each run of the job, oldest first. A run is the processes whose lives overlap.
std::vector<Suspect> chief_suspects(const Capture& capture) {
  const auto weight = [](const Suspect& suspect) {
    const CapturedCall* const call = suspect.fatal.call;
    return std::tuple(suspect.suspicion, call != nullptr, call != nullptr ? -call->time : 0);
  };
  std::vector<Suspect> chiefs;
  double run_end = 0;
  for (const Suspect& suspect : suspects_in(capture)) {
    if (chiefs.empty() || suspect.fatal.process->started > run_end) chiefs.push_back(suspect);
    if (weight(suspect) > weight(chiefs.back())) chiefs.back() = suspect;
    run_end = std::max(run_end, suspect.last_call);
  }
  return chiefs;
}

// Where no process is known to have died: a call that hangs, or one whose exception was caught.
const CapturedCall* any_troubled_call(const Capture& capture) {
  const CallList open = capture.unfinished();
  const auto has_ended = [&](auto* call) { return capture.processes[call->process].end != ProcessEnd::running; };
  CallList all;
  for (const CapturedCall& call : capture.calls) all.push_back(&call);
  return first_of({oldest(open, has_ended), open.empty() ? nullptr : open.front(), newest(all, has_raised)});
}

// A DataLoader's worker survives its exception, and hands it to the parent.
const CapturedCall* raised_in_same_run(const Capture& capture, const CapturedProcess& failed) {
  CallList since;
  for (const CapturedCall& call : capture.calls) {
    if (call.time >= failed.started) since.push_back(&call);
  }
  return newest(since, has_raised);
}

}  // namespace

FatalCall find_fatal_call(const Capture& capture) {
  // A run that failed counts before one that was killed, and that before one that was told to end. Among equals, one
  // with a call to show counts first, and then the latest.
  const auto weight = [](const Suspect& suspect) {
    return std::tuple(suspect.suspicion != Suspicion::none, suspect.failed(),
                      suspect.suspicion > Suspicion::told_to_end, suspect.fatal.call != nullptr);
  };
  Suspect chosen;
  for (Suspect chief : chief_suspects(capture)) {
    if (chief.suspicion == Suspicion::failed_elsewhere) {
      chief.fatal.call = raised_in_same_run(capture, *chief.fatal.process);
      if (chief.fatal.call != nullptr) {
        chief.fatal.doubt = fmt::format("{} {}, but not in a watched call; this is the last that raised an exception",
                                        chief.fatal.process->name, chief.fatal.process->describe_end());
      }
    }
    if (weight(chief) >= weight(chosen)) chosen = chief;
  }
  FatalCall fatal = chosen.suspicion == Suspicion::none ? FatalCall{any_troubled_call(capture)} : chosen.fatal;
  if (fatal.call == nullptr) return fatal;
  fatal.process = &capture.processes[fatal.call->process];
  if (chosen.suspicion == Suspicion::told_to_end && fatal.doubt.empty())
    fatal.doubt = "no process is known to have crashed, so this call may only have been interrupted";
  return fatal;
}

}  // namespace recrash
