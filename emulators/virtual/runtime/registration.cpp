// How a program hands its code over: from the constructors that nvcc writes, or as the driver's modules.
#include <deque>
#include <fstream>
#include <sstream>
#include <unordered_map>

#include "emulators/virtual/runtime/memory.hpp"
#include "emulators/virtual/runtime/modules.hpp"

namespace recrash::vgpu {
namespace {

// It has a lock of its own, so that loading a library does not read CUDA_VISIBLE_DEVICES before the program sets it.
struct CodeRegistry {
  std::mutex mutex;
  std::deque<DeviceKernel> kernels;
  std::unordered_map<const void*, DeviceKernel*> by_handle;
  std::map<const DeviceBinary*, std::vector<const void*>> stubs;
  std::map<std::pair<const DeviceBinary*, std::string>, DeviceKernel*> by_name;
  std::map<const void*, std::pair<DeviceBinary*, const char*>> variables;  // by their shadows on the host

  static CodeRegistry& instance() {
    static auto* const registry = new CodeRegistry;
    return *registry;
  }
};

CudaError find_variable(CudaDriver& driver, DeviceBinary& binary, std::string_view name, void** address,
                        std::size_t* bytes) {
  const auto variable = binary.module().variables.find(name);
  if (variable == binary.module().variables.end()) return kNotFound;
  give(address, as_pointer(binary.address_of(driver, variable->second)));
  give(bytes, variable->second.bytes);
  return kSuccess;
}

CudaError find_symbol(const void* shadow, void** address, std::size_t* bytes) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    CodeRegistry& registry = CodeRegistry::instance();
    const std::scoped_lock lock(registry.mutex);
    const auto found = registry.variables.find(shadow);
    if (found == registry.variables.end()) return kInvalidSymbol;
    return find_variable(driver, *found->second.first, found->second.second, address, bytes) == kSuccess
               ? kSuccess
               : kInvalidSymbol;
  });
}

}  // namespace

DeviceKernel* find_kernel(const void* handle) {
  CodeRegistry& registry = CodeRegistry::instance();
  const std::scoped_lock lock(registry.mutex);
  const auto found = registry.by_handle.find(handle);
  return found == registry.by_handle.end() ? nullptr : found->second;
}

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names
RECRASH_EXPORT DeviceBinary* __cudaRegisterFatBinary(const void* image) { return new DeviceBinary(image); }

RECRASH_EXPORT void __cudaRegisterFunction(DeviceBinary* binary, const void* stub, const char* symbol) {
  CodeRegistry& registry = CodeRegistry::instance();
  const std::scoped_lock lock(registry.mutex);
  DeviceKernel*& kernel = registry.by_handle[stub];
  if (kernel == nullptr) kernel = &registry.kernels.emplace_back(DeviceKernel{{}, symbol});
  kernel->binaries.push_back(binary);
  registry.stubs[binary].push_back(stub);
}

// Another library may be loaded at the same addresses.
RECRASH_EXPORT void __cudaUnregisterFatBinary(DeviceBinary* binary) {
  CodeRegistry& registry = CodeRegistry::instance();
  const std::scoped_lock lock(registry.mutex);
  for (const void* const stub : std::exchange(registry.stubs[binary], {})) {
    const auto found = registry.by_handle.find(stub);
    if (found != registry.by_handle.end() && found->second->binaries.front() == binary) {
      registry.by_handle.erase(found);
    } else if (found != registry.by_handle.end()) {
      std::erase(found->second->binaries, binary);
    }
  }
}

RECRASH_EXPORT void __cudaRegisterVar(DeviceBinary* binary, const void* shadow, const char* symbol) {
  CodeRegistry& registry = CodeRegistry::instance();
  const std::scoped_lock lock(registry.mutex);
  registry.variables[shadow] = {binary, symbol};
}

RECRASH_EXPORT void __cudaRegisterManagedVar(DeviceBinary* binary, void** pointer, const char* symbol) {
  binary->managed[symbol] = pointer;
}

