// Looks round a shrunk input for the least change that makes it pass.
#pragma once

#include "harness/commands/shrink/search.hpp"

namespace recrash {

struct Neighbour {
  std::string change;  // "with indices[0,3] = 129, not 128"
  FixtureContents contents;
};

using Passes = std::function<bool(const FixtureContents&)>;

// A small input with one of its whole numbers changed, so that the call passes.
struct Repair {
  std::string change, input;
  Array values;
};

Neighbour repaired(FixtureContents contents, const Repair& repair);

// The number is made one more or one less, or else 0. Floats count if they are whole, as a RoI's batch index is.
std::optional<Repair> find_repair(const FixtureContents& failing, const std::string& input, const Passes& passes);

// In order: one place fewer, a whole number off by one or at 0, a shift of some floating-point values, another part of
// the whole input, and no places at all.
std::optional<Neighbour> nearest_passing(Cutter& cutter, const Search& search, const Passes& passes);

// "index 17", "indices 0 to 3", "indices 3, 9"
std::string describe_places(const Places& places);

}  // namespace recrash
