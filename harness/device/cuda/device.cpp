// The cuda device: guarded, to see stray accesses, or plain, to measure memory under a limit.
#include "harness/device/device.hpp"

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <fmt/format.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <set>

#include "harness/device/cuda/guard_pages.hpp"
#include "harness/device/cuda/launches.hpp"
#include "harness/device/cuda/runtime.hpp"
#include "harness/support/poison.hpp"
#include "harness/support/sizes.hpp"

namespace recrash {
namespace cuda {
namespace {

using Launch = std::function<cudaError_t()>;

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int index) : index_(static_cast<c10::DeviceIndex>(index)) {}

  [[nodiscard]] DeviceOpened description() const override {
    cudaDeviceProp gpu{};
    require(cudaGetDeviceProperties(&gpu, index_));
    return {"", gpu.name, static_cast<int64_t>(gpu.totalGlobalMem),
            int64_t{gpu.multiProcessorCount} * gpu.maxThreadsPerMultiProcessor};
  }

  [[nodiscard]] c10::Device torch_device() const override { return {c10::kCUDA, index_}; }
  void start_recording() override {}
  void stop_recording() override {}
  void name_buffer(const void* /*data*/, const std::string& /*name*/) override {}

  void run(const std::function<void()>& op) override {
    op();
    require(cudaDeviceSynchronize());
  }

  // An error that spoils the context is given again by every later call.
  std::optional<Verdict> explain(const std::string& message) override {
    const cudaError_t error = cudaDeviceSynchronize();
    return error == cudaSuccess ? verdict_for_message(message)
                                : verdict_for_error(error, cudaGetErrorString(error), std::nullopt);
  }

 protected:
  void start_torch() const {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    c10::cuda::set_device(index_);
  }

 private:
  c10::DeviceIndex index_;
};

// Waits round every launch, so that a fault is blamed on the kernel that caused it.
class GuardedDevice final : public CudaDevice {
 public:
  explicit GuardedDevice(int index) : CudaDevice(index), pages_(index) {
    namespace pluggable = torch::cuda::CUDAPluggableAllocator;
    pluggable::changeCurrentAllocator(pluggable::createCustomAllocator(
        [this](std::size_t bytes, int, cudaStream_t) { return pages_.allocate(static_cast<int64_t>(bytes)); },
        [this](void* data, std::size_t, int, cudaStream_t) { pages_.release(data); }));
    start_torch();
    observe_launches([this](const KernelLaunch& kernel, const Launch& launch) {
      check(std::nullopt);
      require(launch(), kernel.kernel);
      check(kernel.kernel);
    });
  }

  void name_buffer(const void* data, const std::string& name) override { pages_.name(data, name); }

  void run(const std::function<void()>& op) override {
    op();
    check(std::nullopt);
  }

 private:
  void check(const std::optional<std::string>& kernel) const {
    require(cudaDeviceSynchronize(), kernel);
    if (std::optional<Fault> fault = pages_.find_stray_write()) {
      fault->kernel = kernel;
      finish(illegal_access(*fault));
    }
  }

  GuardPages pages_;
};

// Imitates a smaller card by holding the surplus, which limits the driver as well as PyTorch's pool.
class PlainDevice final : public CudaDevice {
 public:
  PlainDevice(int index, int64_t available) : CudaDevice(index) {
    start_torch();
    hold_all_but(std::max<int64_t>(available, 0));
    c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker([this](const auto& entry) { track(entry); });
    observe_launches([this](const KernelLaunch& kernel, const Launch& launch) { measure_launch(kernel, launch); });
  }

  void start_recording() override {
    recording_ = true;
    record();
  }
  void stop_recording() override { recording_ = false; }

 private:
  static void hold_all_but(int64_t available) {
    const int64_t free = free_bytes();
    if (free < available - available / 20) {
      report(Note{
          fmt::format("only {} of the {} asked for was free on the GPU", format_size(free), format_size(available))});
    }
    // In pieces, since the last free pages cannot always be had.
    for (int64_t piece = 64_GiB; piece >= 2_MiB; piece /= 2) {
      void* held = nullptr;
      while (free_bytes() - piece >= available && cudaMalloc(&held, piece) == cudaSuccess) {
      }
      static_cast<void>(cudaGetLastError());
    }
  }

  template <class Entry>
  void track(const Entry& entry) {
    constexpr int64_t kBlockRounding = 512;
    const auto bytes = static_cast<int64_t>(entry.size_);
    if (entry.action_ == Entry::ALLOC) {
      require(poison_(entry.addr_, kPoison, bytes / 2, static_cast<CUstream>(entry.stream_)));
      now_.allocated += round_up(bytes, kBlockRounding);
    } else if (entry.action_ == Entry::FREE_REQUESTED) {
      now_.allocated -= round_up(bytes, kBlockRounding);
    } else if (entry.action_ == Entry::SEGMENT_ALLOC || entry.action_ == Entry::SEGMENT_MAP) {
      now_.reserved += bytes;
    } else if (entry.action_ == Entry::SEGMENT_FREE || entry.action_ == Entry::SEGMENT_UNMAP) {
      now_.reserved -= bytes;
    } else {
      return;
    }
    record();
  }

  // The driver reserves a kernel's local memory when it is first launched.
  void measure_launch(const KernelLaunch& kernel, const Launch& launch) {
    const bool first = launched_.insert(kernel.symbol).second;
    const int64_t before = first ? free_bytes() : 0;
    const cudaError_t error = launch();
    // Any other error may be an earlier kernel's, since nothing here waits for them.
    require(error, error == cudaErrorMemoryAllocation ? std::optional(kernel.kernel) : std::nullopt);
    if (!first) return;
    now_.driver_reserved += std::max<int64_t>(before - free_bytes(), 0);
    record();
  }

  void record() {
    now_.seconds = clock_seconds();
    if (recording_) report(now_);
  }

  decltype(cuMemsetD16Async)* poison_ = RECRASH_DRIVER(cuMemsetD16Async);
  Measurement now_;
  std::set<std::string> launched_;
  bool recording_ = false;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> open_device(const Job& job) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    finish({Outcome::skipped, fmt::format("no GPU can be used: {}", cudaGetErrorString(error))});
  }
  if (job.gpu_index >= count)
    finish({Outcome::skipped, fmt::format("there is no cuda:{}; {} can be seen", job.gpu_index, count)});
  if (job.mode == Job::Mode::probe) return std::make_unique<cuda::CudaDevice>(job.gpu_index);
  cuda::require(cudaSetDevice(job.gpu_index));  // makes the context that driver calls need
  if (job.mode == Job::Mode::guarded) return std::make_unique<cuda::GuardedDevice>(job.gpu_index);
  return std::make_unique<cuda::PlainDevice>(job.gpu_index, job.available);
}

}  // namespace recrash
