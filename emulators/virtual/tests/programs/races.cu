// Races between threads. A case's name with "_right" after it is its clean twin.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>

#include <numeric>

#include "cases.cuh"

constexpr unsigned kWholeWarp = 0xFFFFFFFF;

__global__ void broadcast(int* out, bool waits) {
  __shared__ int value;
  if (threadIdx.x == 0) value = out[64];  // [set]
  if (waits) __syncthreads();
  out[threadIdx.x] = value;  // [get]
}

// The last round's readers must be done before the next round's writer starts.
__global__ void rounds(int* out, int count, bool waits) {
  __shared__ int value;
#pragma unroll 1
  for (int round = 0; round < count; ++round) {
    if (threadIdx.x == 0) value = round;  // [next round]
    __syncthreads();
    out[threadIdx.x] += value;  // [last round]
    if (waits) __syncthreads();
  }
}

__global__ void total(float* sum, const float* x, bool is_atomic) {
  const float own = x[blockIdx.x * blockDim.x + threadIdx.x];
  if (is_atomic) {
    atomicAdd(sum, own);
  } else {
    *sum += own;  // [sum]
  }
}

__global__ void neighbours(int* out, unsigned mask) {
  __shared__ int slots[32];
  slots[threadIdx.x] = static_cast<int>(threadIdx.x);  // [own slot]
  __syncwarp(threadIdx.x < 16 ? mask : mask << 16 | mask >> 16);
  out[threadIdx.x] = slots[31 - threadIdx.x];  // [other slot]
}

__global__ void shift(const int* in, int* out) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  const int next = in[index + 1];  // [next element]
  __syncthreads();
  out[index] = next + 1;  // [own element]
}

__global__ void bytes_of_a_word(char* bytes, int* word) {
  if (threadIdx.x < 4) bytes[threadIdx.x] = 1;  // [byte]
  if (threadIdx.x == 40) word[2] = *word;       // [word]
}

__global__ void scoped(int* count, bool spans_blocks) {
  if (spans_blocks) {
    atomicAdd(count, 1);
  } else {
    atomicAdd_block(count, 1);  // [block scope]
  }
}

__global__ void count_and_look(int* count, int* out, bool waits) {
  atomicAdd(count, 1);  // [count]
  if (waits) __syncthreads();
  if (threadIdx.x == 0) *out = *count;  // [look]
}

enum Fences : unsigned { kRelease = 1, kAcquire = 2, kBoth = 3, kOfTheBlock = 4 };

__device__ void fence(unsigned fences, Fences which) {
  if ((fences & kOfTheBlock) != 0) __threadfence_block();
  if ((fences & which) != 0) __threadfence();
}

// The second block writes, so the first has to wait.
__global__ void message(int* data, int* flag, int* out, unsigned fences) {
  if (blockIdx.x == 1) {
    *data = 42;  // [send]
    fence(fences, kRelease);
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {
    }
    fence(fences, kAcquire);
    *out = *data;  // [receive]
  }
}

template <cuda::memory_order kStore, cuda::memory_order kLoad>
__global__ void ordered_message(int* data, int* flag, int* out) {
  const cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 0) {
    *data = 42;  // [ordered send]
    ready.store(1, kStore);
  } else {
    while (ready.load(kLoad) == 0) {
    }
    *out = *data;  // [ordered receive]
  }
}

__global__ void locked(int* locks, int* sum, int lock_count, unsigned fences) {
  int* const lock = locks + blockIdx.x % lock_count;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  fence(fences, kAcquire);
  *sum += 1;  // [under the lock]
  fence(fences, kRelease);
  atomicExch(lock, 0);
}

// Whichever block takes the last ticket adds up the others' parts.
__global__ void last_block_sums(volatile int* parts, unsigned* tickets, int* out, unsigned fences) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = 1;  // [part]
    fence(fences, kRelease);
    is_last = atomicInc(tickets, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(out, parts[threadIdx.x]);  // [all parts]
}

__global__ void named_barrier(int* out, int threads) {
  __shared__ int slots[96];
  slots[threadIdx.x] = 1;  // [before the named barrier]
  if (threadIdx.x >= threads) return;
  asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory");
  out[threadIdx.x] = slots[95 - threadIdx.x];  // [after the named barrier]
}

__global__ void arrive_early(int* out, bool is_early) {
  __shared__ volatile int slots[32];
  if (threadIdx.x < 32) {
    if (is_early) asm volatile("bar.arrive 1, 64;" ::: "memory");
    slots[threadIdx.x] = 1;  // [produce]
    if (!is_early) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = slots[threadIdx.x - 32];  // [consume]
  }
}

