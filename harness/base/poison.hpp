// What fills memory that nothing has written: NaN as any float, and huge as any index.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace recrash {

constexpr std::uint16_t kPoison = 0x7FF7;
constexpr std::int64_t kPoisonIndex = 0x7FF77FF7;

// Adding to a quiet NaN leaves its bits alone, so the bytes round a guarded tensor hold a signalling one. This is that
// as a float32; only kPoison is as a float64.
constexpr std::uint16_t kMarginPoison = 0x7FB7;

// As a small integer the poison is an ordinary value. A second run with other bytes tells the two apart.
constexpr std::uint16_t kOtherPoison = 0xFFF3;
constexpr const char* kOtherPoisonVariable = "RECRASH_OTHER_POISON";

constinit inline std::uint16_t poison_in_use = kPoison;

inline void choose_poison() {
  if (std::getenv(kOtherPoisonVariable) != nullptr) poison_in_use = kOtherPoison;
}

inline void fill_with_poison(void* memory, std::size_t bytes) {
  const std::uint16_t pattern = poison_in_use;
  std::fill_n(static_cast<std::uint16_t*>(memory), bytes / 2, pattern);
  if (bytes % 2 == 1) static_cast<std::uint8_t*>(memory)[bytes - 1] = pattern & 0xFF;
}

// For an element of up to 8 bytes. A single byte may be either half of the pattern.
inline bool is_poison(const void* element, std::size_t bytes, std::uint16_t pattern = kPoison) {
  const std::uint64_t repeated = pattern * 0x0001000100010001ULL;
  return std::memcmp(element, &repeated, bytes) == 0 ||
         (bytes == 1 && *static_cast<const std::uint8_t*>(element) == pattern >> 8);
}

}  // namespace recrash
