#pragma once

#include "harness/model/cell.hpp"

namespace recrash {

// The lines around the fault's two places, and around the one that its cause names, where those files can be read.
std::vector<Excerpt> excerpts_for(const Cell& cell);

}  // namespace recrash
