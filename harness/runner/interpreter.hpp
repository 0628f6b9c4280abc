#pragma once

#include <optional>
#include <string>

namespace recrash {

// The path of the Python that --python names, or else of python3. Throws BadInput if it cannot be run.
std::string find_interpreter(const std::optional<std::string>& named);

}  // namespace recrash
