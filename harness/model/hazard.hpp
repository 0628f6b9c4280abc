// A hazard is a race or an unwritten read: a defect that has two places, and after which the op goes on.
#pragma once

#include <vector>

#include "harness/events/outcome.hpp"

namespace recrash {

inline const std::vector<Outcome> kHazards{Outcome::race, Outcome::unwritten_read};

inline bool is_hazard(Outcome outcome) { return outcome == Outcome::race || outcome == Outcome::unwritten_read; }

// The op returned its results. A hazard says more than they do, right or wrong, and less than what stops an op.
inline bool yields_to_hazard(Outcome outcome) { return outcome == Outcome::ok || outcome == Outcome::mismatch; }

// Makes the hazard the verdict, if that yields to it. Whichever of the two loses is added to the notes.
void weigh_hazard(const Verdict& hazard, Verdict& verdict, std::vector<std::string>& notes);

// A place in the code, whichever thread came to it.
struct CodePlace {
  std::optional<std::string> kernel = {}, source = {}, access = {};

  auto operator<=>(const CodePlace&) const = default;
};

// The fault's place and its other one, which may be empty. The schedule decides which of a race's accesses comes first,
// and whether a line that reads and writes is caught at its read. So a race's places are sorted, and have no access.
std::array<CodePlace, 2> places_of(const Verdict& verdict);

// "race: MESSAGE, at scan.cu:12 and scan.cu:14"
std::string describe_in_a_line(const Verdict& verdict);

}  // namespace recrash
