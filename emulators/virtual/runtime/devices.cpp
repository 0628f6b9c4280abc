#include "emulators/virtual/runtime/devices.hpp"

#include <fmt/format.h>

#include <cstring>

#include "emulators/virtual/runtime/driver.hpp"
#include "emulators/virtual/runtime/libraries.hpp"

namespace recrash::vgpu {
namespace {

constexpr int kDriverVersion = 13020;

// With where cudaDeviceProp has it in CUDA 12 and in CUDA 13; 0 for nowhere.
struct DeviceAttribute {
  int number;
  int64_t value;
  std::size_t in_12 = 0, in_13 = 0, bytes = 4;
};

// Every other attribute is 0: the card has no textures, clusters or memory pools.
std::vector<DeviceAttribute> attributes_of(const GpuState& gpu) {
  return {{1, 1024, 320, 320},  // threads in a block, and along its sides
          {2, 1024, 324, 324},
          {3, 1024, 328, 328},
          {4, 64, 332, 332},
          {5, INT32_MAX, 336, 336},  // blocks along a grid's sides
          {6, 65535, 340, 340},
          {7, 65535, 344, 344},
          {8, kPlainSharedBytes, 296, 296, 8},
          {9, 65536, 352, 352, 8},  // constant memory
          {10, kWarpLanes, 308, 308},
          {11, INT32_MAX, 312, 312, 8},  // pitch
          {12, kRegistersPerSm, 304, 304},
          {13, 1'000'000, 348},    // the clock counts nanoseconds
          {14, 512, 368, 368, 8},  // texture alignment
          {16, card().sms, 388, 384},
          {19, 1, 400, 392},              // it can map host memory
          {31, 1, 576, 560},              // concurrent kernels
          {33, gpu.index + 1, 584, 568},  // PCI bus
          {36, 1'000'000, 608},           // memory clock
          {37, 4096, 612, 592},           // memory bus
          {38, 4 << 20, 616, 596},        // L2 cache
          {39, card().threads_per_sm, 624, 604},
          {40, 2, 600, 584},      // copy engines
          {41, 1, 604, 588},      // unified addressing
          {51, 32, 376, 376, 8},  // pitch alignment
          {75, card().capability / 10, 360, 360},
          {76, card().capability % 10, 364, 364},
          {78, 1, 628, 608},  // stream priorities
          {81, shared_bytes_per_sm(), 640, 624, 8},
          {82, kRegistersPerSm, 648, 632},
          {83, 1, 652, 636},  // managed memory, which the host may use at any time
          {89, 1, 676, 656},
          {91, 1, 684, 664},  // registered memory keeps its address
          {95, 1, 688, 668},  // cooperative launches
          {97, card().shared_memory_per_block, 696, 672, 8},
          {99, 1, 728, 704},  // registering host memory
          {102, 1},           // virtual memory management
          {106, kBlocksPerSm, 712, 688},
          {111, shared_bytes_reserved_per_block(), 720, 696, 8}};
}

std::string card_name() { return "recrash virtual " + card().profile; }

std::array<char, 16> uuid_of(int index) {
  std::array<char, 16> uuid{
      static_cast<char>(index), 'r', 'e', 'c', 'r', 'a', 's', 'h', ' ', 'v', 'i', 'r', 't', 'u', 'a', 'l'};
  return uuid;
}

template <class Body>
CudaError about_gpu(int index, const Body& body) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    return driver.has_gpu(index) ? body(driver.gpus[index]) : kInvalidDevice;
  });
}

CudaError describe_properties(char* out, int index, bool is_cuda_13) {
  return about_gpu(index, [&](const GpuState& gpu) {
    std::memset(out, 0, is_cuda_13 ? 1008 : 1032);
    card_name().copy(out, 255);
    std::memcpy(out + 256, uuid_of(gpu.index).data(), 16);
    std::memcpy(out + 288, &card().memory, 8);
    for (const DeviceAttribute& attribute : attributes_of(gpu)) {
      if (const std::size_t at = is_cuda_13 ? attribute.in_13 : attribute.in_12)
        std::memcpy(out + at, &attribute.value, attribute.bytes);
    }
    return kSuccess;
  });
}

CudaError set_peer_access(int peer, bool enabled) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    const int own = CudaDriver::current_gpu();
    if (!driver.has_gpu(peer) || peer == own) return kInvalidDevice;
    if (enabled && driver.memory.can_reach(own, {{}, DeviceBuffer::Kind::allocation, peer}))
      return kPeerAccessAlreadyEnabled;
    driver.memory.set_peer_access(own, peer, enabled);
    return kSuccess;
  });
}

// A GPU's one context is known by its number, plus one.
void* context_of(int index) { return as_pointer(index + 1); }

}  // namespace

int64_t shared_bytes_reserved_per_block() { return card().capability >= 80 ? 1024 : 0; }
int64_t shared_bytes_per_sm() { return card().shared_memory_per_block + shared_bytes_reserved_per_block(); }

std::string uuid_text(int index) {
  std::string text = "GPU-";
  for (const char byte : uuid_of(index)) {
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    if (text.size() == 12 || text.size() == 17 || text.size() == 22 || text.size() == 27) text += '-';
  }
  return text;
}

