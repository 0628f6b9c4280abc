// Reads what compute-sanitizer found into the fault fields that the other devices fill.
#pragma once

#include "harness/runner/execution.hpp"
#include "harness/runner/suppressions.hpp"

namespace recrash {

// The verdict on an execution under the sanitizer, given the XML that the tool saved and the text that it printed.
// An execution that the tool did not see through is never `ok`.
Verdict sanitized_verdict(const Execution& execution, const std::string& xml, const std::string& printed,
                          Suppressions* suppressions = nullptr);

}  // namespace recrash
