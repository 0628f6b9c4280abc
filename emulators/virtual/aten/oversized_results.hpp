// A result is computed in the host's memory before the device is asked for room. One that is too large for both must
// end as CUDA's out-of-memory error, and not with the host's.
#pragma once

#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <unistd.h>

#include <utility>

namespace recrash::vgpu {

class ResultAllocator final : public c10::Allocator {
 public:
  // While one exists, this thread's CPU tensors may be results, each `widening` times as large as on the device.
  class Scope {
   public:
    explicit Scope(size_t widening) : outer_(std::exchange(widening_, widening)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { widening_ = outer_; }

   private:
    size_t outer_;
  };

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes > large_ && widening_ != 0) throw_if_no_room(bytes / widening_);
    return host_->allocate(bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return host_->raw_deleter(); }
  bool is_simple_data_ptr(const c10::DataPtr& data) const override { return host_->is_simple_data_ptr(data); }
  void copy_data(void* to, const void* from, size_t bytes) const override { host_->copy_data(to, from, bytes); }

 private:
  static void throw_if_no_room(size_t bytes) {
    size_t free = 0, total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    if (bytes > free) c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
  }

  static inline thread_local size_t widening_ = 0;
  c10::Allocator* host_ = c10::GetCPUAllocator();
  // Anything smaller may be a CPU kernel's scratch, which the device must not be charged for.
  size_t large_ = sysconf(_SC_PHYS_PAGES) / 4 * sysconf(_SC_PAGESIZE);
};

}  // namespace recrash::vgpu
