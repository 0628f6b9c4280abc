#pragma once

#include "harness/fixture/signature.hpp"
#include "harness/results/outcome.hpp"

namespace recrash {

// ok if the outputs agree with the op's reference and with the fixture's known results; otherwise mismatch.
Verdict judge(const Fixture& fixture, const Params& params, const Arrays& inputs, const Arrays& outputs);

}  // namespace recrash
