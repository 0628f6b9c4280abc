#include "harness/commands/triage/suspects.hpp"

#include <algorithm>

#include "harness/base/text.hpp"
#include "harness/events/protocol.hpp"
#include "harness/import/imported.hpp"

namespace recrash {
namespace {

using KeptState = CapturedCall::State;

// A request for less than this share of the job's memory is only the last straw.
constexpr int64_t kStrawShare = 10;

bool ended_badly(const CapturedProcess& process) {
  using End = CapturedProcess::End;
  return !process.job.error.empty() || (process.end == End::exited ? process.status != 0 : process.end != End::stopped);
}

// "IndexError", of "IndexError: index 9 is out of bounds".
std::string_view exception_in(std::string_view message) {
  const std::string_view word = message.substr(0, message.find_first_of(": "));
  return word.ends_with("Error") || word.ends_with("Exception") ? word : "";
}

// An exception that the job caught, and went on from, did not end it.
bool is_what_ended_it(const CapturedCall& call, const Capture& capture) {
  if (call.state != KeptState::raised) return true;
  const JobFacts& own = capture.processes[call.process].job;
  if (!own.error.empty()) return own.error.starts_with(call.error.substr(0, 100)) || call.shows_failed_device();
  return std::ranges::any_of(capture.processes, [&](const CapturedProcess& process) {
    return ended_badly(process) &&
           (process.job.error.empty() || process.job.error.find(exception_in(call.error)) != std::string::npos);
  });
}

bool holds_an_address(const Json& value) {
  if (value.is_structured()) return std::any_of(value.begin(), value.end(), holds_an_address);
  return value.is_number_integer() && value >= int64_t{0x55} << 40 && value < int64_t{1} << 47;
}

std::optional<std::string> obstacle_to(const SuspectCall& suspect) {
  const CapturedCall& call = *suspect.call;
  const JobFacts& job = suspect.process->job;
  if (!job.script.empty() && call.function.starts_with(job.script + ":") && !job.script_is_guarded)
    return "importing the script would start the job; put that under if __name__ == \"__main__\":";
  if (holds_an_address(call.saved.value)) return "it was given an address; watch the Python function that calls it";
  // Made-up values could cause a fault of their own, so they are tried only where there is known to be one.
  std::string lack = what_is_lacking(call);
  if (!lack.empty() && !suspect.ended_the_job && !suspect.room) return lack;
  return std::nullopt;
}

// If the job had room for as large a call before, then something else has taken that room.
bool went_through_before(const CapturedCall& call, const Capture& capture) {
  const auto no_smaller = [](const SavedTensor& a, const SavedTensor& b) {
    return std::ranges::equal(a.shape, b.shape, std::greater_equal());
  };
  return std::ranges::any_of(capture.calls, [&](const CapturedCall& other) {
    return other.process == call.process && other.number < call.number && other.state == KeptState::done &&
           other.title() == call.title() && other.saved.value == call.saved.value &&
           std::ranges::equal(other.saved.tensors, call.saved.tensors, no_smaller);
  });
}

// The call that asked for too much, or whose result held more than that.
std::optional<int64_t> room_for(const SuspectCall& suspect, const FatalCall& fatal) {
  if (suspect.process != fatal.process) return std::nullopt;
  const Shortage* const shortage = fatal_shortage(fatal);
  if (shortage == nullptr) {
    // Linux ends a process that takes too much with SIGKILL.
    const bool killed = ended_badly(*fatal.process) && !fatal.process->crashed() && !fatal.process->was_told_to_end();
    const bool in_call = suspect.ended_the_job && suspect.call->state == KeptState::running;
    return killed && in_call && !suspect.was_on_gpu() ? fatal.process->job.ram : std::nullopt;
  }
  const int64_t capacity = shortage->held + shortage->room;
  const int64_t request = shortage->request.value_or(capacity);
  const auto result =
      std::ranges::find_if(shortage->holders, [](const auto& holder) { return holder.call.has_value(); });
  const int64_t shortfall = std::max(request - shortage->room, 4_MiB);
  if (result != shortage->holders.end() &&
      result->bytes >= std::max({shortfall, capacity / 4, shortage->call ? request : 0}))
    return result->call == suspect.call->number ? std::optional(result->bytes - shortfall) : std::nullopt;
  if (shortage->call != suspect.call->number || request < capacity / kStrawShare) return std::nullopt;
  return shortage->room;
}

Blame after_an_exception(const SuspectCall& suspect, const Verdict& verdict) {
  const CapturedCall& call = *suspect.call;
  // What is an exception on a CPU or the virtual GPU is a failed assert on a card.
  if (suspect.may_have_failed_the_device && verdict.outcome == Outcome::rejected) return Blame::guilty;
  if (call.state != KeptState::raised || split(call.error, ':').front() != split(verdict.message, ':').front())
    return Blame::unchecked;
  return suspect.ended_the_job ? Blame::guilty : Blame::clean;
}

}  // namespace

bool SuspectCall::was_on_gpu() const { return std::ranges::any_of(call->saved.tensors, &SavedTensor::on_gpu); }

const Shortage* fatal_shortage(const FatalCall& fatal) {
  if (fatal.process == nullptr || !fatal.process->job.shortage) return nullptr;
  const Shortage& shortage = *fatal.process->job.shortage;
  const bool exited_for_it = fatal.call != nullptr && shortage.call == fatal.call->number &&
                             fatal.process->job.error.empty() && ended_badly(*fatal.process);
  return shortage.fatal || exited_for_it ? &shortage : nullptr;
}

std::vector<SuspectCall> suspects_in_order(const Capture& capture, const FatalCall& fatal) {
  std::vector<bool> device_failed;
  device_failed.reserve(capture.processes.size());
  for (const CapturedProcess& process : capture.processes)
    device_failed.push_back(tells_of_failed_device(process.job.error));
  for (const CapturedCall& call : capture.calls) {
    if (call.shows_failed_device()) device_failed[call.process] = true;
  }
  std::vector<SuspectCall> suspects;
  for (const CapturedCall& call : capture.calls) {
    SuspectCall& suspect = suspects.emplace_back(SuspectCall{&call, &capture.processes[call.process]});
    suspect.ended_the_job = &call == fatal.call && is_what_ended_it(call, capture);
    suspect.may_have_failed_the_device = call.state != KeptState::done && device_failed[call.process];
    suspect.room = room_for(suspect, fatal);
    if (suspect.room && went_through_before(call, capture)) suspect.room.reset();
    suspect.obstacle = obstacle_to(suspect);
  }
  std::ranges::stable_partition(suspects, [&](const SuspectCall& each) { return each.process == fatal.process; });
  return suspects;
}

Blame blame_for(const SuspectCall& suspect, const Cell& replayed) {
  const Verdict& verdict = replayed.verdict;
  const bool as_it_was = replayed.fixture_origin == "captured";
  // The job got through this call, so such a death comes of what the replay lacks, such as a library's own state.
  const bool needs_state = suspect.call->state == KeptState::done && !(verdict.fault && verdict.fault->buffer) &&
                           (verdict.outcome == Outcome::illegal_access || verdict.outcome == Outcome::crashed);
  if (needs_state && !suspect.room) return Blame::unchecked;
  switch (verdict.outcome) {
    case Outcome::ok:
      return as_it_was ? Blame::clean : Blame::unchecked;
    case Outcome::illegal_access:
    case Outcome::launch_error:
      return Blame::guilty;
    case Outcome::mismatch:
    case Outcome::race:
    case Outcome::unwritten_read:
      if (!as_it_was) return Blame::unchecked;
      return verdict.message.starts_with(kNoEffect) ? Blame::clean : Blame::flawed;
    case Outcome::out_of_memory:
      return suspect.room ? Blame::guilty : Blame::unchecked;
    case Outcome::timeout:
      return suspect.ended_the_job && suspect.call->state == KeptState::running ? Blame::guilty : Blame::unchecked;
    case Outcome::crashed:
      // This machine's RAM ran out before the call had passed any limit of the job's.
      if (verdict.message.find("this machine") != std::string::npos) return Blame::unchecked;
      return exception_in(verdict.message).empty() ? Blame::guilty : after_an_exception(suspect, verdict);
    case Outcome::rejected:
      return after_an_exception(suspect, verdict);
    default:
      return Blame::unchecked;
  }
}

}  // namespace recrash
