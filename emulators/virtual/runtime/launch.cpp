// Launching a kernel.
#include <fmt/format.h>

#include <cstring>

#include "emulators/virtual/runtime/checked_work.hpp"
#include "emulators/virtual/runtime/kernel_limits.hpp"
#include "harness/base/sizes.hpp"

namespace recrash::vgpu {
namespace {

struct LaunchRequest {
  Dim3 grid, block;
  uint64_t dynamic_shared = 0;
  const void* stream = nullptr;
  void** arguments = nullptr;    // a pointer to each
  const void* packed = nullptr;  // or else all of them, laid out
  bool is_cooperative = false, has_clusters = false;
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

// The runtime's and the driver's differ in the width of one field, and in nothing else.
template <class SharedBytes>
struct LaunchConfiguration {
  Dim3 grid, block;
  SharedBytes dynamic_shared;
  const void* stream;
  const LaunchAttribute* attributes;
  unsigned count;

  [[nodiscard]] LaunchRequest request(void** arguments) const {
    enum : int { kCooperative = 2, kClusterSize = 4 };
    LaunchRequest made{grid, block, dynamic_shared, stream, arguments};
    for (const LaunchAttribute& each : std::span(attributes, count)) {
      made.is_cooperative |= each.id == kCooperative && each.value[0] != 0;
      made.has_clusters |= each.id == kClusterSize && each.value[0] * each.value[1] * each.value[2] > 1;
    }
    return made;
  }
};

CudaError refuse_launch(CudaDriver& driver, const DeviceKernel& kernel, CudaError error, const std::string& why) {
  const std::string name = kernel_name(kernel.symbol);
  const Outcome outcome = error == kOutOfMemory ? Outcome::out_of_memory : Outcome::launch_error;
  driver.report({{outcome, fmt::format("a GPU would not launch {}: {}", name, why), Fault{.kernel = name}}});
  return error;
}

CudaError admit(CudaDriver& driver, const DeviceKernel& kernel, const KernelNeeds& needs,
                const LaunchRequest& request) {
  if (const auto objection = needs.objection(request.grid, request.block, request.dynamic_shared))
    return refuse_launch(driver, kernel, objection->first, objection->second);
  GpuState& gpu = driver.gpu();
  if (as_address(request.stream) > kPerThreadStream && !driver.streams.contains(request.stream))
    return refuse_launch(driver, kernel, kInvalidHandle, "its stream has been destroyed, or never was one");
  if (const auto stream = driver.streams.find(request.stream);
      stream != driver.streams.end() && stream->second.gpu != gpu.memory.gpu)
    return refuse_launch(
        driver, kernel, kInvalidHandle,
        fmt::format("its stream is on GPU {}, but GPU {} is current", stream->second.gpu, gpu.memory.gpu));
  const int64_t resident = card().sms * needs.resident_blocks(static_cast<int64_t>(request.block.count()),
                                                              static_cast<int64_t>(request.dynamic_shared));
  if (request.is_cooperative && std::cmp_greater(request.grid.count(), resident))
    return refuse_launch(driver, kernel, kCooperativeLaunchTooLarge,
                         fmt::format("only {} of its {} blocks can run at once", resident, request.grid.count()));
  // The driver makes room for every thread that the card can hold, and keeps it.
  const int64_t threads = int64_t{card().sms} * card().threads_per_sm;
  const int64_t more = needs.local_bytes * threads - gpu.memory.driver_reserved;
  if (more > 0 && more > gpu.free_bytes()) {
    return refuse_launch(driver, kernel, kOutOfMemory,
                         fmt::format("it needs {} of local memory ({} bytes a thread x {} threads), and {} is free",
                                     format_size(needs.local_bytes * threads), needs.local_bytes, threads,
                                     format_size(std::max<int64_t>(gpu.free_bytes(), 0) + gpu.memory.driver_reserved)));
  }
  gpu.memory.driver_reserved += std::max<int64_t>(more, 0);
  driver.log_memory(gpu, more > 0);
  return kSuccess;
}

CudaError launch_kernel(CudaDriver& driver, const void* handle, const LaunchRequest& request) {
  DeviceKernel* const kernel = find_kernel(handle);
  if (kernel == nullptr) return kInvalidDeviceFunction;
  const KernelNeeds needs(driver, *kernel);
  const FunctionHead& head = *needs.program.kernel().head;
  if (request.has_clusters || head.needs_cluster)
    throw Unrunnable(fmt::format("the kernel {} runs in clusters, which the virtual GPU lacks; try --gpu a100-80g",
                                 kernel_name(head.name)));
  if (!std::exchange(kernel->was_launched, true)) log_record(LoggedLaunch{kernel_name(head.name), needs.local_bytes});
  if (const CudaError error = admit(driver, *kernel, needs, request)) return error;
  if (request.arguments == nullptr && request.packed == nullptr && !head.parameters.empty()) return kInvalidValue;

  constexpr std::size_t kPadding = 32;  // a vector load may read past the last parameter
  std::vector<std::byte> parameters(needs.program.parameter_bytes + kPadding);
  void** argument = request.arguments;
  for (const AddressRange& place : parameter_layout(head))
    std::memcpy(&parameters[place.start],
                argument != nullptr ? *argument++ : as_pointer(as_address(request.packed) + place.start), place.bytes);
  KernelRun run{needs.program,
                request.grid,
                request.block,
                static_cast<uint32_t>(request.dynamic_shared),
                parameters,
                driver.memory,
                CudaDriver::current_gpu(),
                card().sms};
  constexpr uint64_t kWorkspaceBytes = 64;
  if (request.is_cooperative)
    run.grid_workspace = {
        driver.memory.allocate(kWorkspaceBytes, DeviceBuffer::Kind::variable, run.gpu, "the grid's barrier"),
        kWorkspaceBytes};
  run.schedule_seed = card().schedule_seed;
  run_checked(driver, *kernel, run, request.stream);
  if (driver.memory.unmap(run.grid_workspace.start)) driver.memory.release(run.grid_workspace.start);
  return kSuccess;
}

CudaError launch_by_runtime(const void* handle, const LaunchRequest& request) {
  return runtime_call(CallKind::launch, [&](CudaDriver& driver) { return launch_kernel(driver, handle, request); });
}

// `extra` is a list of keys and values, of which key 1 gives the arguments laid out.
CudaError launch_by_driver(const void* handle, LaunchRequest request, void** extra) {
  for (; extra != nullptr && extra[0] != nullptr; extra += 2)
    request.packed = as_address(extra[0]) == 1 ? extra[1] : request.packed;
  const CudaError error =
      driver_call(CallKind::launch, [&](CudaDriver& driver) { return launch_kernel(driver, handle, request); });
  return error == kInvalidConfiguration ? kInvalidValue : error;
}

// A launch's arguments may hold launches of their own.
std::vector<LaunchRequest>& pending_launches() {
  static thread_local std::vector<LaunchRequest> requests;
  return requests;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names
RECRASH_EXPORT unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t dynamic_shared,
                                                    const void* stream) {
  pending_launches().push_back({grid, block, dynamic_shared, stream});
  return 0;
}

RECRASH_EXPORT CudaError __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* dynamic_shared,
                                                    const void** stream) {
  if (pending_launches().empty()) return kInvalidConfiguration;
  const LaunchRequest& request = pending_launches().back();
  std::tie(*grid, *block, *dynamic_shared, *stream) =
      std::tie(request.grid, request.block, request.dynamic_shared, request.stream);
  pending_launches().pop_back();
  return kSuccess;
}
// NOLINTEND(bugprone-reserved-identifier)

RECRASH_EXPORT CudaError cudaLaunchKernel(const void* handle, Dim3 grid, Dim3 block, void** arguments,
                                          std::size_t dynamic_shared, const void* stream) {
  return launch_by_runtime(handle, {grid, block, dynamic_shared, stream, arguments});
}

RECRASH_EXPORT CudaError cudaLaunchCooperativeKernel(const void* handle, Dim3 grid, Dim3 block, void** arguments,
                                                     std::size_t dynamic_shared, const void* stream) {
  return launch_by_runtime(handle, {grid, block, dynamic_shared, stream, arguments, nullptr, /*is_cooperative=*/true});
}

RECRASH_EXPORT CudaError cudaLaunchKernelExC(const LaunchConfiguration<std::size_t>* configuration, const void* handle,
                                             void** arguments) {
  return launch_by_runtime(handle, configuration->request(arguments));
}

RECRASH_EXPORT CudaError cuLaunchKernel(const void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared,
                                        const void* stream, void** arguments, void** extra) {
  return launch_by_driver(
      handle, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared, stream, arguments}, extra);
}

RECRASH_EXPORT CudaError cuLaunchKernelEx(const LaunchConfiguration<unsigned>* configuration, const void* handle,
                                          void** arguments, void** extra) {
  return launch_by_driver(handle, configuration->request(arguments), extra);
}

}  // namespace recrash::vgpu
