// The program's commands. Each returns its exit code, or throws BadInput.
#pragma once

#include "harness/runner/plan.hpp"

namespace recrash {

int list(const std::optional<Path>& cases, bool as_json);

int show(const std::optional<Path>& cases, const std::string& target);

struct ReplayOptions {
  Request request;
  std::string device = "auto";
  std::optional<Path> out;
  std::optional<std::string> label;
  double timeout = 900;
};

int replay(const ReplayOptions& options);

}  // namespace recrash