RECRASH_EXPORT char __cudaInitModule(DeviceBinary* binary) {
  const CudaError error = runtime_call(CallKind::query, [&](CudaDriver& driver) {
    for (const auto& [symbol, pointer] : binary->managed) find_variable(driver, *binary, symbol, pointer, nullptr);
    return kSuccess;
  });
  return error == kSuccess ? 1 : 0;
}

// A kernel's handle is its host function.
RECRASH_EXPORT CudaError __cudaGetKernel(const void** handle, const void* stub) { return give(handle, stub); }
// NOLINTEND(bugprone-reserved-identifier)

RECRASH_EXPORT CudaError cudaGetSymbolAddress(void** address, const void* shadow) {
  return find_symbol(shadow, address, nullptr);
}
RECRASH_EXPORT CudaError cudaGetSymbolSize(std::size_t* bytes, const void* shadow) {
  return find_symbol(shadow, nullptr, bytes);
}

RECRASH_EXPORT CudaError cudaMemcpyToSymbol(const void* shadow, const void* from, std::size_t bytes, std::size_t offset,
                                            int kind) {
  void* start = nullptr;
  const CudaError error = find_symbol(shadow, &start, nullptr);
  return error != kSuccess ? error : cudaMemcpy(as_pointer(as_address(start) + offset), from, bytes, kind);
}

RECRASH_EXPORT CudaError cudaMemcpyFromSymbol(void* to, const void* shadow, std::size_t bytes, std::size_t offset,
                                              int kind) {
  void* start = nullptr;
  const CudaError error = find_symbol(shadow, &start, nullptr);
  return error != kSuccess ? error : cudaMemcpy(to, as_pointer(as_address(start) + offset), bytes, kind);
}

RECRASH_EXPORT CudaError cudaMemcpyToSymbolAsync(const void* shadow, const void* from, std::size_t bytes,
                                                 std::size_t offset, int kind, const void* stream) {
  void* start = nullptr;
  const CudaError error = find_symbol(shadow, &start, nullptr);
  return error != kSuccess ? error : cudaMemcpyAsync(as_pointer(as_address(start) + offset), from, bytes, kind, stream);
}

RECRASH_EXPORT CudaError cudaMemcpyFromSymbolAsync(void* to, const void* shadow, std::size_t bytes, std::size_t offset,
                                                   int kind, const void* stream) {
  void* start = nullptr;
  const CudaError error = find_symbol(shadow, &start, nullptr);
  return error != kSuccess ? error : cudaMemcpyAsync(to, as_pointer(as_address(start) + offset), bytes, kind, stream);
}

RECRASH_EXPORT CudaError cuModuleLoadData(DeviceBinary** module, const void* image) {
  return driver_call(CallKind::query, [&](CudaDriver&) {
    return image == nullptr ? kInvalidValue : give(module, new DeviceBinary(image_at(image)));
  });
}

RECRASH_EXPORT CudaError cuModuleLoad(DeviceBinary** module, const char* path) {
  std::ostringstream image;
  if (!(image << std::ifstream(path, std::ios::binary).rdbuf())) return kNotFound;
  return cuModuleLoadData(module, image.str().c_str());
}

RECRASH_EXPORT CudaError cuModuleGetFunction(DeviceKernel** function, DeviceBinary* module, const char* name) {
  return driver_call(CallKind::query, [&](CudaDriver&) {
    if (!module->module().functions.contains(name)) return kNotFound;
    CodeRegistry& registry = CodeRegistry::instance();
    const std::scoped_lock lock(registry.mutex);
    auto& [key, kernel] = *registry.by_name.try_emplace({module, name}).first;
    if (kernel == nullptr) kernel = &registry.kernels.emplace_back(DeviceKernel{{module}, key.second.c_str()});
    return give(function, registry.by_handle[kernel] = kernel);
  });
}

RECRASH_EXPORT CudaError cuModuleGetGlobal_v2(void** address, std::size_t* bytes, DeviceBinary* module,
                                              const char* name) {
  return driver_call(CallKind::query,
                     [&](CudaDriver& driver) { return find_variable(driver, *module, name, address, bytes); });
}

}  // namespace recrash::vgpu
