#include "harness/device/host/arena.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include "harness/worker/report.hpp"

namespace recrash::host {
namespace {

constexpr int64_t kHugePage = 2_MiB;

}  // namespace

Arena& Arena::instance() {
  static auto* const arena = new Arena;  // tensors may be freed while the program ends
  return *arena;
}

Arena::Arena() : base_(map_pages(nullptr, kSlots * kSlotBytes + kHugePage, Pages::inaccessible)), slots_(kSlots) {
  base_ += kHugePage - reinterpret_cast<std::uintptr_t>(base_) % kHugePage;
}

// Slots are taken in turn, so a freed one stays inaccessible for as long as it can.
std::byte* Arena::allocate(int64_t bytes) {
  if (bytes > kLargestBuffer) {
    finish({Outcome::skipped, fmt::format("a buffer of {} is over the host device's limit of {}", format_size(bytes),
                                          format_size(kLargestBuffer))});
  }
  const std::scoped_lock lock(mutex_);
  for (int64_t tried = 0; slots_[next_].live; ++tried, next_ = (next_ + 1) % kSlots) {
    if (tried == kSlots)
      finish({Outcome::skipped, fmt::format("the host device holds at most {} buffers at once", kSlots)});
  }
  std::byte* const data = base_ + next_ * kSlotBytes + kGuardBefore;
  slots_[next_] = {data, bytes, true, ""};
  next_ = (next_ + 1) % kSlots;
  open_buffer(data, bytes);
  return data;
}

void Arena::release(const void* data) {
  const std::scoped_lock lock(mutex_);
  const auto slot = slot_of(data);
  if (!slot) return;
  Buffer& buffer = slots_[*slot];
  close_buffer(buffer.data, buffer.bytes);
  buffer.live = false;
}

void Arena::expect_dense_use(void* data, int64_t bytes) {
  if (bytes >= kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
}

void Arena::name(const void* data, const std::string& name, bool replace) {
  const std::scoped_lock lock(mutex_);
  if (const auto slot = slot_of(data); slot && (replace || slots_[*slot].name.empty())) slots_[*slot].name = name;
}

std::optional<std::size_t> Arena::slot_of(const void* address) const {
  const std::uintptr_t slot =
      (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(base_)) / kSlotBytes;
  return slot < slots_.size() && slots_[slot].data != nullptr ? std::optional(slot) : std::nullopt;
}

std::optional<Buffer> Arena::owner(const void* address) const {
  const auto slot = slot_of(address);
  return slot ? std::optional(slots_[*slot]) : std::nullopt;
}

}  // namespace recrash::host
