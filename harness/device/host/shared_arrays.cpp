#include "harness/device/host/shared_arrays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "harness/support/poison.hpp"
#include "harness/worker/report.hpp"
#include "hostcuda/backend.hpp"

namespace recrash::host {
namespace {

constexpr int64_t kMostArrays = 128;
// No round number, so that a round index past one core's instance does not land in another's.
constexpr int64_t kCoreSpacing = 8_MiB + 37 * 4_KiB;
constexpr int64_t kMostCores = 16_GiB / kCoreSpacing;

thread_local std::vector<hostcuda::SharedArray> arrays;

std::byte* region() {
  static std::byte* const start = map_pages(nullptr, kMostArrays * kSlotBytes, Pages::inaccessible);
  return start;
}

std::byte* instance(std::size_t index) {
  static std::atomic<int64_t> cores = 0;
  static thread_local const int64_t core = cores++ % kMostCores;
  return region() + index * kSlotBytes + kGuardBefore + core * kCoreSpacing;
}

std::size_t index_of(const void* address) {
  return (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(region())) / kSlotBytes;
}

}  // namespace

bool is_shared(const void* address) { return index_of(address) < kMostArrays; }

std::optional<Buffer> shared_array_near(const void* address) {
  const std::size_t index = index_of(address);
  if (index >= arrays.size()) return std::nullopt;
  return Buffer{instance(index), static_cast<int64_t>(arrays[index].bytes), true,
                fmt::format("the shared array {}", arrays[index].name)};
}

bool is_shared_extent(std::size_t extent) {
  return std::ranges::any_of(arrays, [&](const auto& array) { return std::ranges::count(array.extents, extent) > 0; });
}

}  // namespace recrash::host

namespace hostcuda::backend {

using recrash::host::arrays;

void* allocate_shared(std::size_t index, const SharedArray& array) {
  if (index == recrash::host::kMostArrays) {
    recrash::finish({recrash::Outcome::skipped,
                     fmt::format("the host device gives a kernel at most {} shared variables", index - 1)});
  }
  arrays.resize(index);
  arrays.push_back(array);
  std::byte* const memory = recrash::host::instance(index);
  recrash::host::open_buffer(memory, static_cast<std::int64_t>(array.bytes));
  recycle_shared(memory, array.bytes);
  return memory;
}

void release_shared(std::size_t index, void* memory) {
  recrash::host::close_buffer(static_cast<std::byte*>(memory), static_cast<std::int64_t>(arrays[index].bytes));
  if (index + 1 == arrays.size()) arrays.clear();
}

void recycle_shared(void* memory, std::size_t bytes) { recrash::fill_with_poison(memory, bytes); }

void name_dynamic_shared(const char* name) { arrays.front().name = name; }

}  // namespace hostcuda::backend
