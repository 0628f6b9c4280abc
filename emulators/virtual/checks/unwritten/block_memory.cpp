#include "emulators/virtual/checks/unwritten/block_memory.hpp"

#include <algorithm>
#include <cstring>

namespace recrash::vgpu {
namespace {

// Calls `visit` with the size of an access, as a constant for the usual ones.
template <class Visit>
void with_size(uint32_t bytes, const Visit& visit) {
  if (bytes == 4) return visit(std::integral_constant<uint32_t, 4>{});
  if (bytes == 8) return visit(std::integral_constant<uint32_t, 8>{});
  if (bytes == 16) return visit(std::integral_constant<uint32_t, 16>{});
  visit(bytes);
}

template <class Size>
bool is_written(const Mark* marks, Size bytes) {
  static constexpr std::array<Mark, 32> kAllWritten{};
  return std::memcmp(marks, kAllWritten.data(), bytes) == 0;
}

constexpr uint64_t kLongestScan = 1024;  // Beyond that, it is quicker to go lane by lane.

}  // namespace

BlockMemory::BlockMemory(UnwrittenCheck& check)
    : check_(check),
      shared_layout_(check.run),
      stack_bytes_(check.run.program.stack_bytes),
      shared_(shared_layout_.bytes()),
      stack_of_((check.run.block.count() + kWarpLanes - 1) / kWarpLanes) {}

void BlockMemory::start(int64_t rank) {
  rank_ = rank;
  std::fill(shared_.begin() + kDynamicSharedStart, shared_.end(), kNeverWritten);
  std::ranges::fill(stack_of_, nullptr);
  sources_.clear();
}

Mark* BlockMemory::stack_marks(const Warp& warp, AddressRange used) {
  StackMarks& stack = *stack_of_[warp.index()];
  auto* const marks = reinterpret_cast<Mark*>(stack.marks.get());
  for (uint64_t start = used.start / kSegmentBytes * kSegmentBytes; start < used.end(); start += kSegmentBytes) {
    if (std::exchange(stack.has_marks[start / kSegmentBytes], 1) != 0) continue;
    for (unsigned lane = 0; lane < kWarpLanes; ++lane)
      std::memset(marks + lane * stack_bytes_ + start, kNeverWritten, std::min(kSegmentBytes, stack_bytes_ - start));
  }
  return marks;
}

// Of shared or local memory.
Mark* BlockMemory::own_marks(const WarpAccess& access) {
  if (access.backing == Backing::shared) return shared_.data();
  return stack_marks(access.warp, {access.span.start - kLocalWindow.start, access.span.bytes});
}

inline uint64_t BlockMemory::offset_of(const WarpAccess& access, unsigned lane) const {
  return access.backing == Backing::shared ? shared_layout_.offset_of(access.addresses[lane])
                                           : lane * stack_bytes_ + (access.addresses[lane] - kLocalWindow.start);
}

Lanes BlockMemory::unwritten_lanes(const WarpAccess& access) {
  Lanes found = 0;
  const auto lane_by_lane = [&](const auto& marks_of) {
    with_size(access.bytes, [&](auto bytes) {
      for_each_lane(access.lanes, [&](unsigned lane) { found |= Lanes{!is_written(marks_of(lane), bytes)} << lane; });
    });
    return found;
  };
  if (access.backing == Backing::device) {
    WrittenMemory& written = check_.written;
    if (written.is_plainly_written(access.span)) return 0;
    if (access.span.bytes <= kLongestScan && !written.find(access.span, kNeverWritten)) return 0;
    std::array<const Mark*, kWarpLanes> marks;
    for_each_lane(access.lanes,
                  [&](unsigned lane) { __builtin_prefetch(marks[lane] = written.marks_at(access.addresses[lane])); });
    return lane_by_lane([&](unsigned lane) { return marks[lane]; });
  }
  if (access.backing != Backing::shared && access.backing != Backing::local) return 0;
  const Mark* const marks = own_marks(access);
  if (access.backing == Backing::shared && access.span.bytes <= kLongestScan) {
    const uint64_t start = shared_layout_.offset_of(access.span.start);
    if (start + access.span.bytes <= shared_.size() && are_written(marks + start, access.span.bytes)) return 0;
  }
  return lane_by_lane([&](unsigned lane) { return marks + offset_of(access, lane); });
}

Taint BlockMemory::load(const WarpAccess& access, unsigned lane) {
  const bool is_global = access.backing == Backing::device;
  const Mark* const marks =
      is_global ? check_.written.marks_at(access.addresses[lane]) : own_marks(access) + offset_of(access, lane);
  const auto thread = static_cast<uint16_t>(access.warp.first_thread() + lane);
  Taint all;
  for (unsigned byte = 0; byte < access.bytes; ++byte) {
    if (marks[byte] == kWritten) continue;
    all = all | Taint{uint64_t{1} << byte,
                      is_global || marks[byte] == kNeverWritten
                          ? TaintSource{access.addresses[lane] + byte, access.step.detail, thread, marks[byte]}
                          : sources_[marks[byte] - kFirstCopied]};
  }
  // nvcc may copy a struct's padding on its own, at an offset from the struct and just after a field.
  const bool follows_a_field =
      access.step.immediate > 0 && std::count(marks - access.addresses[lane] % 16, marks, kWritten) > 0;
  return all.as_part_of(follows_a_field ? access.bytes + 1 : access.bytes);
}

void BlockMemory::mark_written(const WarpAccess& access) {
  if (access.backing == Backing::device) {
    if (access.is_run) return check_.written.assign(access.span, kWritten);
    with_size(access.bytes, [&](auto bytes) {
      for_each_lane(unwritten_lanes(access), [&](unsigned lane) {
        std::memset(check_.written.mixed_marks_at(access.addresses[lane]), kWritten, bytes);
      });
    });
  } else if (access.backing != Backing::host) {
    Mark* const marks = own_marks(access);
    if (access.is_run && access.backing == Backing::shared &&
        offset_of(access, 0) + access.span.bytes <= shared_.size()) {
      std::memset(marks + offset_of(access, 0), kWritten, access.span.bytes);
      return;
    }
    with_size(access.bytes, [&](auto bytes) {
      for_each_lane(access.lanes,
                    [&](unsigned lane) { std::memset(marks + offset_of(access, lane), kWritten, bytes); });
    });
  }
}

// The first value that a load gave stands for its others.
Mark BlockMemory::block_mark(const TaintSource& source) {
  auto known = std::ranges::find_if(sources_, [&](const TaintSource& other) {
    return other.site == source.site && other.use == source.use && other.mark == source.mark;
  });
  if (known == sources_.end()) {
    if (kFirstCopied + sources_.size() > std::numeric_limits<Mark>::max()) return kNeverWritten;
    known = sources_.insert(known, source);
  }
  return kFirstCopied + (known - sources_.begin());
}

Mark BlockMemory::global_mark(const TaintSource& source) {
  if (source.mark >= kFirstCopied || source.use == TaintSource::Use::padding) return source.mark;
  const auto [known, is_new] = global_marks_.try_emplace(source.site);
  if (is_new) known->second = check_.written.mark_for(check_.describe(source, rank_));
  return known->second;
}

void BlockMemory::store(const WarpAccess& access, unsigned lane, const Taint& taint) {
  if (access.backing == Backing::host) return;
  const bool is_global = access.backing == Backing::device;
  const Mark mark = is_global ? global_mark(taint.source) : block_mark(taint.source);
  for_each_lane(static_cast<Lanes>(taint.bits), [&](unsigned byte) {
    if (is_global) return check_.written.assign({access.addresses[lane] + byte, 1}, mark);
    own_marks(access)[offset_of(access, lane) + byte] = mark;
  });
}

void BlockMemory::open_frame(const Warp& warp, AddressRange frame, Lanes lanes) {
  if (stack_bytes_ == 0) return;
  StackMarks*& stack = stack_of_[warp.index()];
  if (stack == nullptr) {
    stack = &stacks_[warp.stack_of(0)];
    if (!stack->marks) stack->marks = aligned_bytes(stack_bytes_ * kWarpLanes);
    stack->has_marks.assign(stack_bytes_ / kSegmentBytes + 1, 0);
  }
  for (uint64_t start = frame.start, end = 0; start < frame.end(); start = end) {
    end = std::min(start / kSegmentBytes * kSegmentBytes + kSegmentBytes, frame.end());
    if (stack->has_marks[start / kSegmentBytes] == 0) continue;
    for_each_lane(lanes, [&](unsigned lane) {
      std::memset(stack->marks.get() + lane * stack_bytes_ + start, kNeverWritten, end - start);
    });
  }
}

void BlockMemory::pass(const Warp& warp, AddressRange to, std::optional<uint64_t> from, Lanes lanes) {
  if (to.bytes == 0) return;
  if (from) stack_marks(warp, {*from, to.bytes});
  Mark* const marks = stack_marks(warp, to);
  for_each_lane(lanes, [&](unsigned lane) {
    Mark* const own = marks + lane * stack_bytes_;
    from ? std::memcpy(own + to.start, own + *from, to.bytes) : std::memset(own + to.start, kWritten, to.bytes);
  });
}

}  // namespace recrash::vgpu
