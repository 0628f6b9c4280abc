#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "emulators/virtual/ptx/binaries.hpp"

namespace recrash::vgpu {
namespace {

constexpr std::string_view kFatbinMagic = "\x50\xED\x55\xBA";
constexpr std::string_view kWrapperMagic = "\xB1\x43\x62\x46";

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
};

struct FatbinEntryHeader {
  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t padded_bytes;
  uint32_t packed_bytes, options;
  uint16_t minor, major;
  uint32_t architecture, name, name_bytes;
  uint64_t flags, reserved, unpacked_bytes;
};

constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000;

}  // namespace

std::string FatbinEntry::unpacked() const {
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  constexpr uint64_t kBestRatio = 4096;  // far more than code shrinks by
  if ((flags & (kLz4 | kZstd)) == 0) return std::string(stored);
  if (unpacked_bytes > std::min(kLargest, stored.size() * kBestRatio) || stored.size() > kLargest)
    throw Unrunnable("its fatbin claims " + std::to_string(unpacked_bytes) + " bytes of code");
  std::string text(unpacked_bytes, '\0');
  const std::size_t made = (flags & kZstd) != 0
                               ? ZSTD_decompress(text.data(), text.size(), stored.data(), stored.size())
                               : LZ4_decompress_safe(stored.data(), text.data(), static_cast<int>(stored.size()),
                                                     static_cast<int>(text.size()));
  if (made != text.size()) throw Unrunnable("its fatbin cannot be decompressed");
  return text;
}

std::string_view image_at(const void* start) {
  const auto* const bytes = static_cast<const char*>(start);
  const auto starts_with = [&](std::string_view magic) { return std::strncmp(bytes, magic.data(), magic.size()) == 0; };
  if (starts_with(kWrapperMagic)) return image_at(field_at<const void*>({bytes, 16}, 8));
  if (starts_with(kFatbinMagic)) {
    const auto header = field_at<FatbinHeader>({bytes, sizeof(FatbinHeader)}, 0);
    return {bytes, header.header_bytes + header.bytes};
  }
  if (!starts_with(ELFMAG)) return bytes;
  const auto elf = field_at<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)}, 0);
  return {bytes, std::max(elf.e_shoff + uint64_t{elf.e_shnum} * elf.e_shentsize,
                          elf.e_phoff + uint64_t{elf.e_phnum} * elf.e_phentsize)};
}

bool is_fatbin(std::string_view image) { return image.starts_with(kFatbinMagic); }

std::vector<FatbinEntry> read_fatbin(std::string_view image) {
  constexpr uint16_t kPtx = 1;
  constexpr uint16_t kCubin = 2;
  const auto whole = field_at<FatbinHeader>(image, 0);
  std::vector<FatbinEntry> entries;
  for (std::string_view rest = part_of(image, whole.header_bytes, whole.bytes); !rest.empty();) {
    const auto header = field_at<FatbinEntryHeader>(rest, 0);
    if (header.header_bytes < sizeof header) throw Unrunnable("its fatbin is of an unknown version");
    std::string_view stored = part_of(rest, header.header_bytes, header.padded_bytes);
    rest.remove_prefix(header.header_bytes + stored.size());
    if ((header.flags & (kLz4 | kZstd)) != 0) stored = part_of(stored, 0, header.packed_bytes);
    if (header.kind != kPtx && header.kind != kCubin) continue;
    entries.push_back(
        {header.kind == kPtx, static_cast<uint16_t>(header.architecture), header.flags, header.unpacked_bytes, stored});
  }
  return entries;
}

const FatbinEntry* choose_entry(const std::vector<FatbinEntry>& entries, bool ptx, int capability) {
  const auto distance = [&](const FatbinEntry& entry) {
    return std::pair(entry.architecture > capability, std::abs(entry.architecture - capability));
  };
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.is_ptx == ptx && (best == nullptr || distance(entry) < distance(*best))) best = &entry;
  }
  return best;
}

}  // namespace recrash::vgpu
