#include "emulators/virtual/checks/places.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/events/kernel_names.hpp"

namespace recrash::vgpu {
namespace {

bool is_a_librarys(std::string_view path) {
  constexpr std::array kFolders{"/x86_64-linux/include/", "/bin/../include/", "/bin/..//include/", "/cuda/include/",
                                "/usr/include/",          "/include/c++/",    "/include/cccl/",    "/include/cub/",
                                "/include/thrust/",       "/include/ATen/",   "/include/c10/",     "/include/THC/",
                                "/include/torch/",        "/triton/language/"};
  return std::ranges::any_of(kFolders, [&](const char* folder) { return path.find(folder) != std::string_view::npos; });
}

}  // namespace

std::string kernel_name(std::string_view symbol) {
  const std::string instance = kernel_instance(demangle(std::string(symbol)));
  return instance.substr(0, instance.find('<'));
}

std::optional<std::string> source_of(const KernelProgram& program, const std::vector<ThreadPlace::Position>& stack) {
  std::optional<std::string> source;
  for (const auto& [routine, instruction] : stack) {
    for (int at = instruction->line; at >= 0; at = routine->body.lines[at].inlined_at) {
      const LineEntry& entry = routine->body.lines[at];
      const auto file = program.module->files.find(entry.file);
      if (file == program.module->files.end() || entry.line == 0) continue;
      std::string line = fmt::format("{}:{}", file->second, entry.line);
      if (!is_a_librarys(file->second)) return line;
      if (!source) source = line;
    }
  }
  return source;
}

Fault fault_at(const KernelRun& run, const ThreadPlace& place) {
  return {.kernel = kernel_name(run.program.kernel().head->name),
          .source = source_of(run.program, place.stack),
          .block = run.grid.place_of(place.block),
          .thread = run.block.place_of(place.thread)};
}

OtherPlace as_other_place(const Fault& fault) {
  return {fault.kernel, fault.source, fault.access, fault.block, fault.thread};
}

std::string thread_name(const KernelRun& run, const ThreadPlace& place) {
  return fmt::format("thread ({})", fmt::join(run.block.place_of(place.thread), ","));
}

}  // namespace recrash::vgpu
