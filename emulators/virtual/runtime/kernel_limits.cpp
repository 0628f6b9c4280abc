#include "emulators/virtual/runtime/kernel_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulators/virtual/runtime/devices.hpp"
#include "harness/base/sizes.hpp"

namespace recrash::vgpu {
namespace {

constexpr int64_t kThreadsInABlock = 1024;

// Each quarter of an SM's registers goes to whole warps, eight a thread at a time.
int64_t warps_with(int64_t registers) {
  return kRegistersPerSm / 4 / (round_up(std::max<int64_t>(registers, 1), 8) * kWarpLanes) * 4;
}

// Signed, because a huge extent is nearly always a negative int.
std::string extent_text(Dim3 extent) {
  return fmt::format("({},{},{})", static_cast<int>(extent.x), static_cast<int>(extent.y), static_cast<int>(extent.z));
}

std::optional<std::string> extent_objection(const char* what, Dim3 extent, Dim3 most) {
  if (extent.x == 0 || extent.y == 0 || extent.z == 0)
    return fmt::format("the {} {} is empty", what, extent_text(extent));
  if (extent.x <= most.x && extent.y <= most.y && extent.z <= most.z) return std::nullopt;
  return fmt::format("the {} {} is outside (1,1,1) to {}", what, extent_text(extent), extent_text(most));
}

template <class Body>
CudaError about_kernel(const void* handle, const Body& body) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    DeviceKernel* const kernel = find_kernel(handle);
    return kernel == nullptr ? kInvalidDeviceFunction : body(*kernel, KernelNeeds(driver, *kernel));
  });
}

struct FunctionAttributes {
  std::size_t shared_bytes, constant_bytes, local_bytes;
  int most_threads, registers, ptx_version, binary_version, cache_mode, most_dynamic_shared, carve_out = -1;
  std::array<int, 6> clusters = {};
};

// CUB chooses its code on the host by `ptx_version`, so that must be what the kernel was compiled for.
FunctionAttributes attributes_for(const KernelNeeds& needs) {
  constexpr int kUnknownRegisters = 32;
  return {static_cast<std::size_t>(needs.static_shared),
          0,
          static_cast<std::size_t>(needs.local_bytes),
          static_cast<int>(needs.most_threads),
          needs.registers > 0 ? static_cast<int>(needs.registers) : kUnknownRegisters,
          needs.program.module->target,
          card().capability,
          0,
          static_cast<int>(needs.most_dynamic_shared)};
}

constexpr int kMostDynamicShared = 8;  // the attribute's number

}  // namespace

KernelNeeds::KernelNeeds(CudaDriver& driver, DeviceKernel& kernel)
    : program(kernel.program(driver)), static_shared(static_cast<int64_t>(program.static_shared_bytes)) {
  const KernelResources given =
      kernel.binary().resources(kernel.symbol).value_or(KernelResources{0, static_cast<int64_t>(program.local_bytes)});
  registers = given.registers;
  local_bytes = given.local_bytes;
  const auto opted_in = kernel.opted_in_bytes.find(CudaDriver::current_gpu());
  most_dynamic_shared = opted_in != kernel.opted_in_bytes.end()
                            ? opted_in->second
                            : std::max<int64_t>(kPlainSharedBytes - static_shared, 0);
  most_threads = std::min({kThreadsInABlock, warps_with(registers) * kWarpLanes,
                           program.kernel().head->most_threads.value_or(kThreadsInABlock)});
}

int64_t KernelNeeds::resident_blocks(int64_t threads, int64_t dynamic_shared) const {
  if (threads <= 0 || threads > most_threads || dynamic_shared < 0 || dynamic_shared > most_dynamic_shared) return 0;
  const int64_t warps = (threads + kWarpLanes - 1) / kWarpLanes;
  const int64_t shared = round_up(static_shared + dynamic_shared + shared_bytes_reserved_per_block(), 128);
  return std::min({kBlocksPerSm, std::min<int64_t>(card().threads_per_sm / kWarpLanes, warps_with(registers)) / warps,
                   shared_bytes_per_sm() / std::max<int64_t>(shared, 1)});
}

