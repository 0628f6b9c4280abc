// The containers that hold PTX: nvcc's fatbins, and cubins. What is damaged throws Unrunnable.
#pragma once

#include "emulators/virtual/ptx/syntax.hpp"

namespace recrash::vgpu {

struct FatbinEntry {
  bool is_ptx = false;  // or else a cubin
  int architecture = 0;
  uint64_t flags = 0, unpacked_bytes = 0;
  std::string_view stored;

  [[nodiscard]] std::string unpacked() const;
};

// CUDA passes an image by its address alone. This is all of a fatbin, a cubin or PTX's text, by what it says itself.
std::string_view image_at(const void* start);

bool is_fatbin(std::string_view image);
bool is_cubin(std::string_view image);

std::vector<FatbinEntry> read_fatbin(std::string_view image);

// The newest that is no newer than the card, or else the oldest. It is null if there is none of that kind.
const FatbinEntry* choose_entry(const std::vector<FatbinEntry>& entries, bool ptx, int capability);

// What ptxas gave a kernel, which its PTX does not say.
struct KernelResources {
  int64_t registers = 0, local_bytes = 0;
};

std::map<std::string, KernelResources, std::less<>> read_resources(std::string_view cubin);

// The copy that a cubin has if it was made with line information, which lacks the .loc lines. Otherwise empty.
std::string ptx_in_cubin(std::string_view cubin);

// A T from anywhere in an image.
template <class T>
T field_at(std::string_view image, uint64_t offset) {
  if (offset > image.size() || image.size() - offset < sizeof(T)) throw Unrunnable("its binary is cut short");
  T value;
  image.copy(reinterpret_cast<char*>(&value), sizeof(T), offset);
  return value;
}

inline std::string_view part_of(std::string_view image, uint64_t offset, uint64_t bytes) {
  if (offset > image.size() || image.size() - offset < bytes) throw Unrunnable("its binary is cut short");
  return image.substr(offset, bytes);
}

}  // namespace recrash::vgpu
