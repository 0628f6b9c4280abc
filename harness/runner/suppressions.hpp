// The rules of a --suppress file, and a count of what they have hidden.
#pragma once

#include "harness/base/files.hpp"
#include "harness/model/hazard.hpp"
#include "harness/model/suppressed.hpp"

namespace recrash {

struct SuppressionRule {
  std::optional<Outcome> outcome;                 // the only one that it hides
  std::string pattern;                            // of a kernel's name; or, with lines, of the end of a path
  std::optional<std::pair<int, int>> lines = {};  // the first and the last
};

class Suppressions {
 public:
  // With no file, it hides nothing.
  Suppressions() = default;
  // Throws BadInput, naming the file and line.
  explicit Suppressions(const Path& file);

  [[nodiscard]] const std::optional<Path>& file() const { return file_; }

  // Whether a rule matches one of these places of a hazard or a note. If so, it is counted.
  bool hide(Outcome outcome, const std::array<CodePlace, 2>& places);

  // Nothing if there is no file.
  [[nodiscard]] std::optional<Suppressed> hidden() const { return file_ ? std::optional(hidden_) : std::nullopt; }

 private:
  std::optional<Path> file_;
  std::vector<SuppressionRule> rules_;
  Suppressed hidden_;  // its rules are in the same order
};

}  // namespace recrash
