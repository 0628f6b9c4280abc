// Gives each buffer a wide, inaccessible address range of its own, so that a stray access names its buffer.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "harness/device/host/pages.hpp"

namespace recrash::host {

class Arena {
 public:
  static constexpr int64_t kLargestBuffer = 32_GiB;
  static constexpr int64_t kSlots = 768;  // 48 TiB; the shadow map and the shared arrays leave no room for 64

  static Arena& instance();

  // Zeroed. A page costs nothing until it is touched. Finishes the worker, as skipped, if a limit above is passed.
  std::byte* allocate(int64_t bytes);
  void release(const void* data);

  // A buffer that will be filled is much faster to fault in by huge pages; one that may not be must stay lazy.
  static void expect_dense_use(void* data, int64_t bytes);

  // Does nothing if the buffer is not ours, or has a name already that is not to be replaced.
  void name(const void* data, const std::string& name, bool replace = false);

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
