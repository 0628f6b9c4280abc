// What `fit` found of a command, for people and for scripts.
#pragma once

#include "harness/commands/fit/step_search.hpp"

namespace recrash {

std::string to_terminal_text(const std::vector<StepFit>& fits);
std::string to_json_text(const std::vector<StepFit>& fits);

}  // namespace recrash
