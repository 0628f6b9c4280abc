// Which of a capture's calls to replay, in what order, and what a replay's end says of each.
#pragma once

#include "harness/import/fatal_call.hpp"
#include "harness/model/cell.hpp"

namespace recrash {

struct SuspectCall {
  const CapturedCall* call;
  const CapturedProcess* process;
  bool ended_the_job = false;                // it was under way, or raised, when the job died
  bool may_have_failed_the_device = false;   // it was unfinished on a GPU that failed
  std::optional<int64_t> room = {};          // the most that it could take, beside its inputs, for the job to go on
  std::optional<std::string> obstacle = {};  // why no replay of it could be trusted

  [[nodiscard]] bool was_on_gpu() const;
};

// The calls of the process that died, and then the others; each in the order in which they began.
std::vector<SuspectCall> suspects_in_order(const Capture& capture, const FatalCall& fatal);

// The one that the job died of, if it ran out of memory.
const Shortage* fatal_shortage(const FatalCall& fatal);

enum class Blame : std::uint8_t {
  clean,
  guilty,
  flawed,  // by a defect after which an op goes on, and so is guilty only if no other call is
  unchecked
};

Blame blame_for(const SuspectCall& suspect, const Cell& replayed);

}  // namespace recrash
