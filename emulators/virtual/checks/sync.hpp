// Barriers that not all threads reach, and warp operations whose masks are wrong. The kernel goes on after either.
#pragma once

#include <mutex>

#include "emulators/virtual/checks/places.hpp"

namespace recrash::vgpu {

class SyncCheck final : public KernelObserver {
 public:
  explicit SyncCheck(const KernelRun& run) : run_(run) {}

  void barrier(std::span<const Waiters> all) override;
  void wrong_mask(const Waiters& came, const std::optional<Waiters>& absent) override;

  // One for each instruction, from the lowest block in which it went wrong, if that is no later than `last_block`.
  [[nodiscard]] std::vector<Verdict> findings(int64_t last_block) const;

 private:
  [[nodiscard]] bool is_news(const Waiters& who);
  void add(const Waiters& who, const std::string& what);
  [[nodiscard]] std::string where(const ThreadPlace& place) const;

  const KernelRun& run_;
  std::mutex mutex_;
  std::map<const Step*, std::pair<int64_t, Verdict>> found_;  // with its block
};

}  // namespace recrash::vgpu
