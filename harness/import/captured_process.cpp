#include "harness/import/captured_process.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "harness/base/bad_input.hpp"
#include "harness/base/text.hpp"
#include "harness/import/saved.hpp"

namespace recrash {
namespace {

struct KnownSignal {
  int number;
  std::string_view name;
  std::string_view in_traceback = {};  // how faulthandler's name for it starts; only a fatal one has that
};

constexpr std::array kKnownSignals{KnownSignal{SIGSEGV, "SIGSEGV", "Segmentation"},
                                   KnownSignal{SIGABRT, "SIGABRT", "Aborted"},
                                   KnownSignal{SIGBUS, "SIGBUS", "Bus error"},
                                   KnownSignal{SIGFPE, "SIGFPE", "Floating"},
                                   KnownSignal{SIGILL, "SIGILL", "Illegal"},
                                   KnownSignal{SIGKILL, "SIGKILL"},
                                   KnownSignal{SIGTERM, "SIGTERM"},
                                   KnownSignal{SIGINT, "SIGINT"}};

bool is_locked(const Path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  const bool locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(descriptor);
  return locked;
}

std::string text_if_any(const Path& file) try { return read_text(file); } catch (const BadInput&) {
  return "";
}

std::string_view text_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  return at == std::string_view::npos ? "" : text.substr(at + mark.size());
}

template <class Value>
void take_fact(const Json& facts, const char* name, Value& value) {
  if (facts.contains(name)) value = facts.at(name).get<Value>();
}

int64_t size_in(const Json& bytes) {
  return static_cast<int64_t>(std::clamp(bytes.get<double>(), 0.0, 1.0 * kLargestSize));
}

Shortage shortage_in(const Json& facts) {
  Shortage shortage{.device = facts.at("device"), .held = size_in(facts.at("held")), .room = size_in(facts.at("room"))};
  if (!facts.at("request").is_null()) shortage.request = size_in(facts.at("request"));
  take_fact(facts, "call", shortage.call);
  take_fact(facts, "fatal", shortage.fatal);
  for (const Json& holder : facts.at("holders")) {
    shortage.holders.push_back({holder.at("what"), size_in(holder.at("bytes"))});
    take_fact(holder, "call", shortage.holders.back().call);
  }
  return shortage;
}

void read_job(const Json& facts, JobFacts& job) {
  take_fact(facts, "python", job.python);
  take_fact(facts, "script", job.script);
  take_fact(facts, "capture", job.capture);
  take_fact(facts, "script_is_guarded", job.script_is_guarded);
  take_fact(facts, "path", job.path);
  take_fact(facts, "watch", job.watch);
  take_fact(facts, "unwatched", job.unwatched);
  take_fact(facts, "other_packages", job.other_packages);
  take_fact(facts, "error", job.error);
  take_fact(facts, "error_at", job.error_at);
  take_fact(facts, "step", job.step);
  if (facts.contains("ram")) job.ram = size_in(facts.at("ram"));
  if (facts.contains("out_of_memory")) job.shortage = shortage_in(facts.at("out_of_memory"));
}

// False at a line that is cut short or damaged.
bool read_facts(std::string_view line, CapturedProcess& process, std::optional<int>& status) try {
  const Json facts = parse_shallow(line, "");
  process.started = facts.value("started", process.started);
  process.is_worker = facts.value("worker", process.is_worker);
  if (facts.contains("stopped_by")) process.stopped_by = facts.at("stopped_by").get<std::uint64_t>();
  if (facts.contains("status")) status = facts.at("status").get<std::int16_t>();
  read_job(facts, process.job);
  return true;
} catch (const std::exception&) {
  return false;
}

void read_fatal_thread(std::string_view traceback, CapturedProcess& process) {
  const std::string_view stack = text_after(traceback, "\nCurrent thread 0x");
  std::uint64_t thread = 0;
  if (std::from_chars(stack.data(), stack.data() + stack.size(), thread, 16).ec != std::errc()) return;
  process.fatal_thread = thread;
  for (const std::string_view frame : split(text_after(stack, "\n"), '\n')) {
    if (!frame.starts_with("  File \"")) return;
    const std::string_view file = frame.substr(8, frame.find("\", line ") - 8);
    if (file == process.job.capture || file.ends_with("/torch/_ops.py") ||
        file.find("/torch/_dynamo/") != std::string_view::npos)
      continue;
    const std::string_view line = text_after(frame, "\", line ");
    process.fatal_place = fmt::format("{:.300}:{:.10}", file, line.substr(0, line.find(' ')));
    return;
  }
}

// The signal that faulthandler wrote of, or 0. For SIGTERM it writes a stack with no heading.
int signal_in(std::string_view traceback) {
  const std::string_view fatal = text_after(traceback, "Fatal Python error: ");
  for (const KnownSignal& known : kKnownSignals) {
    if (!known.in_traceback.empty() && fatal.starts_with(known.in_traceback)) return known.number;
  }
  return traceback.starts_with("Stack ") ? SIGTERM : 0;
}

}  // namespace

bool CapturedProcess::crashed() const {
  const auto* const known = std::ranges::find(kKnownSignals, status, &KnownSignal::number);
  return end == End::signalled && known != kKnownSignals.end() && !known->in_traceback.empty();
}

bool CapturedProcess::was_told_to_end() const {
  if (end == End::signalled) return status != SIGKILL && !crashed();
  return end == End::exited && (status == 128 + SIGTERM || status == 128 + SIGINT);
}

std::string CapturedProcess::describe_end() const {
  if (end == End::running) return "is still running";
  if (end == End::exited) return status == 0 ? "ended cleanly" : fmt::format("exited with status {}", status);
  if (end == End::stopped) return "stopped its capture, and has no record of how it then ended";
  if (end == End::vanished) return "ended with no record of how, as after SIGKILL or _exit";
  if (end == End::unrecorded) return "has no record of how it ended";
  const auto* const known = std::ranges::find(kKnownSignals, status, &KnownSignal::number);
  const std::string signal = known != kKnownSignals.end() ? std::string(known->name) : fmt::format("signal {}", status);
  if (!crashed()) return "was ended by " + signal;
  return fmt::format("died of {}{}{}", signal, fatal_place.empty() ? "" : " at ", fatal_place);
}

CapturedProcess read_process(const Path& folder) {
  using End = CapturedProcess::End;
  CapturedProcess process{std::filesystem::canonical(folder).filename()};
  const std::string facts = text_if_any(folder / "process.jsonl");
  std::optional<int> status;  // as multiprocessing gives it: negative for a signal
  for (const std::string_view line : split(facts, '\n')) {
    if (!read_facts(line, process, status)) break;
  }
  if (const std::string byte = text_if_any(folder / "exit"); !byte.empty() && !status)
    status = static_cast<unsigned char>(byte.front());
  const std::string traceback = text_if_any(folder / "traceback");
  if (const int signal = signal_in(traceback); signal != 0 && !status) status = -signal;
  if (is_locked(folder / "lock")) {
    process.end = End::running;
  } else if (status) {
    process.end = *status < 0 ? End::signalled : End::exited;
    process.status = std::abs(*status);
    if (process.crashed()) read_fatal_thread(traceback, process);
  } else if (!facts.empty()) {
    process.end = process.stopped_by ? End::stopped : End::vanished;
  }
  return process;
}

}  // namespace recrash