std::optional<std::pair<CudaError, std::string>> KernelNeeds::objection(Dim3 grid, Dim3 block,
                                                                        uint64_t dynamic_shared) const {
  const FunctionHead& head = *program.kernel().head;
  const auto threads = static_cast<int64_t>(block.count());
  if (auto why = extent_objection("grid", grid, {INT32_MAX, 65535, 65535})) return {{kInvalidConfiguration, *why}};
  if (auto why = extent_objection("block", block, {kThreadsInABlock, kThreadsInABlock, 64}))
    return {{kInvalidConfiguration, *why}};
  if (threads > kThreadsInABlock)
    return {{kInvalidConfiguration, fmt::format("the block {} has over 1024 threads", extent_text(block))}};
  if (threads > head.most_threads.value_or(threads) ||
      (head.required_block && *head.required_block != std::array<int64_t, 3>{block.x, block.y, block.z}))
    return {{kInvalidValue, fmt::format("the block {} does not suit its launch bounds of {} threads",
                                        extent_text(block), *head.most_threads)}};
  if (threads > most_threads)
    return {
        {kOutOfResources, fmt::format("with {} registers a thread, a block can have {} threads, and this one has {}",
                                      registers, most_threads, threads)}};
  if (std::cmp_greater(dynamic_shared, most_dynamic_shared)) {
    return {{kInvalidValue, fmt::format("{} bytes of shared memory is outside the limit of {}",
                                        static_cast<int64_t>(dynamic_shared), most_dynamic_shared)}};
  }
  if (local_bytes > 512_KiB)
    return {{kInvalidValue,
             fmt::format("{} of local memory a thread is over the limit of 512 KiB", format_size(local_bytes))}};
  return std::nullopt;
}

RECRASH_EXPORT CudaError cudaFuncGetAttributes(FunctionAttributes* out, const void* handle) {
  return about_kernel(handle,
                      [&](DeviceKernel&, const KernelNeeds& needs) { return give(out, attributes_for(needs)); });
}

RECRASH_EXPORT CudaError cuFuncGetAttribute(int* out, int attribute, const void* handle) {
  return about_kernel(handle, [&](DeviceKernel&, const KernelNeeds& needs) {
    const FunctionAttributes all = attributes_for(needs);
    const std::array<int64_t, 10> by_number{all.most_threads,   needs.static_shared, 0,
                                            needs.local_bytes,  all.registers,       all.ptx_version,
                                            all.binary_version, all.cache_mode,      all.most_dynamic_shared,
                                            all.carve_out};
    return give(out, attribute >= 0 && attribute < std::ssize(by_number) ? by_number.at(attribute) : 0);
  });
}

RECRASH_EXPORT CudaError cudaFuncSetAttribute(const void* handle, int attribute, int value) {
  return about_kernel(handle, [&](DeviceKernel& kernel, const KernelNeeds& needs) {
    if (attribute != kMostDynamicShared) return kSuccess;
    if (value < 0 || needs.static_shared + value > card().shared_memory_per_block) return kInvalidValue;
    if (std::cmp_greater(value, kStaticSharedStart - kDynamicSharedStart))
      throw Unrunnable("the virtual GPU has at most 255 KiB of dynamic shared memory");
    kernel.opted_in_bytes[CudaDriver::current_gpu()] = value;
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaFuncGetName(const char** name, const void* handle) {
  const DeviceKernel* const kernel = find_kernel(handle);
  return kernel == nullptr ? kInvalidDeviceFunction : give(name, kernel->symbol);
}

RECRASH_EXPORT CudaError cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* handle, int threads,
                                                                       std::size_t dynamic_shared) {
  return about_kernel(handle, [&](DeviceKernel&, const KernelNeeds& needs) {
    return give(blocks, needs.resident_blocks(threads, static_cast<int64_t>(dynamic_shared)));
  });
}

}  // namespace recrash::vgpu
