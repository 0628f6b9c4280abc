#pragma once

#include "ops/common/target.hpp"

namespace recrash::ops::inline RECRASH_TARGET {

template <class T>
struct AttentionCall {
  int64_t batch, queries, heads, channels, levels, points;
  View<const T, 4> value;
  const int64_t* shapes;  // dense [levels, 2]
  const int64_t* starts;
  View<const T, 6> locations;
  View<const T, 5> weights;
  T* output;  // dense
};

template <class T>
void attend(const AttentionCall<T>& call, Stream stream);

}  // namespace recrash::ops::inline RECRASH_TARGET
