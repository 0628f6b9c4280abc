// Tells the runtime where each tensor lies inside the caching allocator's segments.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include <atomic>

#include "emulators/virtual/library_work.hpp"

namespace recrash::vgpu {

inline void report_trace_entry(const c10::cuda::CUDACachingAllocator::TraceEntry& entry) {
  using Entry = c10::cuda::CUDACachingAllocator::TraceEntry;
  const auto* address = reinterpret_cast<const void*>(entry.addr_);  // NOLINT(performance-no-int-to-ptr)
  if (entry.action_ == Entry::ALLOC) recrash_tensor_allocated(address, entry.size_);
  // record_stream delays the block's reuse, but protects only the work that was queued before this request.
  if (entry.action_ == Entry::FREE_REQUESTED) recrash_tensor_freed(address);
  if (entry.action_ == Entry::OOM) recrash_tensor_found_no_room(entry.device_, entry.size_);
}

inline bool follow_caching_allocator() {
  c10::cuda::CUDACachingAllocator::CUDAAllocator* allocator = c10::cuda::CUDACachingAllocator::get();
  if (allocator == nullptr) return false;
  if (allocator->name() != "native") return true;
  if (!allocator->initialized()) return false;
  // Attaching takes every GPU's lock. A second caller may hold one of them, so it must not wait for the first.
  static std::atomic_flag attached;
  if (!attached.test_and_set()) allocator->attachAllocatorTraceTracker(report_trace_entry);
  return true;
}

}  // namespace recrash::vgpu
