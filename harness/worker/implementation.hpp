#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "harness/fixture/signature.hpp"
#include "harness/worker/protocol.hpp"

namespace recrash {

using Tensors = std::map<std::string, at::Tensor>;

struct Call {
  const Job& job;
  const Fixture& fixture;
  const Params& params;
  const Tensors& inputs;

  // Undefined if the fixture has no such input.
  at::Tensor operator[](const std::string& name) const {
    return inputs.contains(name) ? inputs.at(name) : at::Tensor();
  }
};

// Runs the job's implementation, and returns its results by name.
Tensors run_implementation(const Call& call);

}  // namespace recrash
