// Right programs that lean hard on how threads and blocks cooperate. Each prints whether its result is right.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "cases.cuh"

namespace groups = cooperative_groups;

std::vector<int> drawn(std::size_t count) {
  std::mt19937 random(7);
  std::vector<int> values(count);
  for (int& value : values) value = static_cast<int>(random() % 2001) - 1000;
  return values;
}

// CUB is called twice: first for the size of its scratch.
template <class Call, class Expect>
void with_cub(Call call, Expect expect) {
  std::vector<int> values = drawn(200'003);
  const int* const in = on_device(values);
  int* const out = zeros<int>(values.size());
  std::size_t bytes = 0;
  void* scratch = nullptr;
  call(nullptr, bytes, in, out, static_cast<int>(values.size()));
  cudaMalloc(&scratch, bytes);
  call(scratch, bytes, in, out, static_cast<int>(values.size()));
  expect(values);
  say(on_host(out, values.size()) == values);
}

struct ByMagnitude {
  __host__ __device__ bool operator()(int a, int b) const { return a * a < b * b; }
};

void merge_sort() {
  std::vector<int> values = drawn(50'001);
  int* const data = on_device(values);
  thrust::stable_sort(thrust::device, data, data + values.size(), ByMagnitude{});
  std::stable_sort(values.begin(), values.end(), ByMagnitude{});
  say(on_host(data, values.size()) == values);
}

// In place, so blocks write over what earlier ones have loaded.
void unique() {
  std::vector<int> values = drawn(20'001);
  std::sort(values.begin(), values.end());
  int* const data = on_device(values);
  const int* const end = thrust::unique(thrust::device, data, data + values.size());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  say(on_host(data, end - data) == values);
}

// Each block reads what the next one wrote.
__global__ void across_the_grid(int* sums, int* out) {
  const auto tile = groups::tiled_partition<8>(groups::this_thread_block());
  const int sum = groups::reduce(tile, static_cast<int>(threadIdx.x + blockIdx.x), groups::plus<int>());
  if (threadIdx.x == 8) sums[blockIdx.x] = sum;
  groups::this_grid().sync();
  out[blockIdx.x] = sums[(blockIdx.x + 1) % gridDim.x];
}

void grid_barrier() {
  constexpr int kBlocks = 40;
  int* sums = zeros<int>(kBlocks);
  int* out = zeros<int>(kBlocks);
  void* arguments[] = {&sums, &out};
  cudaLaunchCooperativeKernel(across_the_grid, kBlocks, 64, arguments);
  std::vector<int> wanted(kBlocks);
  for (int block = 0; block < kBlocks; ++block) wanted[block] = 92 + 8 * ((block + 1) % kBlocks);
  say(on_host(out, kBlocks) == wanted);
}

// A tile of several warps needs scratch in shared memory that the card reserves.
__global__ void in_wide_tiles(int* sums) {
  const auto tile = groups::tiled_partition<64>(groups::this_thread_block());
  sums[tile.meta_group_rank()] = groups::reduce(tile, static_cast<int>(threadIdx.x), groups::plus<int>());
}

// The lanes of one warp take turns at a lock, as they can from Volta on.
__global__ void under_a_lock(int* lock, volatile int* total) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void from_the_end(const int* end, int* out) { out[threadIdx.x] = end[-1 - static_cast<int>(threadIdx.x)]; }

__managed__ int managed_total = 5;
__global__ void add_and_print() { printf("%d %5.2f %s %lld%%\n", managed_total += 2, 0.5, "text", 1LL << 40); }

// The same in CUDA's own struct and by attribute.
void properties() {
  cudaDeviceProp card{};
  cudaGetDeviceProperties(&card, 0);
  const auto has = [](cudaDeviceAttr attribute, std::size_t value) {
    int found = 0;
    return cudaDeviceGetAttribute(&found, attribute, 0) == cudaSuccess && found == value;
  };
  say(has(cudaDevAttrMaxSharedMemoryPerBlockOptin, card.sharedMemPerBlockOptin) &&
      has(cudaDevAttrMaxSharedMemoryPerMultiprocessor, card.sharedMemPerMultiprocessor) &&
      has(cudaDevAttrMaxRegistersPerMultiprocessor, card.regsPerMultiprocessor) &&
      has(cudaDevAttrMaxGridDimY, card.maxGridSize[1]) && has(cudaDevAttrL2CacheSize, card.l2CacheSize));
  std::printf("%s sm_%d%d %d x %d %zu\n", card.name, card.major, card.minor, card.multiProcessorCount,
              card.maxThreadsPerMultiProcessor, card.sharedMemPerBlockOptin);
}

int main(int /*count*/, char** words) {
  const Cases cases{
      {"radix_sort",
       [] {
         with_cub([](auto&&... all) { cub::DeviceRadixSort::SortKeys(all...); },
                  [](std::vector<int>& values) { std::sort(values.begin(), values.end()); });
       }},
      {"scan",
       [] {
         with_cub([](auto&&... all) { cub::DeviceScan::InclusiveSum(all...); },
                  [](std::vector<int>& values) { std::partial_sum(values.begin(), values.end(), values.begin()); });
       }},
      {"merge_sort", merge_sort},
      {"unique", unique},
      {"wide_tiles",
       [] {
         int* const sums = zeros<int>(2);
         in_wide_tiles<<<1, 128>>>(sums);
         say(on_host(sums, 2) == std::vector{2016, 6112});
       }},
      {"grid_barrier", grid_barrier},
      {"lock",
       [] {
         int* const total = zeros<int>(1);
         under_a_lock<<<3, 64>>>(zeros<int>(1), total);
         say(on_host(total, 1)[0] == 192);
       }},
      {"end_pointer",
       [] {
         int* const out = zeros<int>(3);
         from_the_end<<<1, 3>>>(on_device<int>({1, 2, 3}) + 3, out);
         say(on_host(out, 3) == std::vector{3, 2, 1});
       }},
      {"managed_and_printf",
       [] {
         add_and_print<<<1, 1>>>();
         cudaDeviceSynchronize();
         say(managed_total == 7);
       }},
      {"properties", properties},
  };
  return run_case(cases, words[1]);
}
