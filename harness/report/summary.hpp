// A run's faults, for reading in a terminal.
#pragma once

#include "harness/model/run.hpp"

namespace recrash {

// A paragraph for each distinct thing that went wrong, as expected or not.
std::string describe_findings(const std::vector<Cell>& cells);

// A paragraph for each of a command's findings.
std::string describe_findings(const std::vector<Finding>& findings);

// A line with the count of what --suppress hid, and one for each rule that matched nothing in any of the cells.
std::vector<std::string> describe_suppressed(const std::vector<Cell>& cells);

// One line, for a cell or a run on the host.
std::string describe_host_limit(const std::string& virtual_command);

}  // namespace recrash
