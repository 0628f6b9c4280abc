// Lets each place in the virtual GPU's log through once, unless a suppression hides it.
#pragma once

#include <map>

#include "emulators/virtual/protocol.hpp"
#include "harness/runner/suppressions.hpp"

namespace recrash {

class FindingSieve {
 public:
  explicit FindingSieve(Suppressions suppressions) : suppressions_(std::move(suppressions)) {}

  bool lets_through(int64_t process, const vgpu::LoggedFinding& finding);

  [[nodiscard]] std::optional<Suppressed> hidden() const { return suppressions_.hidden(); }

 private:
  // The outcome, whether it is a note, its places, and the call site if neither has a line.
  using Key = std::tuple<Outcome, bool, std::array<CodePlace, 2>, std::string>;

  bool is_new(int64_t process, const vgpu::LoggedFinding& finding);

  Suppressions suppressions_;
  std::map<Key, std::map<int64_t, int>> times_logged_;  // by each process
};

// Without line information, the nearest thing to a source is the Python line that launched the kernel.
Verdict with_a_source(const vgpu::LoggedFinding& finding);

// For a finding that is only a note.
std::string describe_harmless(const Verdict& verdict);

}  // namespace recrash
