// What happened when an implementation ran.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace recrash {

using std::int64_t;

enum class Outcome : std::uint8_t {
  ok,
  mismatch,
  illegal_access,
  out_of_memory,
  launch_error,
  rejected,
  timeout,
  crashed,
  hardware_fault,
  skipped,
  race,
  unwritten_read
};

constexpr std::array kOutcomeNames{"ok",       "mismatch",      "illegal_access", "out_of_memory",  "launch_error",
                                   "rejected", "timeout",       "crashed",        "hardware_fault", "skipped",
                                   "race",     "unwritten_read"};

inline std::string to_text(Outcome outcome) { return kOutcomeNames.at(static_cast<std::size_t>(outcome)); }

inline std::optional<Outcome> outcome_named(const std::string& name) {
  for (std::size_t index = 0; index < kOutcomeNames.size(); ++index) {
    if (name == kOutcomeNames.at(index)) return static_cast<Outcome>(index);
  }
  return std::nullopt;
}

// A fault's second place: a race's earlier access, or where an unwritten value decides something.
struct OtherPlace {
  std::optional<std::string> kernel = {};
  std::optional<std::string> source = {};  // file:line
  std::optional<std::string> access = {};  // read or write; or for an unwritten value, branch, address or output
  std::optional<std::array<int64_t, 3>> block = {}, thread = {};

  bool operator==(const OtherPlace&) const = default;
};

struct Fault {
  using Place = std::array<int64_t, 3>;

  std::optional<std::string> kernel = {};
  std::optional<std::string> source = {};  // file:line
  std::optional<std::string> access = {};  // read or write
  std::optional<std::string> buffer = {};
  std::optional<int64_t> buffer_bytes = {};
  std::optional<int64_t> byte_offset = {};  // from the buffer's start
  std::optional<Place> block = {};
  std::optional<Place> thread = {};
  std::optional<std::string> cause = {};
  std::optional<OtherPlace> other = {};

  bool operator==(const Fault&) const = default;
};

struct Verdict {
  Outcome outcome = Outcome::ok;
  std::string message = {};
  std::optional<Fault> fault = {};
  bool unavailable = false;  // skipped for want of a GPU, a driver or the sanitizer
  bool unsupported = false;  // skipped because a reconstruction does not cover the input
  bool error = false;        // skipped though it should have run, so the cell fails
  bool sampled = false;      // ok on a sample of its values

  bool operator==(const Verdict&) const = default;
};

inline Verdict unavailable(const std::string& reason) { return {Outcome::skipped, reason, std::nullopt, true}; }

inline Verdict not_checked(const std::string& reason) {
  return {.outcome = Outcome::skipped, .message = reason, .error = true};
}

// An illegal_access whose message says, from the fault's fields, where the access fell.
Verdict illegal_access(const Fault& fault);

}  // namespace recrash
