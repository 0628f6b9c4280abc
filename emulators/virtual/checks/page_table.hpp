// A value for each page of addresses that has been asked for. Several cores may ask at once.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

namespace recrash::vgpu {

constexpr unsigned kPageBits = 12;
constexpr std::uint64_t kPageBytes = std::uint64_t{1} << kPageBits;

template <class Page, unsigned kLevels = 4>
class PageTable {
 public:
  PageTable() = default;
  PageTable(const PageTable&) = delete;
  PageTable& operator=(const PageTable&) = delete;
  ~PageTable() {
    for (const std::atomic<Child*>& child : children_) delete child.load(std::memory_order_relaxed);
  }

  [[gnu::always_inline]] Page& at(std::uint64_t address) {
    std::atomic<Child*>& slot = children_[address >> kShift & (children_.size() - 1)];
    Child* child = slot.load(std::memory_order_acquire);
    if (child == nullptr) child = make_child(slot);
    if constexpr (kLevels == 1) {
      return *child;
    } else {
      return child->at(address);
    }
  }

  // Calls `visit` with each page's address and value, in order.
  template <class Visit>
  void for_each(const Visit& visit, std::uint64_t start = 0) const {
    for (const std::atomic<Child*>& slot : children_) {
      if (const Child* const child = slot.load(std::memory_order_relaxed)) {
        if constexpr (kLevels == 1) {
          visit(start, *child);
        } else {
          child->for_each(visit, start);
        }
      }
      start += std::uint64_t{1} << kShift;
    }
  }

 private:
  using Child = std::conditional_t<kLevels == 1, Page, PageTable<Page, kLevels - 1>>;
  static constexpr unsigned kShift = kPageBits + 9 * (kLevels - 1);

  [[gnu::cold, gnu::noinline]] static Child* make_child(std::atomic<Child*>& slot) {
    auto made = std::make_unique<Child>();
    Child* first = nullptr;
    return slot.compare_exchange_strong(first, made.get()) ? made.release() : first;
  }

  std::array<std::atomic<Child*>, 512> children_{};
};

}  // namespace recrash::vgpu
