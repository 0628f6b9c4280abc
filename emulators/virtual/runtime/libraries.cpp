#include "emulators/virtual/runtime/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdio>

#include "emulators/virtual/runtime/checked_work.hpp"
#include "emulators/virtual/runtime/memory.hpp"
#include "harness/base/sizes.hpp"
#include "harness/base/text.hpp"

namespace recrash::vgpu {
namespace {

std::atomic<bool (*)()> follow_allocator = nullptr;

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string output_of(const std::vector<std::string>& words) {
  std::string command = "LD_PRELOAD=";
  for (const std::string& word : words) command += " " + shell_word(word);
  std::string output;
  if (FILE* const pipe = popen(command.c_str(), "re")) {  // NOLINT(bugprone-command-processor): each word is quoted
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    pclose(pipe);
  }
  return std::string(trimmed(output));
}

}  // namespace

std::optional<std::string> loaded_library(std::string_view part, std::string_view other_part) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* all) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    const std::string_view name = file_name(path);
    if (name.find(part) != std::string_view::npos && name.find(other_part) != std::string_view::npos) return path;
  }
  return std::nullopt;
}

std::string library_holding(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 && found.dli_fname != nullptr ? std::string(file_name(found.dli_fname)) : "";
}

void load_aten() {
  static std::recursive_mutex mutex;
  static bool has_tried = false;
  const std::scoped_lock lock(mutex);
  const std::optional<std::string> torch = has_tried ? std::nullopt : loaded_library("libtorch_cuda.so");
  if (!torch || card().aten_builder.empty()) return;
  has_tried = true;
  std::vector<std::string> words = card().aten_builder;
  words.insert(words.end(), {*torch, loaded_library("libstdc++").value_or("")});
  const std::string output = output_of(words);
  const std::string path = output.substr(output.rfind('\n') + 1);
  const bool is_built = path.starts_with('/') && path.ends_with(".so");
  void* const library = is_built ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  if (library == nullptr) {
    refuse_call("PyTorch's own ops cannot be run: " + (is_built ? dlerror() : output));
    return;
  }
  reinterpret_cast<decltype(&recrash_aten_install)>(dlsym(library, "recrash_aten_install"))();
  follow_allocator =
      reinterpret_cast<decltype(&recrash_aten_follow_allocator)>(dlsym(library, "recrash_aten_follow_allocator"));
}

void follow_pytorchs_allocator() {
  if (const auto follow = follow_allocator.load(); follow != nullptr && follow()) follow_allocator = nullptr;
}

CudaError refuse_call(const std::string& message) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    driver.refuse(message);
    return kNotSupported;
  });
}

}  // namespace recrash::vgpu

using namespace recrash::vgpu;

void* recrash_host_view(const void* address) { return CudaDriver::instance().memory.view(as_address(address)); }

void* recrash_checked_view(const void* address, std::size_t bytes, bool write, const char* call, const char* operand) {
  void* view = nullptr;
  driver_call(CallKind::query, [&](CudaDriver& driver) {
    view = checked_view(driver, {as_address(address), bytes}, {call, operand, write, /*by_a_kernel=*/true});
    return kSuccess;
  });
  return view;
}

int recrash_begin_library_work() { return driver_call(CallKind::launch, succeed); }

void recrash_library_call(const char* call, const LibraryOperand* operands, std::size_t count) {
  driver_call(CallKind::query, [&](CudaDriver& driver) {
    check_call(driver, call, {operands, count});
    return kSuccess;
  });
}

void recrash_refuse(const char* message) { refuse_call(message); }

void recrash_tensor_allocated(const void* address, std::size_t bytes) {
  driver_call(CallKind::query, [&](CudaDriver& driver) {
    const auto pooled = static_cast<int64_t>(driver.memory.add_tensor({as_address(address), bytes}));
    if (const DeviceBuffer* const pool = driver.memory.mapping_at(as_address(address))) {
      driver.gpus[pool->gpu].memory.allocated += recrash::round_up(static_cast<int64_t>(bytes), 512) - pooled;
      driver.log_memory(driver.gpus[pool->gpu]);
    }
    return kSuccess;
  });
}

void recrash_tensor_freed(const void* address) {
  driver_call(CallKind::query, [&](CudaDriver& driver) {
    if (const std::optional<DeviceBuffer> tensor = driver.memory.remove_tensor(as_address(address))) {
      driver.gpus[tensor->gpu].memory.allocated -= recrash::round_up(static_cast<int64_t>(tensor->bytes), 512);
      driver.log_memory(driver.gpus[tensor->gpu]);
    }
    return kSuccess;
  });
}

void recrash_tensor_found_no_room(int gpu, std::size_t bytes) {
  log_record(LoggedNoRoom{gpu, static_cast<int64_t>(bytes)});
}
