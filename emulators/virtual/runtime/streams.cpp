// Streams and events. All work is already done when its call returns, so to wait is only to note the order.
#include "emulators/virtual/runtime/driver.hpp"

namespace recrash::vgpu {
namespace {

template <class Read>
CudaError about_stream(const void* stream, const Read& read) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    const auto found = driver.streams.find(stream);
    return read(found != driver.streams.end() ? found->second : StreamState{CudaDriver::current_gpu()});
  });
}

}  // namespace

RECRASH_EXPORT CudaError cudaStreamCreateWithPriority(void** stream, unsigned flags, int priority) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    void* const handle = as_pointer(driver.handles = driver.handles / 256 * 256 + 256);  // PyTorch uses the low bits
    driver.streams[handle] = {driver.gpu().memory.gpu, priority, flags};
    driver.has_several_streams = true;
    return give(stream, handle);
  });
}

RECRASH_EXPORT CudaError cudaStreamCreateWithFlags(void** stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
RECRASH_EXPORT CudaError cudaStreamCreate(void** stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }

RECRASH_EXPORT CudaError cudaStreamDestroy(const void* stream) {
  return runtime_call(CallKind::query,
                      [&](CudaDriver& driver) { return driver.streams.erase(stream) > 0 ? kSuccess : kInvalidHandle; });
}

RECRASH_EXPORT CudaError cudaStreamGetPriority(const void* stream, int* priority) {
  return about_stream(stream, [&](const StreamState& state) { return give(priority, state.priority); });
}

RECRASH_EXPORT CudaError cudaStreamGetFlags(const void* stream, unsigned* flags) {
  return about_stream(stream, [&](const StreamState& state) { return give(flags, state.flags); });
}

RECRASH_EXPORT CudaError cudaStreamGetDevice(const void* stream, int* gpu) {
  return about_stream(stream, [&](const StreamState& state) { return give(gpu, state.gpu); });
}

RECRASH_EXPORT CudaError cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  give(least, 0);
  give(greatest, -5);
  return kSuccess;
}

RECRASH_EXPORT CudaError cudaStreamIsCapturing(const void* /*stream*/, int* status) { return give(status, 0); }

RECRASH_EXPORT CudaError cudaStreamWaitEvent(const void* stream, const void* event) {
  return runtime_call(CallKind::queued, [&](CudaDriver& driver) {
    if (driver.events.contains(event)) driver.order.wait(driver.stream_id(stream), driver.events[event].work);
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaStreamSynchronize(const void* stream) {
  return runtime_call(CallKind::waits, [&](CudaDriver& driver) {
    driver.order.wait_on_host(driver.order.record(driver.stream_id(stream)));
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaEventSynchronize(const void* event) {
  return runtime_call(CallKind::waits, [&](CudaDriver& driver) {
    if (driver.events.contains(event)) driver.order.wait_on_host(driver.events[event].work);
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaLaunchHostFunc(const void* stream, void (*function)(void*), void* data) {
  const CudaError error = cudaStreamSynchronize(stream);
  if (error == kSuccess) function(data);
  return error;
}

RECRASH_EXPORT CudaError cudaStreamAddCallback(void* stream, void (*function)(void*, CudaError, void*), void* data) {
  function(stream, cudaStreamSynchronize(stream), data);
  return kSuccess;
}

RECRASH_EXPORT CudaError cudaEventCreate(void** event) {
  return runtime_call(CallKind::query, [&](CudaDriver& driver) {
    driver.events[as_pointer(++driver.handles)] = {};
    return give(event, as_pointer(driver.handles));
  });
}

RECRASH_EXPORT CudaError cudaEventDestroy(const void* event) {
  return runtime_call(CallKind::query,
                      [&](CudaDriver& driver) { return driver.events.erase(event) > 0 ? kSuccess : kInvalidHandle; });
}

RECRASH_EXPORT CudaError cudaEventRecord(const void* event, const void* stream) {
  return runtime_call(CallKind::queued, [&](CudaDriver& driver) {
    if (!driver.events.contains(event)) return kInvalidHandle;
    driver.events[event] = {monotonic_seconds(), driver.order.record(driver.stream_id(stream))};
    return kSuccess;
  });
}

RECRASH_EXPORT CudaError cudaEventElapsedTime(float* milliseconds, const void* start, const void* end) {
  return runtime_call(CallKind::waits, [&](CudaDriver& driver) {
    for (const void* const event : {start, end}) {
      if (!driver.events.contains(event) || !driver.events[event].recorded_at) return kInvalidHandle;
    }
    return give(milliseconds, 1000 * (*driver.events[end].recorded_at - *driver.events[start].recorded_at));
  });
}

}  // namespace recrash::vgpu
