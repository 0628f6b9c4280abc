#include "harness/device/host/symbols.hpp"

#include <fmt/format.h>
#include <sanitizer/asan_interface.h>
#include <unwind.h>

#include <array>
#include <cstring>
#include <sstream>

// NOLINTBEGIN(performance-no-int-to-ptr): the unwinder and the shadow map give addresses as integers
namespace recrash::host {
namespace {

// One entry for each inlined call, innermost first.
std::optional<std::string> kernel_line_at(std::uintptr_t return_address) {
  static std::array<char, 16384> frames;
  frames.fill('\0');
  __sanitizer_symbolize_pc(reinterpret_cast<void*>(return_address), "%s:%l", frames.data(), frames.size() - 2);
  for (const char* frame = frames.data(); *frame != '\0'; frame += std::strlen(frame) + 1) {
    const std::string_view place(frame);
    const std::string_view file = place.substr(0, place.rfind(':'));
    if (file.ends_with(".cu") || file.ends_with(".cuh")) return source_label(file, std::stoi(frame + file.size() + 1));
  }
  return std::nullopt;
}

std::uint8_t shadow_of(std::uintptr_t address) {
  std::size_t scale = 0;
  std::size_t offset = 0;
  __asan_get_shadow_mapping(&scale, &offset);
  return *reinterpret_cast<const std::uint8_t*>((address >> scale) + offset);
}

// An instrumented frame starts with its left red zone, which holds this.
struct FrameHeader {
  static constexpr std::uint64_t kMagic = 0x41B58AB3;
  static constexpr std::uint8_t kShadow = 0xF1;

  std::uint64_t magic;
  const char* variables;  // a count, then "offset size name_length name:line" for each
};

const FrameHeader* frame_holding(std::uintptr_t address) {
  const std::uintptr_t lowest = address - 1_MiB;
  for (address -= address % 8; address > lowest; address -= 8) {
    const auto* const header = reinterpret_cast<const FrameHeader*>(address);
    if (shadow_of(address) == FrameHeader::kShadow && header->magic == FrameHeader::kMagic) return header;
  }
  return nullptr;
}

}  // namespace

std::string source_label(std::string_view file, int line) {
  while (file.starts_with("./") || file.starts_with("../")) file.remove_prefix(file.find('/') + 1);
  return fmt::format("{}:{}", file, line);
}

std::optional<std::string> innermost_kernel_line() {
  std::optional<std::string> line;
  const auto visit = [](_Unwind_Context* frame, void* result) {
    int interrupted = 0;  // by a signal: the address is then the instruction itself, not the one after it
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    auto& found = *static_cast<std::optional<std::string>*>(result);
    if (address != 0) found = kernel_line_at(address + interrupted);
    return found ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &line);
  return line;
}

std::optional<Buffer> local_array_near(const void* address) {
  const FrameHeader* const frame = frame_holding(reinterpret_cast<std::uintptr_t>(address));
  if (frame == nullptr) return std::nullopt;
  auto* const base = reinterpret_cast<std::byte*>(const_cast<FrameHeader*>(frame));
  const int64_t place = static_cast<const std::byte*>(address) - base;
  std::optional<Buffer> nearest;
  int64_t least_gap = INT64_MAX;
  std::istringstream variables(frame->variables);
  int64_t offset = 0;
  int64_t bytes = 0;
  std::size_t length = 0;
  for (variables >> length; variables >> offset >> bytes >> length;) {
    std::string name(length, ' ');
    variables.ignore().read(name.data(), static_cast<std::streamsize>(length));
    const int64_t gap = std::max(offset - place, place - (offset + bytes - 1));
    if (gap >= least_gap) continue;
    least_gap = gap;
    nearest = {base + offset, bytes, true, "the per-thread array " + name.substr(0, name.find(':'))};
  }
  return nearest;
}

}  // namespace recrash::host
// NOLINTEND(performance-no-int-to-ptr)
