// Entry points that do what another does. Any further arguments, such as flags, make no difference here.
#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {

// For calls that only tune a card, or free what is kept for good.
extern "C" [[gnu::used]] CudaError recrash_do_nothing() { return kSuccess; }

}  // namespace recrash::vgpu

// A jump, since an alias must be in its target's file.
asm(R"(
.macro same_as target, names:vararg
.irp name, \names
.pushsection .text
.globl \name
.type \name, @function
\name: jmp \target@PLT
.popsection
.endr
.endm

# With nvcc's --default-stream=per-thread, the null stream in that register or place is the thread's own.
.macro per_thread target, stream, name
.pushsection .text
.globl \name
.type \name, @function
\name: cmpq $0, \stream
jne 1f
movq $2, \stream
1: jmp \target@PLT
.popsection
.endm

per_thread cudaLaunchKernel, 16(%rsp), cudaLaunchKernel_ptsz
per_thread cudaLaunchKernel, 16(%rsp), __cudaLaunchKernel_ptsz
per_thread cudaMemcpyAsync, %r8, cudaMemcpyAsync_ptsz
per_thread cudaMemsetAsync, %rcx, cudaMemsetAsync_ptsz
per_thread cudaEventRecord, %rsi, cudaEventRecord_ptsz
per_thread cudaStreamWaitEvent, %rdi, cudaStreamWaitEvent_ptsz
per_thread cudaStreamSynchronize, %rdi, cudaStreamSynchronize_ptsz
per_thread cudaStreamSynchronize, %rdi, cudaStreamQuery_ptsz

same_as cudaGetDeviceCount, cuDeviceGetCount
same_as cudaGetDevice, cuCtxGetDevice
same_as cudaDeviceGetAttribute, cuDeviceGetAttribute
same_as cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer
same_as cudaDriverGetVersion, cuDriverGetVersion
same_as cudaDeviceGetLimit, cuCtxGetLimit
same_as cuDeviceGetUuid_v2, cuDeviceGetUuid
same_as cudaDeviceSynchronize, cudaThreadSynchronize, cuCtxSynchronize, cuCtxSynchronize_v2
same_as cudaStreamSynchronize, cudaStreamQuery, cuStreamSynchronize, cuStreamQuery
same_as cudaEventSynchronize, cudaEventQuery, cuEventSynchronize, cuEventQuery

same_as cudaDeviceReset, cuDevicePrimaryCtxReset_v2
same_as cudaMalloc, cudaMallocAsync, cudaMallocAsync_ptsz, cuMemAlloc_v2, cuMemAllocAsync
same_as cudaMallocManaged, cuMemAllocManaged
same_as cudaHostAlloc, cudaMallocHost, cuMemHostAlloc, cuMemAllocHost_v2
same_as cudaFree, cuMemFree_v2
same_as cudaFreeAsync, cudaFreeAsync_ptsz, cuMemFreeAsync
same_as cudaFreeHost, cuMemFreeHost
same_as cudaMemGetInfo, cuMemGetInfo_v2
same_as cuMemcpy, cuMemcpyHtoD_v2, cuMemcpyDtoH_v2, cuMemcpyDtoD_v2
same_as cuMemcpyAsync, cuMemcpyHtoDAsync_v2, cuMemcpyDtoHAsync_v2, cuMemcpyDtoDAsync_v2
same_as cudaMemset, cuMemsetD8_v2
same_as cudaMemsetAsync, cuMemsetD8Async

same_as cudaStreamCreateWithFlags, cuStreamCreate
same_as cudaStreamDestroy, cuStreamDestroy_v2
same_as cudaStreamWaitEvent, cuStreamWaitEvent
same_as cudaStreamIsCapturing, cudaStreamIsCapturing_ptsz, cuStreamIsCapturing
same_as cudaStreamIsCapturing, cudaStreamGetCaptureInfo, cudaStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v3
same_as cudaEventCreate, cudaEventCreateWithFlags, cuEventCreate
same_as cudaEventDestroy, cuEventDestroy_v2
same_as cudaEventRecord, cudaEventRecordWithFlags, cuEventRecord
same_as cudaEventElapsedTime, cudaEventElapsedTime_v2, cuEventElapsedTime, cuEventElapsedTime_v2

same_as __cudaGetKernel, cudaGetKernel, cudaGetFuncBySymbol, cuKernelGetFunction
same_as cudaLaunchKernel, __cudaLaunchKernel
same_as cuModuleLoadData, cuModuleLoadDataEx, cuModuleLoadFatBinary
same_as cudaFuncSetAttribute, cuFuncSetAttribute, cudaKernelSetAttributeForDevice
same_as cudaFuncGetName, cuFuncGetName
same_as cudaOccupancyMaxActiveBlocksPerMultiprocessor, cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
same_as cudaOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor

same_as recrash_do_nothing, cuInit, __cudaRegisterFatBinaryEnd, cuModuleUnload
same_as recrash_do_nothing, cuCtxDestroy_v2, cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2
same_as recrash_do_nothing, cudaSetDeviceFlags, cudaDeviceSetLimit, cuCtxSetLimit, cudaThreadExchangeStreamCaptureMode
same_as recrash_do_nothing, cudaDeviceSetCacheConfig, cudaFuncSetCacheConfig, cuFuncSetCacheConfig
same_as recrash_do_nothing, cudaDeviceSetSharedMemConfig, cudaFuncSetSharedMemConfig, cudaStreamSetAttribute
same_as recrash_do_nothing, cudaMemAdvise, cudaMemPrefetchAsync, cudaProfilerStart, cudaProfilerStop
)");
