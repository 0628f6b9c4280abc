// The sizes of a call that can be cut down, each with the axes that must shrink together.
#pragma once

#include "harness/fixture/fixture.hpp"

namespace recrash {

struct CutAxis {
  struct Member {
    std::string input;
    std::size_t axis;
    int64_t step = 1;  // how many of its places go with each one that is cut
  };

  std::string name;
  int64_t size = 0;
  std::vector<Member> members = {};
  bool only_from_the_end = false;        // as for an image, whose rows cannot be picked at will
  std::vector<std::string> params = {};  // that state this size
};

struct CutPlan {
  std::vector<CutAxis> axes;  // in the order to try them
  // An input whose last axis is two run together, with those apart. Members count its axes so.
  std::map<std::string, Shape> unfolded;
  bool guessed = false;  // from equal sizes, since the op is the user's
};

CutPlan plan_cuts(const Fixture& fixture);

}  // namespace recrash
