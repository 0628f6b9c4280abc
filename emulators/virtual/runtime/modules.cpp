#include "emulators/virtual/runtime/modules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "emulators/virtual/runtime/libraries.hpp"
#include "emulators/virtual/runtime/memory.hpp"
#include "harness/events/kernel_names.hpp"

namespace recrash::vgpu {
namespace {

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(text).str();
}

// Triton hands over only a cubin. The PTX with its Python lines is beside that cubin in Triton's cache.
std::string ptx_in_tritons_cache(std::string_view cubin, const std::string& kernel) {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  const std::string home = variable(variable("TRITON_HOME").empty() ? "HOME" : "TRITON_HOME");
  const std::string cache =
      variable("TRITON_CACHE_DIR").empty() ? home + "/.triton/cache" : variable("TRITON_CACHE_DIR");
  std::error_code none;
  for (const auto& folder : std::filesystem::directory_iterator(cache, none)) {
    if (contents_of(folder.path() / (kernel + ".cubin")) == cubin)
      return contents_of(folder.path() / (kernel + ".ptx"));
  }
  return {};
}

}  // namespace

bool DeviceBinary::has_ptx() const {
  const std::string_view image = image_at(image_);
  return !is_fatbin(image) || choose_entry(read_fatbin(image), true, card().capability) != nullptr;
}

void DeviceBinary::unpack() {
  const std::string_view image = image_at(image_);
  std::string cubin(is_cubin(image) ? image : "");
  bool is_for_this_card = true;
  if (is_fatbin(image)) {
    const std::vector<FatbinEntry> entries = read_fatbin(image);
    if (const FatbinEntry* const ptx = choose_entry(entries, true, card().capability)) text_ = ptx->unpacked();
    if (const FatbinEntry* const compiled = choose_entry(entries, false, card().capability)) {
      cubin = compiled->unpacked();
      is_for_this_card = compiled->architecture / 10 == card().capability / 10;
    }
  } else if (cubin.empty()) {
    text_ = image;
  }
  if (!cubin.empty()) resources_ = read_resources(cubin);
  for (auto& [name, each] : resources_) {
    if (!is_for_this_card) each.registers = 0;
    if (text_.empty() && is_cubin(image)) text_ = ptx_in_tritons_cache(cubin, name);
  }
  if (text_.empty() && !cubin.empty()) text_ = ptx_in_cubin(cubin);
}

const PtxModule& DeviceBinary::module() {
  if (module_) return *module_;
  unpack();
  if (text_.empty()) {
    const std::string library = library_holding(image_);
    if (library == "libtorch_cuda.so")
      throw Unrunnable("it is one of PyTorch's own, which have no PTX; use a real GPU");
    throw Unrunnable(
        fmt::format("{} has machine code but no PTX. Build it with PTX and without -rdc: for an extension, set "
                    "TORCH_CUDA_ARCH_LIST=8.0+PTX; for nvcc, pass -arch=sm_80; from NVRTC, take PTX",
                    library.empty() ? "its module" : library));
  }
  return module_.emplace(read_module(text_));
}

std::optional<KernelResources> DeviceBinary::resources(std::string_view kernel) {
  module();
  const auto found = resources_.find(kernel);
  return found == resources_.end() ? std::nullopt : std::optional(found->second);
}

uint64_t DeviceBinary::address_of(CudaDriver& driver, const Variable& variable) {
  const std::string name = "the variable " + demangle(std::string(variable.name));
  if (variable.external) throw Unrunnable(name + " is in another module; build without -rdc");
  const bool is_managed = managed.contains(variable.name);
  const int gpu = CudaDriver::current_gpu();
  uint64_t& address = variables_[{is_managed ? 0 : gpu, &variable}];
  if (address != 0) return address;
  const auto kind =
      variable.space == StateSpace::constant ? DeviceBuffer::Kind::constant : DeviceBuffer::Kind::variable;
  const uint64_t bytes = std::max<uint64_t>(variable.bytes, 1);
  address = is_managed ? map_host_memory(driver, bytes, name) : driver.memory.allocate(bytes, kind, gpu, name);
  initialise_variable(module(), variable, driver.memory.view(address),
                      [&](const Variable& other) { return address_of(driver, other); });
  return address;
}

DeviceBinary& DeviceKernel::binary() const {
  const auto found = std::ranges::find_if(binaries, &DeviceBinary::has_ptx);
  return found == binaries.end() ? *binaries.front() : **found;
}

const KernelProgram& DeviceKernel::program(CudaDriver& driver) try {
  if (const auto made = programs.find(CudaDriver::current_gpu()); made != programs.end()) return made->second;
  DeviceBinary& code = binary();
  const auto head = code.module().functions.find(symbol);
  if (head == code.module().functions.end() || !head->second.is_kernel || head->second.body.empty())
    throw Unrunnable("its module's PTX does not have it");
  return programs[CudaDriver::current_gpu()] = compile_kernel(
             code.module(), head->second, [&](const Variable& variable) { return code.address_of(driver, variable); });
} catch (const Unrunnable& error) {
  throw Unrunnable(fmt::format("the kernel {} cannot be run: {}", kernel_name(symbol), error.what()));
}

}  // namespace recrash::vgpu