__global__ void between_grid_barriers(int* data, int* out, bool waits) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  grid.sync();
  const int next = data[(blockIdx.x + 1) % gridDim.x];  // [next block's]
  if (waits) grid.sync();
  data[blockIdx.x] = next + 1;  // [own block's]
  grid.sync();
  out[blockIdx.x] = next;
}

// What it compares is data, and no flag.
__global__ void volatile_maximum(volatile int* all, bool waits) {
#pragma unroll 1
  for (unsigned step = 64; step >= 32; step /= 2) {
    volatile int* const own = all + threadIdx.x;
    if (threadIdx.x < step && own[step] > *own) *own = own[step];  // [maximum]
    if (waits) __syncthreads();
  }
}

__global__ void staged(const int* in, int* out, bool waits) {
  __shared__ int stage[64];
  __pipeline_memcpy_async(&stage[threadIdx.x], &in[threadIdx.x], sizeof(int));  // [stage]
  __pipeline_commit();
  if (waits) __pipeline_wait_prior(0);
  __syncthreads();
  out[threadIdx.x] = stage[63 - threadIdx.x];  // [unstage]
}

__global__ void raise_flag(int* flag, int spread) { *flag = 1 + static_cast<int>(blockIdx.x) * spread; }  // [flag]

// It is only by luck of the data that the second store changes nothing.
__global__ void restated(const int* in, int* out, bool waits) {
  __shared__ int slots[64];
  slots[threadIdx.x] = 0;
  __syncthreads();
  slots[threadIdx.x] = in[threadIdx.x];  // [restate]
  if (waits) __syncthreads();
  out[threadIdx.x] = slots[63 - threadIdx.x];  // [restated]
}

// Each thread reads what it has itself stored.
__global__ void in_unison(int* out, int count) {
  __shared__ volatile int value;
  for (int round = 0; round < count; ++round) {
    value = round / 2;
    out[blockIdx.x * blockDim.x + threadIdx.x] += value;
    __syncthreads();
  }
}

__global__ void old_reduction(int* out) {
  __shared__ int sums[64];
  const unsigned own = threadIdx.x;
  sums[own] = static_cast<int>(own);
  __syncthreads();
  volatile int* const last = sums;
  for (unsigned step = 32; own < 32 && step > 0; step /= 2) last[own] += last[own + step];  // [last warp]
  if (own == 0) *out = last[0];
}

// It has the name of NMS's kernel, whose one race is known to be harmless.
__global__ void gather_keep_from_mask(int* out) {
  __shared__ int mask;
  if (threadIdx.x == 0) mask = out[64];  // [namesake's write]
  out[threadIdx.x] = mask;               // [namesake's read]
}

// The order in which blocks and warps ran.
__global__ void take_turns(unsigned* order, unsigned* turns) {
  if (threadIdx.x % 32 == 0) order[atomicAdd(turns, 1U)] = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
}

int* ints(std::size_t count = 1) { return zeros<int>(count); }
float* ones() { return on_device(std::vector<float>(64, 1)); }

void shift_by_blocks(int blocks, bool in_place) {
  int* const data = ints(64 * blocks + 1);
  shift<<<blocks, 64>>>(data, in_place ? data : ints(64 * blocks));
}

void on_the_grid(bool waits) {
  int *data = ints(2), *out = ints(2);
  void* arguments[] = {&data, &out, &waits};
  cudaLaunchCooperativeKernel(between_grid_barriers, 2, 1, arguments);
}

int* rising() {
  std::vector<int> values(128);
  std::iota(values.begin(), values.end(), 0);
  return on_device(values);
}

void overlay(int word) {
  int* const data = ints(4);
  bytes_of_a_word<<<1, 64>>>(reinterpret_cast<char*>(data), data + word);
}

