#pragma once

#include "emulators/virtual/ptx/tokens.hpp"

namespace recrash::vgpu {

// Of a directive such as ".shared".
std::optional<StateSpace> space_declared_by(std::string_view directive);

// What follows a state space, up to the `;`: ".align 4 .b8 a[8] = {1, 2}, b[4]". A parameter has only one name.
std::vector<Variable> read_variables(PtxTokens& tokens, StateSpace space, bool only_one = false);

}  // namespace recrash::vgpu