RECRASH_EXPORT CudaError cudaGetDeviceCount(int* count) {
  load_aten();
  give(count, 0);
  return runtime_call(CallKind::query, [&](CudaDriver& driver) { return give(count, driver.gpus.size()); });
}

RECRASH_EXPORT CudaError cudaGetDevice(int* index) { return answer(index, CudaDriver::current_gpu()); }

RECRASH_EXPORT CudaError cudaSetDevice(int index) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    if (!driver.has_gpu(index)) return kInvalidDevice;
    CudaDriver::current_gpu() = index;
    driver.gpu();
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaDeviceGetAttribute(int* value, int number, int index) {
  return about_gpu(index, [&](const GpuState& gpu) {
    for (const DeviceAttribute& attribute : attributes_of(gpu)) {
      if (attribute.number == number) return give(value, attribute.value);
    }
    return give(value, 0);
  });
}

// CUDA 11 has a function of this name too, with another struct.
RECRASH_EXPORT CudaError cudaGetDeviceProperties(char* properties, int index) {
  if (!loaded_library(".so.11.", "libcudart") || loaded_library(".so.13", "libcudart"))
    return describe_properties(properties, index, true);
  return refuse_call("this program uses CUDA 11's runtime; the virtual GPU needs CUDA 12 or 13");
}

RECRASH_EXPORT CudaError cudaGetDeviceProperties_v2(char* properties, int index) {
  return describe_properties(properties, index, false);
}

RECRASH_EXPORT CudaError cudaDeviceGetPCIBusId(char* text, int size, int index) {
  return about_gpu(index, [&](const GpuState& gpu) {
    return std::snprintf(text, std::max(size, 0), "0000:%02x:00.0", gpu.index + 1) < size ? kSuccess : kInvalidValue;
  });
}

RECRASH_EXPORT CudaError cudaDeviceCanAccessPeer(int* can, int index, int peer) {
  return about_gpu(std::max(index, peer), [&](const GpuState&) { return give(can, index != peer); });
}

RECRASH_EXPORT CudaError cudaDeviceEnablePeerAccess(int peer) { return set_peer_access(peer, true); }
RECRASH_EXPORT CudaError cudaDeviceDisablePeerAccess(int peer) { return set_peer_access(peer, false); }
RECRASH_EXPORT CudaError cudaDriverGetVersion(int* version) { return give(version, kDriverVersion); }
RECRASH_EXPORT CudaError cudaDeviceSynchronize() {
  return runtime_call(CallKind::waits, [](CudaDriver& driver) {
    driver.order.wait_on_host_for(CudaDriver::current_gpu());
    return kSuccess;
  });
}

// A stack here has room for any recursion that a card's could be set to allow.
RECRASH_EXPORT CudaError cudaDeviceGetLimit(std::size_t* value, int limit) {
  return answer(value, limit == 0 ? 1024 : 8 << 20);
}

RECRASH_EXPORT CudaError cudaPeekAtLastError() {
  const CudaError sticky = driver_call(CallKind::query, [](CudaDriver& driver) { return driver.surfaced_error(); });
  return sticky != kSuccess ? sticky : last_runtime_error();
}

RECRASH_EXPORT CudaError cudaGetLastError() {
  const CudaError error = cudaPeekAtLastError();
  last_runtime_error() = kSuccess;
  return error;
}

RECRASH_EXPORT CudaError cuDeviceGet(int* device, int index) {
  return about_gpu(index, [&](const GpuState&) { return give(device, index); });
}

RECRASH_EXPORT CudaError cuDeviceGetName(char* name, int size, int index) {
  return about_gpu(index, [&](const GpuState&) {
    return std::snprintf(name, std::max(size, 0), "%s", card_name().c_str()) < 0 ? kInvalidValue : kSuccess;
  });
}

RECRASH_EXPORT CudaError cuDeviceGetUuid_v2(std::array<char, 16>* uuid, int index) {
  return about_gpu(index, [&](const GpuState& gpu) { return give(uuid, uuid_of(gpu.index)); });
}

RECRASH_EXPORT CudaError cuDeviceTotalMem_v2(std::size_t* bytes) { return answer(bytes, card().memory); }

RECRASH_EXPORT CudaError cuDevicePrimaryCtxRetain(void** context, int index) {
  return about_gpu(index, [&](const GpuState&) { return give(context, context_of(index)); });
}

RECRASH_EXPORT CudaError cuDevicePrimaryCtxGetState(int index, unsigned* flags, int* active) {
  give(flags, 0);
  return about_gpu(index, [&](const GpuState& gpu) { return give(active, gpu.has_context); });
}

RECRASH_EXPORT CudaError cuCtxGetCurrent(void** context) {
  return answer(context, context_of(CudaDriver::current_gpu()));
}

RECRASH_EXPORT CudaError cuCtxSetCurrent(void* context) {
  return context == nullptr ? kSuccess : cudaSetDevice(static_cast<int>(as_address(context)) - 1);
}

RECRASH_EXPORT CudaError cuCtxCreate_v2(void** context, unsigned /*flags*/, int index) {
  give(context, context_of(index));
  return cudaSetDevice(index);
}

RECRASH_EXPORT CudaError cuCtxCreate_v4(void** context, void* /*settings*/, unsigned flags, int index) {
  return cuCtxCreate_v2(context, flags, index);
}

}  // namespace recrash::vgpu
