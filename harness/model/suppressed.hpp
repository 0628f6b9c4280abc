// What a suppression file hid.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace recrash {

struct Suppressed {
  struct Rule {
    std::string place, text;  // file:line, and the rule as it is written there
    std::int64_t count = 0;
  };

  std::int64_t count = 0;  // of findings and notes; several rules may match one
  std::vector<Rule> rules = {};
};

// Adds up the counts of the two, rule by rule.
void add_suppressed(std::optional<Suppressed>& total, const std::optional<Suppressed>& more);

// For a repeat, which meets the same places again: each count becomes the larger of the two.
void keep_most_suppressed(std::optional<Suppressed>& most, const std::optional<Suppressed>& other);

}  // namespace recrash
