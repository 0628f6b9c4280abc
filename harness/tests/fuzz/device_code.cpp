#include "emulators/virtual/machine/program.hpp"
#include "emulators/virtual/ptx/binaries.hpp"
#include "harness/tests/fuzz/targets.hpp"

namespace recrash {

void fuzz_ptx(const std::string& input) try {
  const vgpu::PtxModule module = vgpu::read_module(input);
  const auto anywhere = [](const vgpu::Variable&) { return vgpu::DeviceMemory::kPage; };
  for (const auto& [name, variable] : module.variables) {
    std::vector<std::byte> bytes(variable.initial.size() + 1);
    vgpu::initialise_variable(module, variable, bytes.data(), anywhere);
  }
  for (const auto& [name, head] : module.functions) {
    if (head.is_kernel && !head.body.empty()) vgpu::compile_kernel(module, head, anywhere);
  }
} catch (const vgpu::Unrunnable&) {  // NOLINT(bugprone-empty-catch): that is a proper refusal
}

void fuzz_fatbin(const std::string& input) try {
  const auto read_cubin = [](const std::string& cubin) {
    vgpu::read_resources(cubin);
    vgpu::ptx_in_cubin(cubin);
  };
  if (!vgpu::is_fatbin(input)) return read_cubin(input);
  const std::vector<vgpu::FatbinEntry> entries = vgpu::read_fatbin(input);
  if (const auto* const ptx = vgpu::choose_entry(entries, true, 80)) vgpu::read_module(ptx->unpacked());
  if (const auto* const cubin = vgpu::choose_entry(entries, false, 80)) read_cubin(cubin->unpacked());
} catch (const vgpu::Unrunnable&) {  // NOLINT(bugprone-empty-catch): that is a proper refusal
}

}  // namespace recrash
