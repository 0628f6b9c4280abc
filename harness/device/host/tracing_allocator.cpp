#include "harness/device/host/tracing_allocator.hpp"

#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <unordered_map>

#include "harness/device/host/arena.hpp"
#include "harness/support/poison.hpp"
#include "harness/worker/report.hpp"

namespace recrash::host {
namespace {

// ATen's own threads allocate too, hence the lock.
struct Tracer {
  std::mutex mutex;
  bool on = false;
  std::optional<LibraryCall::Fill> call;
  std::string call_name;
  std::vector<std::pair<const void*, Allocation>> unreported;  // made by the current call
  std::unordered_map<const void*, int64_t> reported;
  int64_t next_id = 0;

  void flush() {
    for (const auto& [data, allocation] : unreported) {
      report(allocation);
      reported[data] = allocation.id;
    }
    unreported.clear();
  }
};

Tracer& tracer = *new Tracer;  // tensors may be freed while the program ends

void release(void* data) {
  {
    const std::scoped_lock lock(tracer.mutex);
    std::erase_if(tracer.unreported, [&](const auto& entry) { return entry.first == data; });
    if (const auto entry = tracer.reported.extract(data); entry && tracer.on)
      report(Release{clock_seconds(), entry.mapped()});
  }
  Arena::instance().release(data);
}

struct TracingAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t requested) override {
    if (requested == 0) return {nullptr, c10::kCPU};
    const auto bytes = static_cast<int64_t>(std::min<std::size_t>(requested, kLargestSize));
    const std::scoped_lock lock(tracer.mutex);
    const Allocation allocation{clock_seconds(), tracer.next_id++, bytes, tracer.call ? tracer.call_name : ""};
    // Too large for the host, but the model can still say which GPUs it would exhaust.
    if (tracer.on && bytes > Arena::kLargestBuffer) report(allocation);
    std::byte* const data = Arena::instance().allocate(bytes);
    if (tracer.call != LibraryCall::Fill::lazy_zeros) Arena::expect_dense_use(data, bytes);
    if (tracer.call == LibraryCall::Fill::poison) fill_with_poison(data, bytes);
    if (tracer.on) tracer.unreported.emplace_back(data, allocation);
    if (!tracer.call) tracer.flush();
    return {data, data, release, c10::kCPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
};

}  // namespace

void install_tracing_allocator() {
  static TracingAllocator allocator;
  c10::SetCPUAllocator(&allocator, UINT8_MAX);
}

void set_tracing(bool on) {
  const std::scoped_lock lock(tracer.mutex);
  tracer.on = on;
}

LibraryCall::LibraryCall(Fill fill, const std::string& name) {
  const std::scoped_lock lock(tracer.mutex);
  tracer.call = fill;
  tracer.call_name = name;
}

LibraryCall::~LibraryCall() {
  const std::scoped_lock lock(tracer.mutex);
  tracer.call.reset();
  tracer.flush();
}

}  // namespace recrash::host