int main(int /*count*/, char** words) {
  const Cases cases{
      {"broadcast", [] { broadcast<<<1, 64>>>(on_device(std::vector(65, 7)), false); }},
      {"broadcast_right", [] { broadcast<<<1, 64>>>(on_device(std::vector(65, 7)), true); }},
      {"namesake", [] { gather_keep_from_mask<<<1, 64>>>(ints(65)); }},
      {"rounds", [] { rounds<<<1, 64>>>(ints(64), 3, false); }},
      {"rounds_right", [] { rounds<<<1, 64>>>(ints(64), 3, true); }},
      {"sum_in_a_block", [] { total<<<1, 64>>>(zeros(1), ones(), false); }},
      {"sum_in_a_block_right", [] { total<<<1, 64>>>(zeros(1), ones(), true); }},
      {"sum_of_blocks", [] { total<<<64, 1>>>(zeros(1), ones(), false); }},
      {"sum_of_blocks_right", [] { total<<<64, 1>>>(zeros(1), ones(), true); }},
      {"half_warps", [] { neighbours<<<1, 32>>>(ints(32), 0xFFFF); }},
      {"half_warps_right", [] { neighbours<<<1, 32>>>(ints(32), kWholeWarp); }},
      {"in_place", [] { shift_by_blocks(2, true); }},
      {"in_place_right", [] { shift_by_blocks(1, true), shift_by_blocks(2, false); }},
      {"widths", [] { overlay(0); }},
      {"widths_right", [] { overlay(1); }},
      {"scope", [] { scoped<<<2, 64>>>(ints(), false); }},
      {"scope_right", [] { scoped<<<2, 64>>>(ints(), true), scoped<<<1, 64>>>(ints(), false); }},
      {"plain_read", [] { count_and_look<<<1, 64>>>(ints(), ints(), false); }},
      {"plain_read_right", [] { count_and_look<<<1, 64>>>(ints(), ints(), true); }},
      {"no_release", [] { message<<<2, 1>>>(ints(), ints(), ints(), kAcquire); }},
      {"no_acquire", [] { message<<<2, 1>>>(ints(), ints(), ints(), kRelease); }},
      {"fence_scope", [] { message<<<2, 1>>>(ints(), ints(), ints(), kOfTheBlock); }},
      {"fences_right", [] { message<<<2, 1>>>(ints(), ints(), ints(), kBoth); }},
      {"relaxed",
       [] {
         ordered_message<cuda::memory_order_relaxed, cuda::memory_order_relaxed><<<2, 1>>>(ints(), ints(), ints());
       }},
      {"relaxed_right",
       [] {
         ordered_message<cuda::memory_order_release, cuda::memory_order_acquire><<<2, 1>>>(ints(), ints(), ints());
       }},
      {"unfenced_lock", [] { locked<<<4, 1>>>(ints(), ints(), 1, 0); }},
      {"two_locks", [] { locked<<<4, 1>>>(ints(2), ints(), 2, kBoth); }},
      {"lock_right", [] { locked<<<4, 64>>>(ints(), ints(), 1, kBoth); }},
      {"ticket", [] { last_block_sums<<<8, 64>>>(ints(8), zeros<unsigned>(1), ints(), 0); }},
      {"ticket_right", [] { last_block_sums<<<8, 64>>>(ints(8), zeros<unsigned>(1), ints(), kRelease); }},
      {"named", [] { named_barrier<<<1, 96>>>(ints(96), 64); }},
      {"named_right", [] { named_barrier<<<1, 96>>>(ints(96), 96); }},
      {"arrive", [] { arrive_early<<<1, 64>>>(ints(64), true); }},
      {"arrive_right", [] { arrive_early<<<1, 64>>>(ints(64), false); }},
      {"grid", [] { on_the_grid(false); }},
      {"grid_right", [] { on_the_grid(true); }},
      {"volatile_data", [] { volatile_maximum<<<1, 64>>>(rising(), false); }},
      {"volatile_data_right", [] { volatile_maximum<<<1, 64>>>(rising(), true); }},
      {"in_flight", [] { staged<<<1, 64>>>(ints(64), ints(64), false); }},
      {"in_flight_right", [] { staged<<<1, 64>>>(ints(64), ints(64), true); }},
      {"different_values", [] { raise_flag<<<4, 64>>>(ints(), 1); }},
      {"equal_values", [] { raise_flag<<<4, 64>>>(ints(), 0); }},
      {"unison_right", [] { in_unison<<<2, 256>>>(ints(512), 4); }},
      {"restated", [] { restated<<<1, 64>>>(ints(64), ints(64), false); }},
      {"restated_right", [] { restated<<<1, 64>>>(ints(64), ints(64), true); }},
      {"old_reduction",
       [] {
         int* const out = ints();
         old_reduction<<<1, 64>>>(out);
         say(on_host(out, 1)[0] == 2016);
       }},
      {"turns",
       [] {
         unsigned* const order = zeros<unsigned>(32);
         take_turns<<<8, 128>>>(order, zeros<unsigned>(1));
         for (const unsigned warp : on_host(order, 32)) std::printf("%u ", warp);
       }},
  };
  return run_case(cases, words[1]);
}
