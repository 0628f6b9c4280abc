// The cells of one invocation, with its environment.
#pragma once

#include <map>

#include "harness/results/cell.hpp"

namespace recrash {

struct Run {
  std::string label, version;
  std::optional<std::string> commit;
  std::map<std::string, std::string> environment;
  std::vector<Cell> cells;
};

// A run with no cells yet, that describes this build and this machine.
Run new_run(const std::string& label);

// The text of run.json.
std::string to_json_text(const Run& run);

// The exit code: 1 if a cell failed, 77 if none ran, else 0.
int exit_code(const Run& run);

}  // namespace recrash
