// What fills memory that nothing has written: NaN as any float, and huge as any index.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace recrash {

constexpr std::uint16_t kPoison = 0x7FF7;
constexpr std::int64_t kPoisonIndex = 0x7FF77FF7;

inline void fill_with_poison(void* memory, std::size_t bytes) {
  std::fill_n(static_cast<std::uint16_t*>(memory), bytes / 2, kPoison);
  if (bytes % 2 == 1) static_cast<std::uint8_t*>(memory)[bytes - 1] = kPoison & 0xFF;
}

// For an element of 2, 4 or 8 bytes.
inline bool is_poison(const void* element, std::size_t bytes) {
  constexpr std::uint64_t kRepeated = kPoison * 0x0001000100010001ULL;
  return bytes > 1 && std::memcmp(element, &kRepeated, bytes) == 0;
}

}  // namespace recrash
