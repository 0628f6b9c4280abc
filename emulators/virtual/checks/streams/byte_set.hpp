// A set of addresses, with a bit for each.
#pragma once

#include <bit>

#include "emulators/virtual/checks/page_table.hpp"
#include "emulators/virtual/machine/device_memory.hpp"

namespace recrash::vgpu {

class ByteSet {
 public:
  void add(AddressRange range) {
    for (uint64_t at = range.start, count = 0; at < range.end(); at += count) {
      count = std::min(64 - at % 64, range.end() - at);
      pages_.at(at / 8)[at / 64 % kWords] |= UINT64_MAX >> (64 - count) << at % 64;
    }
  }

  template <class Visit>
  void for_each_run(const Visit& visit) const {
    AddressRange run;
    pages_.for_each([&](uint64_t eighth, const Words& words) {
      for (std::size_t index = 0; index < words.size(); ++index) {
        for (uint64_t word = words[index]; word != 0; word &= word + (word & -word)) {
          const uint64_t start = eighth * 8 + index * 64 + std::countr_zero(word);
          if (start != run.end() && run.bytes > 0) visit(run);
          if (start != run.end()) run = {start, 0};
          run.bytes += std::countr_one(word >> std::countr_zero(word));
        }
      }
    });
    if (run.bytes > 0) visit(run);
  }

 private:
  static constexpr std::size_t kWords = kPageBytes / 8;
  using Words = std::array<uint64_t, kWords>;

  PageTable<Words> pages_;
};

}  // namespace recrash::vgpu
