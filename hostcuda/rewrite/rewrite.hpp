#pragma once

#include <string>

namespace hostcuda {

// Turns CUDA source into C++ for the host. Every token stays on its line, and `label` becomes the
// file's name in diagnostics. Throws std::invalid_argument, naming the line, on syntax it cannot follow.
std::string rewrite(const std::string& source, const std::string& label);

}  // namespace hostcuda
