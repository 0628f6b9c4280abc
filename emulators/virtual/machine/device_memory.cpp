#include "emulators/virtual/machine/device_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "harness/base/poison.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): device addresses are integers
namespace recrash::vgpu {
namespace {

constexpr uint64_t kSpaceBytes = uint64_t{24} << 40;
// A wrapped 32-bit index can land 16 GiB before its buffer, or 32 GiB after.
constexpr uint64_t kWideGap = uint64_t{32} << 30;
constexpr uint64_t kPoisonTile = uint64_t{16} << 20;
constexpr uint32_t kPoisonWord = kPoison * 0x10001U;
constexpr int kPrivatePages = MAP_PRIVATE | MAP_NORESERVE;

uint64_t aligned_up(uint64_t address, uint64_t alignment) { return (address + alignment - 1) / alignment * alignment; }

void make_zero_pages(void* start, uint64_t bytes) {
  if (mmap(start, bytes, PROT_READ | PROT_WRITE, kPrivatePages | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
    throw Unrunnable("device memory cannot be mapped; vm.max_map_count or vm.overcommit_memory may forbid it");
  madvise(start, bytes, MADV_DONTDUMP);
}

void fill_bytes(std::byte* start, uint64_t bytes, uint32_t pattern) {
  for (uint64_t at = 0; at + 4 <= bytes; at += 4) std::memcpy(start + at, &pattern, 4);
  std::memcpy(start + bytes / 4 * 4, &pattern, bytes % 4);
}

int make_poison_tile() {
  const int tile = static_cast<int>(syscall(SYS_memfd_create, "poison", /*MFD_CLOEXEC*/ 1));
  const std::vector<uint32_t> words(kPoisonTile / 4, kPoisonWord);
  if (write(tile, words.data(), kPoisonTile) != kPoisonTile) throw Unrunnable("there is no room to poison memory");
  return tile;
}

const DeviceBuffer* last_from(const std::map<uint64_t, DeviceBuffer>& buffers, uint64_t address) {
  const auto after = buffers.upper_bound(address);
  return after == buffers.begin() ? nullptr : &std::prev(after)->second;
}

}  // namespace

AddressRange DeviceBuffer::mapped() const { return {start, kind == Kind::allocation ? aligned_up(bytes, 512) : bytes}; }

void DeviceMemory::open() {
  void* const both = mmap(nullptr, 2 * kSpaceBytes + kPage, PROT_NONE, kPrivatePages | MAP_ANONYMOUS, -1, 0);
  if (both == MAP_FAILED)
    throw Unrunnable("the virtual GPU needs 48 TiB of address space, which `ulimit -v` may forbid");
  space_ = {aligned_up(reinterpret_cast<uint64_t>(both), kPage), kSpaceBytes};
  view_offset_ = kSpaceBytes;
  cursor_ = space_.start;
  make_zero_pages(view(space_.start), kSpaceBytes);
}

// Addresses are used in turn, so a freed one stays unused for as long as it can.
uint64_t DeviceMemory::reserve(uint64_t bytes, uint64_t alignment) {
  constexpr std::size_t kMostSpread = 128;
  if (space_.bytes == 0) open();
  const uint64_t gap = reserved_.size() < kMostSpread ? kWideGap : kPage;
  alignment = std::max(alignment, kPage);
  for (const uint64_t from : {cursor_, space_.start}) {
    uint64_t start = aligned_up(from + gap, alignment);
    auto next = reserved_.upper_bound(from);
    for (; next != reserved_.end() && next->first < start + bytes + gap; ++next)
      start = aligned_up(next->second + gap, alignment);
    if (bytes > kSpaceBytes || !space_.holds(start, bytes + gap)) continue;
    cursor_ = reserved_[start] = start + aligned_up(bytes, kPage);
    return start;
  }
  throw Unrunnable("the virtual GPU's 24 TiB of addresses are all reserved");
}

bool DeviceMemory::release(uint64_t start) { return reserved_.erase(start) > 0; }

void DeviceMemory::map(const DeviceBuffer& buffer) {
  mappings_[buffer.start] = buffer;
  if (buffer.kind != DeviceBuffer::Kind::allocation && buffer.kind != DeviceBuffer::Kind::pages) return;
  madvise(view(buffer.start), aligned_up(buffer.bytes, kPage), buffer.bytes < kPage ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  fill(buffer.mapped(), kPoisonWord);
  listener({buffer.start, aligned_up(buffer.bytes, 4096)}, true);
}

uint64_t DeviceMemory::allocate(uint64_t bytes, DeviceBuffer::Kind kind, int gpu, const std::string& name) {
  const uint64_t start = reserve(bytes);
  map({{start, bytes}, kind, gpu, name});
  return start;
}

std::optional<DeviceBuffer> DeviceMemory::unmap(uint64_t start) {
  const auto found = mappings_.extract(start);
  if (!found) return std::nullopt;
  const DeviceBuffer& buffer = found.mapped();
  if (buffer.kind != DeviceBuffer::Kind::host) {
    make_zero_pages(view(start), aligned_up(buffer.bytes, kPage));
    listener({start, aligned_up(buffer.bytes, kPage)}, false);
  }
  if (!buffer.is_pool) remember(buffer);
  return buffer;
}

uint64_t DeviceMemory::add_tensor(AddressRange range) {
  const DeviceBuffer* const first = mapping_at(range.start);
  if (first == nullptr) return 0;
  uint64_t pooled = 0;
  tensors_[range.start] = {range, DeviceBuffer::Kind::tensor, first->gpu};
  tensors_[range.start].serial = tensors_made_++;
  listener(range, true);
  for (auto pool = mappings_.find(first->start); pool != mappings_.end() && pool->first < range.end(); ++pool)
    pooled += std::exchange(pool->second.is_pool, true) ? 0 : pool->second.mapped().bytes;
  return pooled;
}

std::optional<DeviceBuffer> DeviceMemory::remove_tensor(uint64_t start) {
  const auto found = tensors_.extract(start);
  if (!found) return std::nullopt;
  remember(found.mapped());
  return found.mapped();
}

void DeviceMemory::remember(DeviceBuffer buffer) {
  constexpr std::size_t kRemembered = 4096;
  buffer.freed = true;
  freed_.push_front(std::move(buffer));
  if (freed_.size() > kRemembered) freed_.pop_back();
}

const DeviceBuffer* DeviceMemory::mapping_at(uint64_t address) const {
  const DeviceBuffer* const found = last_from(mappings_, address);
  return found != nullptr && found->mapped().holds(address) ? found : nullptr;
}

const DeviceBuffer* DeviceMemory::buffer_at(uint64_t address) const {
  const DeviceBuffer* found = mapping_at(address);
  if (found != nullptr && found->is_pool) found = last_from(tensors_, address);
  return found != nullptr && found->holds(address) ? found : nullptr;
}

std::optional<DeviceBuffer> DeviceMemory::nearest(uint64_t address) const {
  const DeviceBuffer* best = nullptr;
  const auto consider = [&](const DeviceBuffer& buffer) {
    if (buffer.is_pool || (buffer.freed && !buffer.holds(address))) return;
    if (best == nullptr || buffer.distance_to(address) < best->distance_to(address)) best = &buffer;
  };
  for (const auto& [start, buffer] : tensors_) consider(buffer);
  for (const auto& [start, buffer] : mappings_) consider(buffer);
  std::ranges::for_each(freed_, consider);
  if (best == nullptr || best->distance_to(address) > (is_device_address(address) ? kWideGap : 0)) return std::nullopt;
  return *best;
}

std::byte* DeviceMemory::view(uint64_t address) const {
  return reinterpret_cast<std::byte*>(address + (is_device_address(address) ? view_offset_ : 0));
}

void DeviceMemory::fill(AddressRange range, uint32_t pattern) {
  const uint64_t first = aligned_up(range.start, kPage);
  if (range.bytes < 2 * kPoisonTile || !is_device_address(range.start) || (pattern != 0 && pattern != kPoisonWord))
    return fill_bytes(view(range.start), range.bytes, pattern);
  const uint64_t lazy = (range.end() - first) / kPoisonTile * kPoisonTile;
  fill_bytes(view(range.start), first - range.start, pattern);
  fill_bytes(view(first + lazy), range.end() - first - lazy, pattern);
  if (pattern == 0) {
    make_zero_pages(view(first), lazy);
    madvise(view(first), lazy, MADV_HUGEPAGE);
    return;
  }
  if (poison_tile_ < 0) poison_tile_ = make_poison_tile();
  for (uint64_t tile = first; tile < first + lazy; tile += kPoisonTile) {
    if (mmap(view(tile), kPoisonTile, PROT_READ | PROT_WRITE, kPrivatePages | MAP_FIXED, poison_tile_, 0) == MAP_FAILED)
      throw Unrunnable("device memory cannot be mapped; vm.max_map_count may forbid it");
  }
}

bool DeviceMemory::can_reach(int gpu, const DeviceBuffer& buffer) const {
  const auto peer = peers_.find({gpu, buffer.gpu});
  return buffer.gpu == gpu || buffer.kind == DeviceBuffer::Kind::host || (peer != peers_.end() && peer->second);
}

void DeviceMemory::set_peer_access(int gpu, int peer, bool enabled) { peers_[{gpu, peer}] = enabled; }

}  // namespace recrash::vgpu
// NOLINTEND(performance-no-int-to-ptr)
