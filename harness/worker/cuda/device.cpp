// The cuda device: guarded or sanitized, to see stray accesses, or plain, to measure memory under a limit.
// The parent shows a worker only the GPU that it is to use, which is therefore cuda:0.
#include "harness/worker/device.hpp"

#include <ATen/Context.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/cuda/CUDAPluggableAllocator.h>

#include <bit>
#include <set>

#include "harness/base/poison.hpp"
#include "harness/base/sizes.hpp"
#include "harness/worker/cuda/guard_pages.hpp"
#include "harness/worker/cuda/launches.hpp"
#include "harness/worker/cuda/pool_recorder.hpp"
#include "harness/worker/cuda/runtime.hpp"

namespace recrash {
namespace cuda {
namespace {

DeviceOpened describe_gpu(int index) {
  cudaDeviceProp gpu{};
  int driver = 0;
  int runtime = 0;
  require(cudaGetDeviceProperties(&gpu, index));
  require(cudaDriverGetVersion(&driver));
  require(cudaRuntimeGetVersion(&runtime));
  const auto version = [](int number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); };
  return {.torch_version = "",
          .gpu_name = gpu.name,
          .memory = static_cast<int64_t>(gpu.totalGlobalMem),
          .threads = int64_t{gpu.multiProcessorCount} * gpu.maxThreadsPerMultiProcessor,
          .uuid = fmt::format("{:02x}", fmt::join(std::bit_cast<std::array<std::uint8_t, 16>>(gpu.uuid), "")),
          .cuda_versions = fmt::format("driver {}, runtime {}", version(driver), version(runtime))};
}

class CudaDevice : public Device {
 public:
  [[nodiscard]] DeviceOpened description() const override { return describe_gpu(0); }
  [[nodiscard]] c10::Device torch_device() const override { return {c10::kCUDA, 0}; }
  void start_recording() override {}
  void stop_recording() override {}

  void name_buffer(const void* data, const std::string& name) override {
    report(BufferNamed{reinterpret_cast<std::uintptr_t>(data), name});
  }

  void run(const std::function<void()>& op) override {
    op();
    wait(std::nullopt);
  }

  // An error that spoils the context is given again by every later call.
  std::optional<Verdict> pending_error() override {
    const cudaError_t error = cudaDeviceSynchronize();
    return error == cudaSuccess ? std::nullopt
                                : std::optional(verdict_for_error(error, cudaGetErrorString(error), std::nullopt));
  }

 protected:
  // Finishes the worker if the work so far, which was `kernel`'s, went wrong.
  virtual void wait(const std::optional<std::string>& kernel) const { require(cudaDeviceSynchronize(), kernel); }

  // Gives each tensor memory of its own, and waits round every launch, so that a fault is blamed on its kernel.
  void start_checked(const std::function<void*(int64_t)>& allocate, const std::function<void(void*)>& release) {
    namespace pluggable = torch::cuda::CUDAPluggableAllocator;
    pluggable::changeCurrentAllocator(pluggable::createCustomAllocator(
        [allocate](std::size_t bytes, int, cudaStream_t) {
          return bytes == 0 ? nullptr : allocate(static_cast<int64_t>(bytes));
        },
        [release](void* data, std::size_t, int, cudaStream_t) { release(data); }));
    at::globalContext().lazyInitDevice(c10::kCUDA);
    observe_launches([this](const CudaLaunch& launch) {
      report(launch.kernel);
      wait(std::nullopt);
      require(launch.proceed(), launch.kernel.kernel);
      wait(launch.kernel.kernel);
    });
  }
};

class GuardedDevice final : public CudaDevice {
 public:
  GuardedDevice() {
    start_checked([this](int64_t bytes) { return pages_.allocate(bytes); },
                  [this](void* data) { pages_.release(data); });
  }

  void name_buffer(const void* data, const std::string& name) override {
    CudaDevice::name_buffer(data, name);
    pages_.name(data, name);
  }

 private:
  void wait(const std::optional<std::string>& kernel) const override {
    CudaDevice::wait(kernel);
    if (std::optional<Fault> fault = pages_.find_stray_write()) {
      fault->kernel = kernel;
      finish(illegal_access(*fault));
    }
  }

  GuardPages pages_{0};
};

// compute-sanitizer knows the bounds of what cudaMalloc returns, and is blind inside a pool or a mapped page.
class SanitizedDevice final : public CudaDevice {
 public:
  explicit SanitizedDevice(bool poisoned) {
    start_checked([poisoned](int64_t bytes) { return allocate(bytes, poisoned); }, release);
  }

 private:
  // The parent finds the allocation nearest to a stray access from these ids.
  static int64_t id_of(const void* data) { return reinterpret_cast<std::intptr_t>(data); }

  static void* allocate(int64_t bytes, bool poisoned) {
    void* data = nullptr;
    require(cudaMalloc(&data, bytes));
    if (poisoned)
      require(RECRASH_DRIVER(cuMemsetD16Async)(reinterpret_cast<CUdeviceptr>(data), kPoison, bytes / 2, nullptr));
    require(cudaDeviceSynchronize());
    report(Allocation{clock_seconds(), id_of(data), bytes});
    return data;
  }

  static void release(void* data) {
    require(cudaFree(data));
    report(Release{clock_seconds(), id_of(data)});
  }
};

// Imitates a smaller card by holding the surplus, which limits the driver as well as PyTorch's pool.
class PlainDevice final : public CudaDevice {
 public:
  explicit PlainDevice(int64_t available) {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    // The virtual GPU follows the pool from the first allocation on, and must hear of a tensor before it is poisoned.
    void* first = nullptr;
    if (cudaMalloc(&first, 1) == cudaSuccess) require(cudaFree(first));
    hold_all_but(std::max<int64_t>(available, 0));
    pool_.emplace();
    observe_launches([this](const CudaLaunch& launch) { measure(launch); });
  }

  void start_recording() override { pool_->start(); }
  void stop_recording() override { pool_->stop(); }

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

  // The driver reserves a kernel's local memory when it is first launched.
  void measure(const CudaLaunch& launch) {
    report(launch.kernel);
    const bool first = launched_.insert(launch.kernel.symbol).second;
    const int64_t before = first ? free_bytes() : 0;
    const cudaError_t error = launch.proceed();
    // Any other error may be an earlier kernel's, since nothing here waits for them.
    require(error, error == cudaErrorMemoryAllocation ? std::optional(launch.kernel.kernel) : std::nullopt);
    if (first) pool_->add_driver_reservation(std::max<int64_t>(before - free_bytes(), 0));
  }

  std::optional<PoolRecorder> pool_;
  std::set<std::string> launched_;
};

void require_opened(cudaError_t error) {
  if (error != cudaSuccess) finish(verdict_for_opening(error, cudaGetErrorString(error)));
}

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> open_device(const Job& job) {
  int count = 0;
  cuda::require_opened(cudaGetDeviceCount(&count));
  if (job.mode == Job::Mode::probe) {
    // It makes no context, so it takes no memory from a replay that is under way.
    for (int index = 0; index < count; ++index) report(cuda::describe_gpu(index));
    finish({});
  }
  cuda::require_opened(cudaSetDevice(0));  // from CUDA 12 this makes the context, which driver calls need
  if (job.mode == Job::Mode::guarded) return std::make_unique<cuda::GuardedDevice>();
  if (job.mode == Job::Mode::plain) return std::make_unique<cuda::PlainDevice>(job.available);
  return std::make_unique<cuda::SanitizedDevice>(/*poisoned=*/job.mode != Job::Mode::initcheck);
}

}  // namespace recrash
