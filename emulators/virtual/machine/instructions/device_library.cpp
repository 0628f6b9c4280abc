#include "emulators/virtual/machine/instructions/device_library.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "emulators/virtual/machine/addressing.hpp"

namespace recrash::vgpu {
namespace {

// One thread's call.
struct CallingThread {
  const Step& step;
  Warp& warp;
  unsigned lane;
  std::vector<uint64_t> arguments;

  template <class T>
  [[nodiscard]] T at(uint64_t address) const {
    T value;
    std::memcpy(&value, resolve_generic(step, warp, lane, address, sizeof value), sizeof value);
    return value;
  }

  [[nodiscard]] std::string text_at(uint64_t address) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char c = 0; (c = at<char>(address + text.size())) != '\0';) text += c;
    return text;
  }
};

template <class T>
std::string formatted(const std::string& specifier, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, specifier.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, specifier.c_str(), value);
  return text;
}

// The values follow one another in memory, each aligned to its size.
uint64_t print(const CallingThread& thread) {
  const std::string format = thread.text_at(thread.arguments[0]);
  uint64_t next = thread.arguments[1];
  uint64_t count = 0;
  const auto take = [&]<class T>(T) {
    next = (next + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    ++count;
    return thread.at<T>(next - sizeof(T));
  };
  std::string line;
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::size_t end =
        format[at] == '%' ? format.find_first_not_of("-+ #.*0123456789hlz", at + 1) : std::string::npos;
    if (end == std::string::npos) {
      line += format[at];
      continue;
    }
    std::string specifier;
    for (; at <= end; ++at) specifier += format[at] == '*' ? std::to_string(take(int{})) : format.substr(at, 1);
    const char kind = format[at = end];
    if (kind == 's' && specifier.find('l') == std::string::npos) {
      line += formatted(specifier, thread.text_at(take(uint64_t{})).c_str());
    } else if (std::strchr("aAeEfFgG", kind) != nullptr) {
      line += formatted(specifier, take(double{}));
    } else if (std::strchr("cdiouxXp", kind) != nullptr) {
      line += specifier.find_first_of("lzp") != std::string::npos ? formatted(specifier, take(uint64_t{}))
                                                                  : formatted(specifier, take(int{}));
    } else {
      line += kind == '%' ? "%" : specifier;
    }
  }
  if (thread.warp.core().watch == nullptr) std::fwrite(line.data(), 1, line.size(), stdout);
  return count;
}

uint64_t fail_assertion(const CallingThread& thread) {
  thread.warp.trap(Trap::Kind::assertion, thread.step, thread.lane,
                   thread.text_at(thread.arguments[1]) + ":" + std::to_string(thread.arguments[2]) +
                       ": the assertion `" + thread.text_at(thread.arguments[0]) + "` fails");
}

constexpr const char* kHeapBuffer = "memory from a kernel's malloc";

uint64_t allocate_on_heap(const CallingThread& thread) {
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  const KernelRun& run = thread.warp.core().run;
  if (thread.arguments[0] > kLargest || thread.warp.core().watch != nullptr) return 0;
  return run.memory.allocate(std::max<uint64_t>(thread.arguments[0], 1), DeviceBuffer::Kind::allocation, run.gpu,
                             kHeapBuffer);
}

uint64_t free_on_heap(const CallingThread& thread) {
  CoreState& core = thread.warp.core();
  const uint64_t start = thread.arguments[0];
  if (start == 0 || core.watch != nullptr) return 0;
  const DeviceBuffer* const buffer = core.run.memory.mapping_at(start);
  if (buffer == nullptr || buffer->start != start || buffer->name != kHeapBuffer)
    thread.warp.trap(Trap::Kind::abort, thread.step, thread.lane,
                     "free is given a pointer that is not from malloc, or is already freed");
  core.run.memory.unmap(start);
  core.run.memory.release(start);
  std::ranges::fill(core.windows, SiteWindow{});
  return 0;
}

}  // namespace

void emit_library_call(Emitter& e, std::string_view name, const Routine::CallSite& site) {
  const std::map<std::string_view, std::pair<uint64_t (*)(const CallingThread&), std::size_t>> library{
      {"vprintf", {print, 2}},
      {"__assertfail", {fail_assertion, 5}},
      {"malloc", {allocate_on_heap, 1}},
      {"free", {free_on_heap, 1}}};
  const auto found = library.find(name);
  if (found == library.end() || found->second.second != site.arguments.size())
    throw Unrunnable("it calls " + std::string(name) + ", which is not in its module; build it without -rdc");
  if (name == "malloc" || name == "free") e.linker().program().depends_on_block_order = true;
  e.emit_closure([function = found->second.first, site](const Step& step, Warp& warp, Lanes lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
      std::byte* const frame = warp.stack_of(lane) + warp.frame().stack_offset;
      CallingThread thread{step, warp, lane, {}};
      for (const AddressRange& argument : site.arguments)
        std::memcpy(&thread.arguments.emplace_back(), frame + argument.start, std::min<uint64_t>(argument.bytes, 8));
      const uint64_t value = function(thread);
      for (const AddressRange& result : site.results)
        std::memcpy(frame + result.start, &value, std::min<uint64_t>(result.bytes, 8));
    });
    for (const AddressRange& result : site.results) {
      for (const auto& observer : warp.observers())
        observer->passed(warp, {warp.frame().stack_offset + result.start, result.bytes}, std::nullopt, lanes);
    }
    return &step + 1;
  });
}

}  // namespace recrash::vgpu
