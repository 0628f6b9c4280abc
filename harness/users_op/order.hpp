// What harness/python/worker is told about a call, so that it needs no HDF5 and knows no op.
#pragma once

#include "harness/fixture/fixture.hpp"
#include "harness/support/json.hpp"
#include "harness/users_op/shared_file.hpp"

namespace recrash {

// The tensors' storages go into `inputs`. Throws BadInput.
Json order_for(const Fixture& fixture, const SharedFile& inputs);

}  // namespace recrash
