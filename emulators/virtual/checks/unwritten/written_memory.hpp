// Which bytes of device memory have been written.
#pragma once

#include <mutex>

#include "emulators/virtual/checks/diagnosis.hpp"
#include "emulators/virtual/checks/page_table.hpp"

namespace recrash::vgpu {

// What is known of a byte. Each mark from kFirstCopied on stands for one load, whose unwritten value was copied here.
using Mark = uint8_t;
constexpr Mark kWritten = 0, kNeverWritten = 1, kFirstCopied = 2;

[[gnu::always_inline]] inline bool are_written(const Mark* marks, uint64_t count) {
  Mark any = kWritten;
  for (uint64_t index = 0; index < count; ++index) any |= marks[index];
  return any == kWritten;
}

// Any address that it has not heard of counts as written. Several cores may use it at once.
class WrittenMemory {
 public:
  void assign(AddressRange range, Mark mark);
  void copy(uint64_t to, AddressRange from);
  // The same as to assign kWritten, and gives back the room that the marks took.
  void forget(AddressRange range);

  [[nodiscard]] Mark at(uint64_t address) { return *marks_at(address); }
  // Those of the rest of its page lie around it.
  [[nodiscard]] const Mark* marks_at(uint64_t address) {
    Chunk& chunk = chunk_at(address);
    const Fill fill = chunk.pages[page_in_chunk(address)].load(std::memory_order_acquire);
    return fill == kMixed ? chunk.marks + address % kChunkBytes : &kUniformPages[fill][address % kPageBytes];
  }
  // The same, to be changed.
  Mark* mixed_marks_at(uint64_t address) {
    Chunk& chunk = chunk_at(address);
    if (chunk.pages[page_in_chunk(address)].load(std::memory_order_acquire) != kMixed) mix_page(address);
    return chunk.marks + address % kChunkBytes;
  }
  // A quick look at whole pages, which may say false of a range that is written.
  [[nodiscard]] bool is_plainly_written(AddressRange range) {
    if (range.start / kChunkBytes != (range.end() - 1) / kChunkBytes) return false;
    const uint64_t first = page_in_chunk(range.start);
    return are_written(reinterpret_cast<const Fill*>(&chunk_at(range.start).pages[first]),
                       page_in_chunk(range.end() - 1) - first + 1);
  }
  // The first address with that mark or a later one.
  [[nodiscard]] std::optional<uint64_t> find(AddressRange range, Mark least);

  // Once all marks are in use, this is kNeverWritten.
  Mark mark_for(const Diagnosis& load);
  [[nodiscard]] Diagnosis load_behind(Mark mark);

 private:
  using Fill = uint8_t;  // of a page: kWritten, kNeverWritten or kMixed
  static constexpr Fill kMixed = 2;
  static constexpr uint64_t kPagesInChunk = 512, kChunkBytes = kPagesInChunk * kPageBytes;
  static const std::array<std::array<Mark, kPageBytes>, 2> kUniformPages;

  struct Chunk {
    std::array<std::atomic<Fill>, kPagesInChunk> pages{};
    Mark* marks = nullptr;  // take RAM only where a page has been mixed
  };

  [[gnu::always_inline]] Chunk& chunk_at(uint64_t address) { return chunks_.at(address / kPagesInChunk); }
  static uint64_t page_in_chunk(uint64_t address) { return address / kPageBytes % kPagesInChunk; }
  Fill fill_at(uint64_t address) { return chunk_at(address).pages[page_in_chunk(address)]; }
  void mix_page(uint64_t address);

  PageTable<Chunk, 3> chunks_;
  std::mutex mutex_;
  std::vector<Diagnosis> loads_;  // by mark, from kFirstCopied
};

}  // namespace recrash::vgpu
