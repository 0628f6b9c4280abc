#include "harness/device/host/symbols.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <set>
#include <sstream>
#include <vector>

#include "harness/device/host/shadow.hpp"
#include "harness/support/text.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): the unwinder gives addresses as integers
namespace recrash::host {
namespace {

std::set<std::string, std::less<>> own_files;

bool is_own(std::string_view file) {
  if (own_files.empty()) return file.ends_with(".cu") || file.ends_with(".cuh");
  return own_files.contains(std::filesystem::path(file).lexically_normal().string());
}

// Neighbouring frames that are in one program or library.
struct Frames {
  const link_map* object;
  std::string offsets;
};

std::vector<Frames> callers() {
  std::vector<Frames> found;
  const auto visit = [](_Unwind_Context* frame, void* result) {
    int interrupted = 0;  // by a signal: the address is then the instruction itself, not the one after it
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted) + interrupted - 1;
    Dl_info unused{};
    link_map* object = nullptr;
    if (dladdr1(reinterpret_cast<void*>(address), &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
      return _URC_END_OF_STACK;
    }
    auto& frames = *static_cast<std::vector<Frames>*>(result);
    if (frames.empty() || frames.back().object != object) frames.push_back({object, ""});
    frames.back().offsets += fmt::format(" {:#x}", address - object->l_addr);
    constexpr std::size_t kEnough = 1000;  // a kernel that recursed without end has far more
    return frames.back().offsets.size() < kEnough ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &found);
  return found;
}

// addr2line gives "file:line", at times with a remark after it, for each inlined call, innermost first.
std::optional<std::string> own_line_in(const Frames& frames) {
  const std::string file =
      *frames.object->l_name != '\0' ? frames.object->l_name : std::filesystem::read_symlink("/proc/self/exe").string();
  if (!own_files.empty() && file.find(".recrash/") == std::string::npos) return std::nullopt;
  const std::string program = access(RECRASH_ADDR2LINE, X_OK) == 0 ? RECRASH_ADDR2LINE : "addr2line";
  const std::string command =
      fmt::format("{} -i -e {}{} 2>/dev/null", shell_word(program), shell_word(file), frames.offsets);
  FILE* const output = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): its variables are quoted
  if (output == nullptr) return std::nullopt;
  std::optional<std::string> found;
  for (std::array<char, 8192> line{}; !found && std::fgets(line.data(), line.size(), output) != nullptr;) {
    const std::string_view place(line.data());
    const std::size_t colon = place.rfind(':');
    const long number = colon == std::string_view::npos ? 0 : std::strtol(&line.at(colon + 1), nullptr, 10);
    if (number > 0 && is_own(place.substr(0, colon)))
      found = source_label(place.substr(0, colon), static_cast<int>(number));
  }
  pclose(output);
  return found;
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
    if (shadow::of(header) == FrameHeader::kShadow && header->magic == FrameHeader::kMagic) return header;
  }
  return nullptr;
}

}  // namespace

std::string source_label(std::string_view file, int line) {
  while (file.starts_with("./") || file.starts_with("../")) file.remove_prefix(file.find('/') + 1);
  return fmt::format("{}:{}", std::filesystem::path(file).lexically_normal().string(), line);
}

void add_own_file(const std::string& file) { own_files.insert(std::filesystem::path(file).lexically_normal()); }

std::optional<std::string> innermost_own_line() {
  for (const Frames& frames : callers()) {
    if (auto line = own_line_in(frames)) return line;
  }
  return std::nullopt;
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
