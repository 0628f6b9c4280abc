// The one place where CUDA's errors become outcomes. It needs no CUDA header, so every build tests it.
#pragma once

#include <optional>
#include <string>

#include "harness/results/outcome.hpp"

namespace recrash::cuda {

// `code` is a cudaError_t other than success, and `text` its description. `kernel` is the one to blame, if that is
// known.
Verdict verdict_for_error(int code, const std::string& text, const std::optional<std::string>& kernel);

// For a failure that left no error pending, such as cuBLAS finding no memory: its message is all there is.
std::optional<Verdict> verdict_for_message(const std::string& message);

}  // namespace recrash::cuda
