#include <elf.h>

#include <algorithm>

#include "emulators/virtual/ptx/binaries.hpp"

namespace recrash::vgpu {
namespace {

std::string_view string_at(std::string_view table, uint64_t offset) {
  const std::string_view rest = table.substr(std::min<uint64_t>(offset, table.size()));
  return rest.substr(0, rest.find('\0'));
}

// Empty if there is none.
std::string_view section_named(std::string_view cubin, std::string_view name) {
  const auto elf = field_at<Elf64_Ehdr>(cubin, 0);
  const auto header = [&](uint64_t index) {
    return field_at<Elf64_Shdr>(cubin, elf.e_shoff + index * elf.e_shentsize);
  };
  const auto contents = [&](const Elf64_Shdr& section) { return part_of(cubin, section.sh_offset, section.sh_size); };
  const std::string_view names = contents(header(elf.e_shstrndx));
  for (uint64_t index = 0; index < elf.e_shnum; ++index) {
    if (string_at(names, header(index).sh_name) == name) return contents(header(index));
  }
  return {};
}

}  // namespace

bool is_cubin(std::string_view image) { return image.starts_with(ELFMAG); }

// An attribute has a byte for its format, one for its kind, and two for its value or for the size of what follows.
std::map<std::string, KernelResources, std::less<>> read_resources(std::string_view cubin) {
  constexpr uint8_t kSized = 4;
  constexpr uint8_t kFrameSize = 0x11;
  constexpr uint8_t kLeastStackSize = 0x12;
  constexpr uint8_t kRegisterCount = 0x2F;
  const std::string_view symbols = section_named(cubin, ".symtab");
  const std::string_view names = section_named(cubin, ".strtab");
  std::map<std::string, KernelResources, std::less<>> resources;
  for (std::string_view rest = section_named(cubin, ".nv.info"); !rest.empty();) {
    const auto kind = field_at<uint8_t>(rest, 1);
    const std::string_view data = part_of(rest, 4, rest[0] == kSized ? field_at<uint16_t>(rest, 2) : 0);
    rest.remove_prefix(4 + data.size());
    if (kind != kFrameSize && kind != kLeastStackSize && kind != kRegisterCount) continue;
    const auto symbol = field_at<Elf64_Sym>(symbols, field_at<uint32_t>(data, 0) * sizeof(Elf64_Sym));
    KernelResources& found = resources[std::string(string_at(names, symbol.st_name))];
    int64_t& figure = kind == kRegisterCount ? found.registers : found.local_bytes;
    figure = std::max<int64_t>(figure, field_at<int32_t>(data, 4));  // recursion's stack size is -1
  }
  return resources;
}

std::string ptx_in_cubin(std::string_view cubin) {
  std::string text(section_named(cubin, ".nv_debug_ptx_txt"));
  std::ranges::replace(text, '\0', '\n');
  return text;
}

}  // namespace recrash::vgpu
