// For tests: stands in for the sparse family's plug-in, with a sparse_conv of one tap and one channel
// that has one defect planted in it. The fixture's file name picks the defect; the harness is not told.
#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "ops/core/implementation.hpp"

namespace recrash {
namespace {

enum Defect : int {
  kNone,
  kReadPastEnd,
  kWrappedIndex,
  kUnwrittenOutput,
  kWrongValue,
  kEmptyGrid,
  kHang,
  kAbort,
  kSharedOverrun,
  kLocalOverrun,
  kUseAfterFree,
  kMisaligned,
  kHugeBuffer,
  kWriteBeforeStart,
  kSharedRace,
  kUnwrittenRead,
};

constexpr std::array kDefectNames{"none",           "read-past-end",      "wrapped-index",  "unwritten-output",
                                  "wrong-value",    "empty-grid",         "hang",           "abort",
                                  "shared-overrun", "local-overrun",      "use-after-free", "misaligned",
                                  "huge-buffer",    "write-before-start", "shared-race",    "unwritten-read"};
constexpr int kThreads = 32;

__global__ void planted_kernel(const float* features, const float* weight, const int* pairs, int sites, int defect,
                               int two_to_the_30, float* output) {
  __shared__ float staged[kThreads];
  float own[4] = {};
  const int site = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  const auto here = [&](Defect planted) { return defect == planted && site == sites - 1 ? 1 : 0; };

  own[site % 4 + here(kLocalOverrun)] = features[pairs[site] + here(kReadPastEnd)];
  staged[threadIdx.x + here(kSharedOverrun)] = own[site % 4];
  __syncthreads();
  const float scale = *reinterpret_cast<const float*>(reinterpret_cast<const char*>(weight) + here(kMisaligned));
  while (here(kHang) == 1 && *static_cast<const volatile float*>(weight) == scale) {
  }
  const volatile int index = site + here(kWrappedIndex) * 2 * two_to_the_30 - here(kWriteBeforeStart) * sites;
  if (here(kUnwrittenOutput) == 0) output[index] = scale * staged[threadIdx.x] * (here(kWrongValue) == 1 ? 1.0001F : 1);
}

// Its result is thrown away, so only a check that sees the hazard itself can fail the op.
__global__ void hazardous_kernel(int defect, float* scratch) {
  __shared__ float passed[2 * kThreads];
  passed[threadIdx.x] = -1;  // so that the race is no unwritten read as well
  __syncthreads();
  if (defect == kSharedRace) {
    passed[threadIdx.x] = static_cast<float>(threadIdx.x);
    scratch[threadIdx.x] = passed[2 * kThreads - 1 - threadIdx.x];
  } else if (const float unwritten = scratch[threadIdx.x]; !(unwritten > 0)) {
    scratch[threadIdx.x] = 1;
  }
}

// No plug-in is told the fixture's name, but it is the worker's second argument.
std::string fixture_name() {
  std::ifstream words("/proc/self/cmdline");
  std::string word;
  for (int place = 0; place <= 2; ++place) std::getline(words, word, '\0');
  return std::filesystem::path(word).stem();
}

}  // namespace

void recrash_run(const Call& call, Tensors& results) {
  const auto defect = static_cast<int>(std::ranges::find(kDefectNames, fixture_name()) - kDefectNames.begin());
  const int sites = static_cast<int>(call["pairs"].numel());
  const at::Tensor output = call["features"].new_empty({defect == kHugeBuffer ? int64_t{10} << 30 : sites, 1});
  at::Tensor features = call["features"].clone();
  const float* const values = features.data_ptr<float>();
  if (defect == kUseAfterFree) features.reset();
  planted_kernel<<<defect == kEmptyGrid ? 0 : sites / kThreads, kThreads>>>(values, call["weight"].data_ptr<float>(),
                                                                            call["pairs"].data_ptr<int>(), sites,
                                                                            defect, 1 << 30, output.data_ptr<float>());
  if (defect == kSharedRace || defect == kUnwrittenRead) {
    const at::Tensor scratch = output.new_empty({int64_t{2} * kThreads});
    hazardous_kernel<<<1, 2 * kThreads>>>(defect, scratch.data_ptr<float>());
  }
  if (defect == kAbort) std::abort();
  results["output"] = output;
}

}  // namespace recrash
