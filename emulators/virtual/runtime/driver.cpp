#include "emulators/virtual/runtime/driver.hpp"

#include <fmt/ranges.h>
#include <pthread.h>

#include <algorithm>

#include "emulators/virtual/runtime/devices.hpp"
#include "emulators/virtual/runtime/host_faults.hpp"
#include "harness/base/text.hpp"

namespace recrash::vgpu {
namespace {

// CUDA reads the list up to its first entry that names no GPU.
std::vector<GpuState> visible_gpus() {
  const char* const chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<GpuState> gpus;
  const auto add = [&](int index) { gpus.push_back({.index = index, .memory = {static_cast<int>(gpus.size())}}); };
  for (int index = 0; chosen == nullptr && index < card().count; ++index) add(index);
  for (const std::string_view entry : split(chosen != nullptr ? chosen : "", ',')) {
    std::optional<int> index = whole_number(trimmed(entry));
    for (int each = 0; entry.starts_with("GPU-") && each < card().count; ++each) {
      if (uuid_text(each).starts_with(entry)) index = each;
    }
    if (!index || *index >= card().count || std::ranges::count(gpus, *index, &GpuState::index) > 0) break;
    add(*index);
  }
  return gpus;
}

}  // namespace

// It is never destroyed, since programs free memory while they exit.
CudaDriver& CudaDriver::instance() {
  static auto* const driver = new CudaDriver;
  return *driver;
}

CudaDriver::CudaDriver() : gpus(visible_gpus()) {
  if (card().check_unwritten) {
    memory.listener = [this](AddressRange range, bool is_new) {
      is_new ? written.assign(range, kNeverWritten) : written.forget(range);
    };
  }
  pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                 [] {
                   instance().is_forked_ = std::ranges::any_of(instance().gpus, &GpuState::has_context);
                   instance().mutex_.unlock();
                 });
  std::atexit([] {
    CudaDriver& driver = instance();
    const std::unique_lock lock(driver.mutex_, std::try_to_lock);
    for (GpuState& state : driver.gpus) {
      if (lock && state.has_context && !driver.is_forked_) driver.log_memory(state, true);
    }
  });
}

int& CudaDriver::current_gpu() {
  static thread_local int index = 0;
  return index;
}

CudaError& last_runtime_error() {
  static thread_local CudaError error = kSuccess;
  return error;
}

GpuState& CudaDriver::gpu() {
  GpuState& state = gpus.at(current_gpu());
  if (!std::exchange(state.has_context, true)) {
    catch_host_faults();
    log_memory(state, true);
  }
  return state;
}

StreamId CudaDriver::stream_id(const void* stream, int gpu) {
  constexpr unsigned kNonBlocking = 1;
  static thread_local const uint64_t own_default = ++handles;
  has_several_streams |= as_address(stream) >= kPerThreadStream || gpu != 0;
  if (const auto made = streams.find(stream); made != streams.end())
    return {made->second.gpu, as_address(stream), (made->second.flags & kNonBlocking) == 0};
  return {gpu, as_address(stream) == kPerThreadStream ? own_default : 0};
}

CudaError CudaDriver::call(CallKind kind, const std::function<CudaError(CudaDriver&)>& body) {
  std::unique_lock lock(mutex_);
  const CudaError error = dispatch(kind, body);
  const auto findings = std::exchange(unlogged_, {});
  lock.unlock();
  for (const auto& [finding, op] : findings) {
    const std::string place = op.empty() ? op : op + calling_line();
    lock.lock();
    const bool is_new = place.empty() || reported_.insert(place).second;
    lock.unlock();
    if (is_new) log_finding(finding);
  }
  return error;
}

CudaError CudaDriver::dispatch(CallKind kind, const std::function<CudaError(CudaDriver&)>& body) try {
  if (gpus.empty()) return kNoDevice;
  if (kind == CallKind::query) return body(*this);
  if (is_forked_) return kNotInitialised;  // a context does not survive a fork
  gpu();
  if (kind == CallKind::launch && launches_to_surface_ > 0) --launches_to_surface_;
  const CudaError error = has_failed() ? kSuccess : body(*this);
  if (kind == CallKind::waits) launches_to_surface_ = 0;
  return error != kSuccess ? error : surfaced_error();
} catch (const std::exception& error) {
  refuse(error.what());
  return kNotSupported;
}

void CudaDriver::fail(CudaError error) {
  const char* const blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  if (has_failed()) return;
  failure_ = error;
  launches_to_surface_ = blocking != nullptr && blocking == std::string_view("1") ? 0 : 2;
}

// A race's place is its two lines, in either order.
void CudaDriver::report(const Diagnosis& diagnosis) {
  const Fault fault = diagnosis.verdict.fault.value_or(Fault{});
  const bool is_race = diagnosis.verdict.outcome == Outcome::race;
  std::set places{fault.kernel.value_or("") +
                  fault.source.value_or(is_race ? *fault.access : diagnosis.verdict.message)};
  if (is_race) places.insert(*fault.other->kernel + fault.other->source.value_or(*fault.other->access));
  const std::string place = fmt::format("{} {} {}", to_text(diagnosis.verdict.outcome), diagnosis.is_note, places);
  const LoggedFinding finding{
      .verdict = diagnosis.verdict, .buffer_address = diagnosis.buffer_address, .is_note = diagnosis.is_note};
  if (fault.other && fault.kernel->starts_with("aten::")) {
    unlogged_.emplace_back(finding, place);
  } else if (reported_.insert(place).second) {
    unlogged_.emplace_back(finding, "");
  }
}

void CudaDriver::refuse(const std::string& message) {
  if (reported_.insert(message).second) log_record(LoggedRefusal{message});
  fail(kNotSupported);
  launches_to_surface_ = 0;
}

void CudaDriver::log_memory(GpuState& state, bool at_once) {
  constexpr double kInterval = 0.005;
  const LoggedMemory& now = state.memory;
  const bool is_peak = now.allocated > state.peak_allocated || now.reserved > state.peak_reserved;
  const bool has_changed = now.allocated != state.logged.allocated || now.reserved != state.logged.reserved;
  if (!at_once && !is_peak && (!has_changed || monotonic_seconds() < state.logged_at + kInterval)) return;
  state.peak_allocated = std::max(state.peak_allocated, now.allocated);
  state.peak_reserved = std::max(state.peak_reserved, now.reserved);
  state.logged = now;
  state.logged_at = monotonic_seconds();
  log_record(now);
}

}  // namespace recrash::vgpu
