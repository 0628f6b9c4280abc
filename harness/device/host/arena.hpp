// Gives each buffer a wide, inaccessible address range of its own, so that a stray access names its buffer.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/support/sizes.hpp"

namespace recrash::host {

struct Buffer {
  std::byte* data = nullptr;
  int64_t bytes = 0;
  bool live = false;
  std::string name;
};

class Arena {
 public:
  // A wrapped 32-bit index can land 16 GiB before its buffer, or 32 GiB after.
  static constexpr int64_t kGuardBefore = 16_GiB;
  static constexpr int64_t kSlotBytes = 64_GiB;
  static constexpr int64_t kLargestBuffer = 32_GiB;
  static constexpr int64_t kSlots = 768;  // 48 TiB; AddressSanitizer leaves no room for 64

  static Arena& instance();

  // Zeroed. A page costs nothing until it is touched. Finishes the worker, as skipped, if a limit above is passed.
  std::byte* allocate(int64_t bytes);
  void release(const void* data);

  // A buffer that will be filled is much faster to fault in by huge pages; one that may not be must stay lazy.
  static void expect_dense_use(void* data, int64_t bytes);

  // Does nothing if the buffer has a name already, or is not ours.
  void name(const void* data, const std::string& name);

  // The buffer, live or freed, in whose range an address lies. Takes no lock: a fault handler calls it.
  [[nodiscard]] std::optional<Buffer> owner(const void* address) const;

 private:
  Arena();
  [[nodiscard]] std::optional<std::size_t> slot_of(const void* address) const;

  std::byte* base_;
  std::vector<Buffer> slots_;
  std::size_t next_ = 0;
  std::mutex mutex_;
};

}  // namespace recrash::host
