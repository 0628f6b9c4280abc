// What originals may throw, besides upstream's own errors.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace recrash::original {

// The call is one that this original does not have, or that has not been reconstructed.
struct Unsupported : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// A checked per-thread array was written past its end. Guard pages cannot see this on a GPU.
struct LocalOverflow : std::out_of_range {
  struct Site {
    std::int32_t line;  // 0 until there is an overflow
    std::int32_t index, capacity, element_bytes;
    std::int32_t block, thread;
  };

  LocalOverflow(const char* kernel, const char* file, const Site& site)
      : std::out_of_range("an array overflowed"), kernel(kernel), file(file), site(site) {}

  const char* kernel;
  const char* file;
  Site site;
};

}  // namespace recrash::original
