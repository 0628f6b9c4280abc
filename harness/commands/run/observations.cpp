#include "harness/commands/run/observations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ranges>

#include "harness/base/text.hpp"

namespace recrash {
namespace {

constexpr std::size_t kLongestCurve = 20'000;  // a training job may log for days

}  // namespace

Observations::Observations(const Suppressions& suppressions)
    : start_(std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count()),
      sieve_(suppressions) {}

std::optional<std::string> Observations::add(const LogRecord& record) {
  const double seconds = std::max(record.seconds - start_, 0.0);
  if (const auto* const finding = std::get_if<vgpu::LoggedFinding>(&record.what))
    return add_finding(record.process, *finding);
  if (const auto* const refusal = std::get_if<vgpu::LoggedRefusal>(&record.what)) {
    if (std::ranges::count(refusals_, refusal->message) > 0) return std::nullopt;
    refused_first_ = refused_first_ || findings_.empty();
    return "refused: " + refusals_.emplace_back(refusal->message);
  }
  if (const auto* const memory = std::get_if<vgpu::LoggedMemory>(&record.what)) {
    MemoryUsage& card = cards_[{record.process, memory->gpu}];
    card.curve.push_back({seconds, memory->allocated, memory->reserved});
    card.driver_reserved = std::max(card.driver_reserved, memory->driver_reserved);
    if (card.curve.size() > kLongestCurve) card.curve = thinned(card.curve, kLongestCurve / 2);
  }
  if (const auto* const launch = std::get_if<vgpu::LoggedLaunch>(&record.what)) {
    const auto is_same = [&](const LaunchMark& mark) {
      return mark.kernel == launch->kernel && mark.local_bytes == launch->local_bytes;
    };
    if (std::ranges::none_of(launches_, is_same)) launches_.push_back({seconds, launch->kernel, launch->local_bytes});
  }
  if (const auto* const no_room = std::get_if<vgpu::LoggedNoRoom>(&record.what)) no_room_ = *no_room;
  return std::nullopt;
}

std::optional<std::string> Observations::add_finding(int64_t process, const vgpu::LoggedFinding& logged) {
  if (!sieve_.lets_through(process, logged)) return std::nullopt;
  if (logged.is_note) return "note: " + notes_.emplace_back(describe_harmless(with_a_source(logged)));
  findings_.push_back({logged.verdict, logged.call_site, logged.test});
  return describe_in_a_line(with_a_source(logged)) + (logged.test.empty() ? "" : ", in " + logged.test);
}

Verdict Observations::verdict(const CommandEnd& end) const {
  if (!end.started) return not_checked(end.description());
  if (refused_first_) return not_checked(refusals_.front());
  if (!findings_.empty()) return findings_.front().verdict;
  if (end.failed() && no_room_ && !end.interrupted) {
    return {Outcome::out_of_memory, fmt::format("GPU {} had no room for {}, and {}", no_room_->gpu,
                                                format_size(no_room_->bytes), end.description())};
  }
  const bool unused = cards_.empty() && launches_.empty() && !no_room_;
  const char* const nothing = "no process used the virtual GPU, so nothing was checked";
  if (end.failed())
    return {Outcome::crashed, fmt::format("{}; {}", end.description(), unused ? nothing : "no findings")};
  if (unused) return {Outcome::skipped, nothing};
  if (launches_.empty()) return {Outcome::ok, "no findings, and no kernel was launched; ATen's own ops run on the CPU"};
  return {Outcome::ok, "no findings in " + counted(launches_.size(), "kernel")};
}

// Each process has its cards to itself, so their curves cannot be added up.
MemoryUsage Observations::fullest_card() const {
  if (cards_.empty()) return {};
  const auto height = [](const auto& card) { return card.second.peak_reserved() + card.second.driver_reserved; };
  return std::ranges::max_element(cards_, {}, height)->second;
}

void Observations::conclude(const CommandEnd& end, Cell& cell) const {
  cell.verdict = verdict(end);
  cell.findings = findings_;
  cell.notes = notes_;
  cell.suppressed = sieve_.hidden();
  const Outcome outcome = cell.verdict.outcome;
  if (cell.verdict.error) {
    cell.failure = "it could not be run or checked: " + cell.verdict.message;
  } else if (!findings_.empty()) {
    cell.failure = fmt::format("{}, and {}", counted(findings_.size(), "finding"), end.description());
    cell.subject.call_site = findings_.front().call_site;
  } else if (end.failed()) {
    cell.failure = end.description();
  }
  cell.status = cell.failure ? Status::fail : outcome == Outcome::ok ? Status::pass : Status::skip;
  for (const std::string& refusal : refusals_ | std::views::drop(refused_first_ ? 1 : 0))
    cell.notes.push_back("refused: " + refusal);
  if (no_room_ && outcome != Outcome::out_of_memory)
    cell.notes.push_back(fmt::format("GPU {} had no room for {}", no_room_->gpu, format_size(no_room_->bytes)));
  cell.seconds = cell.worker_seconds = end.seconds;

  MemoryUsage& memory = cell.memory = fullest_card();
  memory.basis = memory_basis(cell.device);
  memory.launches = launches_;
  for (const LaunchMark& launch : launches_) {
    if (std::ranges::count(cell.kernels, launch.kernel) == 0) cell.kernels.push_back(launch.kernel);
    memory.local_bytes_per_thread = std::max(memory.local_bytes_per_thread, launch.local_bytes);
    memory.local_bytes_basis = "ptx";
  }
  if (outcome == Outcome::out_of_memory && no_room_) memory.request = no_room_->bytes;
  memory.close(!end.failed());
  memory.workspace.reset();  // a command has no inputs and outputs to set aside
}

}  // namespace recrash
