// Comparisons of one output. Each throws Mismatch, naming the first element that is wrong.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "ops/common/reference.hpp"

namespace recrash {

struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ascending flat indices: all of them if there are at most `wanted`; otherwise a seeded sample of
// about that many, which holds every combination of each axis's first and last index.
std::vector<int64_t> sample_of(const Shape& shape, int64_t wanted);

struct Comparison {
  int64_t compared = 0;
  double widest_tolerance = 0;
};

// Compares as many elements as is quick, and scans them all for poison, NaN and infinity.
Comparison compare_with_reference(const std::string& name, const Array& output, const reference::Result& reference);

// Every element. `source` says where `wanted` came from.
void compare_within(const std::string& name, const Array& output, const Array& wanted, double tolerance,
                    const std::string& source);

// For an output with no reference: it must hold no poison, and if `finite_inputs` no NaN.
void require_written(const std::string& name, const Array& output, bool finite_inputs);
bool is_finite_throughout(const Array& array);

void require_shape(const std::string& name, const Array& output, const Shape& wanted, const std::string& source);

}  // namespace recrash
