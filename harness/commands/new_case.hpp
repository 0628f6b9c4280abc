// Writes the folder of a new case with one scenario.
#pragma once

#include "harness/model/case.hpp"

namespace recrash {

struct NewCase {
  std::string title;
  Path fixture;
  std::vector<Expectation> expectations;
  std::optional<std::string> original;
  std::optional<int64_t> memory;
};

// Throws BadInput unless `name` can name a case that `cases` does not have yet.
void require_new_case(const Path& cases, const std::string& name);

// The folder appears whole or not at all.
void write_case(const Path& folder, const NewCase& about);

}  // namespace recrash
