// A run's faults, for reading in a terminal.
#pragma once

#include "harness/model/run.hpp"

namespace recrash {

// A paragraph for each distinct thing that went wrong, as expected or not.
std::string describe_findings(const std::vector<Cell>& cells);

// A paragraph for each of a command's findings.
std::string describe_findings(const std::vector<Finding>& findings);

}  // namespace recrash
