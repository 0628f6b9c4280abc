// The marks of all the memory that one block's threads can reach.
#pragma once

#include "emulators/virtual/checks/shared_layout.hpp"
#include "emulators/virtual/checks/unwritten/check.hpp"

namespace recrash::vgpu {

// A Taint here has a bit for each byte of an access.
class BlockMemory {
 public:
  explicit BlockMemory(UnwrittenCheck& check);

  void start(int64_t rank);

  // Those that would load an unwritten byte.
  Lanes unwritten_lanes(const WarpAccess& access);
  Taint load(const WarpAccess& access, unsigned lane);
  void mark_written(const WarpAccess& access);
  // After mark_written.
  void store(const WarpAccess& access, unsigned lane, const Taint& taint);

  void open_frame(const Warp& warp, AddressRange frame, Lanes lanes);
  void pass(const Warp& warp, AddressRange to, std::optional<uint64_t> from, Lanes lanes);

 private:
  // Few threads use much of a large stack, so each segment gets its marks when a lane first uses it.
  struct StackMarks {
    AlignedBytes marks;
    std::vector<uint8_t> has_marks;  // by segment
  };
  static constexpr uint64_t kSegmentBytes = 256;

  Mark* stack_marks(const Warp& warp, AddressRange used);
  Mark* own_marks(const WarpAccess& access);
  [[nodiscard]] uint64_t offset_of(const WarpAccess& access, unsigned lane) const;
  Mark block_mark(const TaintSource& source);
  Mark global_mark(const TaintSource& source);

  UnwrittenCheck& check_;
  const SharedLayout shared_layout_;
  const uint64_t stack_bytes_;
  int64_t rank_ = 0;
  std::vector<Mark> shared_;
  std::map<const std::byte*, StackMarks> stacks_;  // Warps take turns with a stack.
  std::vector<StackMarks*> stack_of_;              // by warp
  std::vector<TaintSource> sources_;               // of the marks in shared and local memory, from kFirstCopied
  std::map<uint32_t, Mark> global_marks_;          // by the site of the load
};

}  // namespace recrash::vgpu
