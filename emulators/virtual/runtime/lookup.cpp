// Finding an entry point by name, and refusing what is not here.
//
// A call that this library lacks goes to NVIDIA's own runtime, or to the copy of it inside cuDNN or a statically linked
// program. Each of those asks the driver for an export table before it does anything, and is refused there.
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>

#include "emulators/virtual/runtime/driver.hpp"
#include "emulators/virtual/runtime/libraries.hpp"

namespace recrash::vgpu {
namespace {

constexpr std::size_t kMostUnknownCalls = 1024;
std::array<const std::string*, kMostUnknownCalls> unknown_calls{};

[[gnu::noinline]] CudaError refuse_unknown(std::size_t place) {
  return refuse_call(fmt::format("the virtual GPU has no {}", *unknown_calls.at(place)));
}

template <std::size_t kPlace>
CudaError unknown_call() {
  return refuse_unknown(kPlace);
}

// Programs look up far more than they call, so an unknown name gets a function that refuses when it is called.
void* stand_in_for(const std::string& name) {
  static constexpr std::array kStandIns = []<std::size_t... kPlace>(std::index_sequence<kPlace...>) {
    return std::array<CudaError (*)(), sizeof...(kPlace)>{unknown_call<kPlace>...};
  }(std::make_index_sequence<kMostUnknownCalls>{});
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  for (std::size_t place = 0; place < kMostUnknownCalls; ++place) {
    if (unknown_calls.at(place) == nullptr) unknown_calls.at(place) = new std::string(name);
    if (*unknown_calls.at(place) == name) return reinterpret_cast<void*>(kStandIns.at(place));
  }
  return nullptr;
}

void* entry_point(const std::string& name) {
  void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* newest = dlsym(self, (name + "_v2").c_str());
  if (newest == nullptr) newest = dlsym(self, name.c_str());
  return newest != nullptr ? newest : stand_in_for(name);
}

// The outermost of the calls in one library that led here.
std::string what_needs_the_real_driver() {
  std::array<void*, 64> frames{};
  const std::string self = library_holding(reinterpret_cast<void*>(entry_point));
  std::string library;
  std::string call;
  for (const void* const frame : std::span(frames.data(), backtrace(frames.data(), frames.size()))) {
    const std::string holder = library_holding(frame);
    if (holder == self || holder.starts_with("libc.") || holder.starts_with("libpthread")) continue;
    if (library.empty()) library = holder;
    if (holder != library) break;
    Dl_info symbol{};
    call = dladdr(frame, &symbol) != 0 && symbol.dli_sname != nullptr ? symbol.dli_sname : "";
  }
  const bool is_nvidias =
      library.starts_with("libcu") || library.starts_with("libnv") || library.starts_with("libnccl");
  if (is_nvidias)
    return fmt::format("the virtual GPU has no {}, of {}; do that part on the CPU, or use a real GPU",
                       call.empty() ? "such call" : call, library);
  return fmt::format(
      "{} has CUDA's runtime linked in statically; link it with `nvcc -cudart shared`, or in CMake with "
      "CMAKE_CUDA_RUNTIME_LIBRARY=Shared",
      library);
}

}  // namespace

RECRASH_EXPORT CudaError cuGetProcAddress(const char* name, void** function) {
  return give(function, entry_point(name));
}

RECRASH_EXPORT CudaError cuGetProcAddress_v2(const char* name, void** function, int /*version*/, uint64_t /*flags*/,
                                             int* status) {
  give(status, 0);
  return cuGetProcAddress(name, function);
}

RECRASH_EXPORT CudaError cudaGetDriverEntryPointByVersion(const char* name, void** function, int version,
                                                          uint64_t flags, int* status) {
  return cuGetProcAddress_v2(name, function, version, flags, status);
}

RECRASH_EXPORT CudaError cudaGetDriverEntryPoint(const char* name, void** function, uint64_t flags, int* status) {
  return cuGetProcAddress_v2(name, function, 0, flags, status);
}

RECRASH_EXPORT CudaError cuGetExportTable(const void** table) {
  give(table, nullptr);
  if (library_holding(__builtin_return_address(0)).starts_with("libnvrtc")) return kNotSupported;  // it can do without
  return refuse_call(what_needs_the_real_driver());
}

}  // namespace recrash::vgpu
