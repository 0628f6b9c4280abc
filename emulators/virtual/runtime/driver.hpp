// The state of a process's virtual GPUs, which the runtime's and the driver's entry points share.
// Work is done at once, in the order of the calls. Only its errors come late, as a card's do.
#pragma once

#include <mutex>
#include <set>

#include "emulators/virtual/checks/streams/stream_order.hpp"
#include "emulators/virtual/checks/unwritten/written_memory.hpp"
#include "emulators/virtual/runtime/errors.hpp"
#include "emulators/virtual/runtime/log.hpp"

// Marks what the library exports.
#define RECRASH_EXPORT extern "C" __attribute__((visibility("default")))

namespace recrash::vgpu {

struct GpuState {
  int index = 0;  // before CUDA_VISIBLE_DEVICES
  bool has_context = false;
  LoggedMemory memory = {};
  LoggedMemory logged = {};
  int64_t peak_allocated = 0, peak_reserved = 0;
  double logged_at = 0;

  [[nodiscard]] int64_t free_bytes() const {
    return card().memory - card().context - memory.reserved - memory.driver_reserved;
  }
};

// The last of the handles that stand for default streams.
constexpr uint64_t kPerThreadStream = 2;

struct StreamState {
  int gpu = 0, priority = 0;
  unsigned flags = 0;
};

struct EventState {
  std::optional<double> recorded_at = {};
  StreamClock work = {};
};

// What a call does about an earlier fault.
enum class CallKind : uint8_t {
  query,   // nothing. Freeing is such a call too, or a destructor would abort the process.
  queued,  // gives its error once that has surfaced; until then it does no work
  launch,  // the same, and the second one surfaces it
  waits,   // surfaces it
};

class CudaDriver {
 public:
  static CudaDriver& instance();

  // Runs one call from the program, under the lock.
  CudaError call(CallKind kind, const std::function<CudaError(CudaDriver&)>& body);

  static int& current_gpu();
  // The current one, which has a context from now on.
  GpuState& gpu();
  [[nodiscard]] bool has_gpu(int index) const { return index >= 0 && index < std::ssize(gpus); }

  // A default stream is that GPU's.
  StreamId stream_id(const void* stream, int gpu = current_gpu());

  // The device can do no more work.
  void fail(CudaError error);
  void recover() { failure_ = kSuccess; }
  void report(const Diagnosis& diagnosis);
  void refuse(const std::string& message);
  [[nodiscard]] CudaError surfaced_error() const { return launches_to_surface_ == 0 ? failure_ : kSuccess; }
  [[nodiscard]] bool has_failed() const { return failure_ != kSuccess; }

  // Logs how a GPU's memory stands, if that is due.
  void log_memory(GpuState& state, bool at_once = false);

  std::vector<GpuState> gpus;
  DeviceMemory memory;
  std::map<const void*, StreamState> streams;
  std::map<const void*, EventState> events;
  WrittenMemory written;
  StreamOrder order;
  bool has_several_streams = false;  // Until then, a rough footprint of each piece of work will do.
  uintptr_t handles = 0x1000;

 private:
  CudaDriver();
  CudaError dispatch(CallKind kind, const std::function<CudaError(CudaDriver&)>& body);

  std::mutex mutex_;
  CudaError failure_ = kSuccess;
  int launches_to_surface_ = 0;
  bool is_forked_ = false;
  std::set<std::string> reported_;
  // The place of a finding in one of ATen's ops comes with it, to be completed by the line that called the op.
  std::vector<std::pair<LoggedFinding, std::string>> unlogged_;
};

// The runtime keeps each thread's last error, and the driver does not.
CudaError& last_runtime_error();

template <class Body>
CudaError driver_call(CallKind kind, const Body& body) {
  return CudaDriver::instance().call(kind, std::cref(body));
}

template <class Body>
CudaError runtime_call(CallKind kind, const Body& body) {
  const CudaError error = driver_call(kind, body);
  if (error != kSuccess) last_runtime_error() = error;
  return error;
}

template <class Out, class Value>
CudaError give(Out* out, Value value) {
  if (out == nullptr) return kInvalidValue;
  *out = static_cast<Out>(value);
  return kSuccess;
}

// For a call that only has to give one value.
template <class Out, class Value>
CudaError answer(Out* out, Value value) {
  return runtime_call(CallKind::query, [&](CudaDriver&) { return give(out, value); });
}

inline CudaError succeed(CudaDriver& /*driver*/) { return kSuccess; }

inline uint64_t as_address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr)
inline void* as_pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace recrash::vgpu
