#pragma once

#include "harness/fixture/signature.hpp"
#include "harness/results/outcome.hpp"

namespace recrash {

// ok if the outputs agree with the op's reference and with the fixture's known results; otherwise mismatch.
Verdict judge(const Fixture& fixture, const Params& params, const Arrays& inputs, const Arrays& outputs);

// The same for what a user's function returned, which may be anything. A user's own op has no reference.
Verdict judge_users_results(const Fixture& fixture, const Arrays& outputs);

}  // namespace recrash
