// The code that a program has handed to CUDA. PyTorch alone registers over 20,000 kernels as it starts, so nothing is
// read until it is used.
#pragma once

#include "emulators/virtual/checks/site_roles.hpp"
#include "emulators/virtual/ptx/binaries.hpp"
#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {

// One fatbin, cubin or text of PTX.
class DeviceBinary {
 public:
  // That image must stay where it is.
  explicit DeviceBinary(const void* image) : image_(image) {}
  explicit DeviceBinary(std::string_view image) : copy_(image), image_(copy_.c_str()) {}

  [[nodiscard]] bool has_ptx() const;
  // Throws Unrunnable, with the way out, if it has no PTX.
  const PtxModule& module();
  // With no registers unless it has a cubin for this card's generation.
  std::optional<KernelResources> resources(std::string_view kernel);

  // On the current GPU. It is made on first use.
  uint64_t address_of(CudaDriver& driver, const Variable& variable);

  // By name, where the host keeps its pointer to each __managed__ variable.
  std::map<std::string_view, void**> managed;

 private:
  void unpack();

  std::string copy_;
  const void* image_;
  std::string text_;
  std::optional<PtxModule> module_;
  std::map<std::string, KernelResources, std::less<>> resources_;
  std::map<std::pair<int, const Variable*>, uint64_t> variables_;
};

struct DeviceKernel {
  // A template's instance may be in several of a library's binaries.
  std::vector<DeviceBinary*> binaries;
  const char* symbol = nullptr;
  std::map<int, int64_t> opted_in_bytes = {};  // of dynamic shared memory, by GPU
  std::map<int, KernelProgram> programs = {};
  std::map<int, SiteRoles> roles = {};
  bool was_launched = false;

  // The first that has PTX.
  [[nodiscard]] DeviceBinary& binary() const;
  // For the current GPU. Throws Unrunnable, naming the kernel.
  const KernelProgram& program(CudaDriver& driver);
};

// By its host function or its handle. Null if there is none.
DeviceKernel* find_kernel(const void* handle);

}  // namespace recrash::vgpu
