#include "emulators/virtual/checks/unwritten/written_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace recrash::vgpu {
namespace {

// Calls `visit` with each part of the range that lies in one page, until that returns false.
template <class Visit>
void for_each_page(AddressRange range, const Visit& visit) {
  for (uint64_t at = range.start; at < range.end();) {
    const uint64_t bytes = std::min(kPageBytes - at % kPageBytes, range.end() - at);
    if (!visit(std::exchange(at, at + bytes), bytes)) return;
  }
}

}  // namespace

constinit const std::array<std::array<Mark, kPageBytes>, 2> WrittenMemory::kUniformPages = [] {
  std::array<std::array<Mark, kPageBytes>, 2> pages{};
  pages[kNeverWritten].fill(kNeverWritten);
  return pages;
}();

void WrittenMemory::mix_page(uint64_t address) {
  Chunk& chunk = chunk_at(address);
  std::atomic<Fill>& fill = chunk.pages[page_in_chunk(address)];
  const std::scoped_lock lock(mutex_);
  if (chunk.marks == nullptr) {
    void* const room =
        mmap(nullptr, kChunkBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) throw Unrunnable("there is no room to keep track of unwritten memory");
    if (chunk.pages.back() != kWritten) madvise(room, kChunkBytes, MADV_HUGEPAGE);  // the buffer fills it
    chunk.marks = static_cast<Mark*>(room);
  }
  if (fill != kMixed) std::memset(chunk.marks + page_in_chunk(address) * kPageBytes, fill, kPageBytes);
  fill.store(kMixed, std::memory_order_release);
}

void WrittenMemory::assign(AddressRange range, Mark mark) {
  for_each_page(range, [&](uint64_t start, uint64_t bytes) {
    std::atomic<Fill>& fill = chunk_at(start).pages[page_in_chunk(start)];
    if (mark >= kFirstCopied || (bytes < kPageBytes && fill.load(std::memory_order_relaxed) != mark)) {
      std::memset(mixed_marks_at(start), mark, bytes);
    } else if (bytes == kPageBytes) {
      fill.store(mark, std::memory_order_relaxed);
    }
    return true;
  });
}

void WrittenMemory::copy(uint64_t to, AddressRange from) {
  for_each_page(from, [&](uint64_t start, uint64_t bytes) {
    const uint64_t target = to + (start - from.start);
    const Mark* const marks = marks_at(start);
    if (fill_at(start) != kMixed) {
      assign({target, bytes}, *marks);
      return true;
    }
    for_each_page({target, bytes}, [&](uint64_t part, uint64_t count) {
      std::memmove(mixed_marks_at(part), marks + (part - target), count);
      return true;
    });
    return true;
  });
}

void WrittenMemory::forget(AddressRange range) {
  assign(range, kWritten);
  for (uint64_t start = range.start; start % kChunkBytes == 0 && range.holds(start, kChunkBytes);
       start += kChunkBytes) {
    if (Mark* const marks = std::exchange(chunk_at(start).marks, nullptr)) munmap(marks, kChunkBytes);
  }
}

std::optional<uint64_t> WrittenMemory::find(AddressRange range, Mark least) {
  std::optional<uint64_t> found;
  for_each_page(range, [&](uint64_t start, uint64_t bytes) {
    const Fill fill = fill_at(start);
    if (fill != kMixed && fill < least) return true;
    const Mark* const marks = marks_at(start);
    if (are_written(marks, bytes)) return true;
    const Mark* const first = std::find_if(marks, marks + bytes, [&](Mark mark) { return mark >= least; });
    if (first != marks + bytes) found = start + (first - marks);
    return !found;
  });
  return found;
}

Mark WrittenMemory::mark_for(const Diagnosis& load) {
  const std::scoped_lock lock(mutex_);
  auto known = std::ranges::find_if(loads_, [&](const Diagnosis& other) {
    return other.verdict.fault->kernel == load.verdict.fault->kernel &&
           other.verdict.fault->source == load.verdict.fault->source;
  });
  if (known == loads_.end()) {
    if (kFirstCopied + loads_.size() > std::numeric_limits<Mark>::max()) return kNeverWritten;
    known = loads_.emplace(known);
  }
  *known = load;
  return kFirstCopied + (known - loads_.begin());
}

// Its buffer may be gone by now.
Diagnosis WrittenMemory::load_behind(Mark mark) {
  const std::scoped_lock lock(mutex_);
  return {loads_.at(mark - kFirstCopied).verdict};
}

}  // namespace recrash::vgpu
