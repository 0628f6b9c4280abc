// What the virtual GPU offers to libraries whose work runs on the CPU: ATen and cuBLAS. ATen's part is compiled for
// each PyTorch and loaded later, so these are C functions. Any thread may call them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace recrash::vgpu {

// A strided array that a call has used.
struct LibraryOperand {
  enum Use : std::uint8_t {
    kPicksFrom,     // It may ignore some elements.
    kComputesFrom,  // Each element decides some of the result.
    kCopies,        // to the call's one output, which has the same sizes
    kWrites,
    kWritesSome,
    kPoisons,  // That makes it unwritten again.
  };

  Use use;
  const char* name;
  const void* address;
  std::size_t item_bytes, rank;
  const std::int64_t *sizes, *strides;  // in elements
  int gpu;                              // and the stream there that the call is queued on
  const void* stream;
};

}  // namespace recrash::vgpu

#pragma GCC visibility push(default)
extern "C" {

// Where the CPU finds the byte at a device address. Any other address is returned as it is.
void* recrash_host_view(const void* address);

// The same for `bytes` that `call`, such as "cublasSgemm", uses as its `operand`, such as "A". They must lie in one
// buffer that the current GPU can reach. If they do not, that is a finding, the device has failed, and this is null.
void* recrash_checked_view(const void* address, std::size_t bytes, bool write, const char* call, const char* operand);

// Counts as a kernel's launch, and returns its cudaError_t: that of an earlier fault, once it has surfaced.
int recrash_begin_library_work();

// Says what a call has done, once it is done. Its name must last as long as the process.
void recrash_library_call(const char* call, const recrash::vgpu::LibraryOperand* operands, std::size_t count);

// Says what cannot be run, and the way out. Every later call into CUDA fails with cudaErrorNotSupported.
void recrash_refuse(const char* message);

// What PyTorch's caching allocator does inside the memory that it holds. `bytes` is what was asked for.
void recrash_tensor_allocated(const void* address, std::size_t bytes);
void recrash_tensor_freed(const void* address);
void recrash_tensor_found_no_room(int gpu, std::size_t bytes);

// ATen's part defines these two. The runtime calls the first once, when a process that has libtorch_cuda.so first asks
// for its GPUs. It calls the second before each allocation that it makes, until that returns true.
void recrash_aten_install();
bool recrash_aten_follow_allocator();
}
#pragma GCC visibility pop
