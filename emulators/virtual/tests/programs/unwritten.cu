// Reads of unwritten memory. A case's name with "_right" after it is its clean twin.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "cases.cuh"

constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// Only its first `written` elements are.
template <class T = float>
T* fresh(std::size_t count, std::size_t written = 0) {
  T* data = nullptr;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemset(data, 0, written * sizeof(T));
  return data;
}

__global__ void keep_largest(float* largest) { largest[threadIdx.x] = fmaxf(largest[threadIdx.x], 1); }  // [largest]

__global__ void count_up(int* count) { atomicAdd(count, 1); }  // [count]

__global__ void exchange(int* slot) { atomicExch(slot, 1); }

__global__ void set_bit(unsigned* mask) { *mask |= 4; }  // [bit]

__global__ void look_up(const int* indices, const float* table, float* out) {
  const int index = indices[threadIdx.x];  // [index]
  out[threadIdx.x] = table[index & 3];     // [look up]
}

__global__ void look_up_anywhere(const int* index, const float* table, float* out) { *out = table[*index]; }

__global__ void announce(const int* flag) {
  const int value = *flag;            // [flag]
  if (value == 3) printf("three\n");  // [announce]
}

__global__ void block_sum(float* out, unsigned filled, unsigned summed) {
  __shared__ float slots[64];
  if (threadIdx.x < filled) slots[threadIdx.x] = 1;
  __syncthreads();
  const float slot = slots[63 - threadIdx.x];  // [slot]
  float sum = 63 - threadIdx.x < summed ? slot : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(kWholeWarp, sum, step);
  if (threadIdx.x % 32 == 0) out[threadIdx.x / 32] = sum;  // [block sum]
}

__global__ void histogram(int* out, bool clears) {
  __shared__ int bins[4];
  if (clears && threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[threadIdx.x % 4], 1);  // [bin]
  __syncthreads();
  if (threadIdx.x < 4) out[threadIdx.x] = bins[threadIdx.x];  // [bins]
}

// The first block writes what the second does not.
__global__ void left_over(int* out, unsigned writers) {
  __shared__ volatile int value;
  if (blockIdx.x < writers) value = 1;
  out[blockIdx.x] = value + 1;  // [left over]
}

__device__ __noinline__ float doubled(float value) { return 2 * value; }

__global__ void own_array(float* out, int filled, int chosen) {
  float values[16];
#pragma unroll 1
  for (int index = 0; index < filled; ++index) values[index] = static_cast<float>(index);
  const float value = values[chosen];  // [own]
  *out = doubled(value);               // [own result]
}

__global__ void copy(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }  // [copy]

struct alignas(8) Padded {
  int number;
  char letter;
};

__global__ void fill_padded(Padded* all) {
  all->number = 1;
  all->letter = 'a';
}

__global__ void copy_padded(const long long* in, long long* out, int* byte, int shift) {
  const long long both = *in;  // [padded]
  *out = both;
  *byte = static_cast<int>(both >> shift & 0xFF) + 1;  // [field]
}

struct alignas(16) Point {
  float x, y, z;
};

__global__ void move_point(const Point* in, Point* out) {
  Point point = *in;
  point.x += 1;
  *out = point;
}

struct BitFields {
  unsigned low : 3, high : 29;
};

__global__ void set_low(BitFields* fields, unsigned value) { fields->low = value; }
__global__ void set_high(BitFields* fields, unsigned value) { fields->high = value; }

__global__ void add_pair(const __half2* in, __half* out, bool takes_high) {
  const __half2 pair = *in;  // [pair]
  const __half2 sum = __hadd2(pair, pair);
  *out = takes_high ? __high2half(sum) : __low2half(sum);  // [half]
}

__global__ void vote(const int* in, unsigned* out, unsigned counted) {
  const int own = in[threadIdx.x];  // [voter]
  const unsigned ayes = __ballot_sync(kWholeWarp, own != 0);
  if (threadIdx.x == 0) *out = __popc(ayes & counted);  // [votes]
}

// Each row of A decides its own row of the product.
__global__ void product(const __half* a, float* out, unsigned rows) {
  __shared__ __align__(16) __half tile[16][8];
  if (threadIdx.x < 16) __pipeline_memcpy_async(tile[threadIdx.x], a + 8 * threadIdx.x, 16);  // [rows]
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();
  const auto row = static_cast<unsigned>(__cvta_generic_to_shared(tile[threadIdx.x % 16]));
  float top = 0, bottom = 0;
  asm volatile(
      "{ .reg .b32 a<2>; .reg .f32 d<2>; ldmatrix.sync.aligned.m8n8.x2.shared.b16 {a0, a1}, [%2];"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, d0, %1, d1}, {a0, a1}, {%3}, {%4, %4, %4, %4}; }"
      : "=f"(top), "=f"(bottom)
      : "r"(row), "r"(0x3C003C00), "f"(0.0F)
      : "memory");
  out[threadIdx.x] = threadIdx.x / 4 + 8 < rows ? bottom : top;  // [product]
}

void copy_and_fetch(std::size_t fetched) {
  float* const out = zeros(32);
  copy<<<1, 32>>>(fresh(32, 30), out);
  on_host(out, fetched);
}

void copy_and_use(std::size_t written) {
  float* const copied = zeros(32);
  cudaMemcpy(copied, fresh(32, written), 32 * sizeof(float), cudaMemcpyDeviceToDevice);
  keep_largest<<<1, 32>>>(copied);
}

void use_padded(int shift) {
  auto* const padded = fresh<Padded>(1);
  auto* const out = fresh<long long>(1);
  fill_padded<<<1, 1>>>(padded);
  copy_padded<<<1, 1>>>(reinterpret_cast<long long*>(padded), out, zeros<int>(1), shift);
  on_host(out, 1);
}

__half2* half_written() { return reinterpret_cast<__half2*>(fresh<__half>(2, 1)); }

// Megabytes, with one element left out.
void large(std::size_t gap) {
  constexpr std::size_t kCount = 3 << 20, kAt = (2 << 20) + 1000;
  float* const data = fresh(kCount, kAt);
  cudaMemset(data + kAt + gap, 0, (kCount - kAt - gap) * sizeof(float));
  keep_largest<<<1, 64>>>(data + kAt - 40);
}

int main(int /*count*/, char** words) {
  const Cases cases{
      {"fmaxf", [] { keep_largest<<<1, 32>>>(fresh(32, 31)); }},
      {"fmaxf_right", [] { keep_largest<<<1, 32>>>(fresh(32, 32)); }},
      {"large", [] { large(1); }},
      {"large_right", [] { large(0); }},
      {"atomic", [] { count_up<<<1, 32>>>(fresh<int>(1)); }},
      {"atomic_right",
       [] {
         int* const slot = fresh<int>(1);
         exchange<<<1, 32>>>(slot);
         count_up<<<1, 32>>>(slot);
       }},
      {"bit", [] { set_bit<<<1, 1>>>(fresh<unsigned>(1)); }},
      {"bit_right", [] { set_bit<<<1, 1>>>(fresh<unsigned>(1, 1)); }},
      {"address", [] { look_up<<<1, 8>>>(fresh<int>(8, 5), zeros(4), zeros(8)); }},
      {"address_right", [] { look_up<<<1, 5>>>(fresh<int>(8, 5), zeros(4), zeros(8)); }},
      {"stray_address", [] { look_up_anywhere<<<1, 1>>>(fresh<int>(1), zeros(4), zeros(1)); }},
      {"branch", [] { announce<<<1, 1>>>(fresh<int>(1)); }},
      {"branch_right", [] { announce<<<1, 1>>>(fresh<int>(1, 1)); }},
      {"shared", [] { block_sum<<<1, 64>>>(zeros(2), 50, 51); }},
      {"shared_right", [] { block_sum<<<1, 64>>>(zeros(2), 50, 50); }},
      {"bins", [] { histogram<<<1, 64>>>(zeros<int>(4), false); }},
      {"bins_right", [] { histogram<<<1, 64>>>(zeros<int>(4), true); }},
      {"left_over", [] { left_over<<<2, 1>>>(zeros<int>(2), 1); }},
      {"left_over_right", [] { left_over<<<2, 1>>>(zeros<int>(2), 2); }},
      {"local", [] { own_array<<<1, 1>>>(zeros(1), 9, 9); }},
      {"local_right", [] { own_array<<<1, 1>>>(zeros(1), 9, 8); }},
      {"fetched", [] { copy_and_fetch(31); }},
      {"fetched_right", [] { copy_and_fetch(30), on_host(fresh(32, 1), 32); }},
      {"memcpy", [] { copy_and_use(31); }},
      {"memcpy_right", [] { copy_and_use(32); }},
      {"padding", [] { use_padded(40); }},
      {"padding_right", [] { use_padded(32); }},
      {"point_right",
       [] {
         auto* const out = fresh<Point>(1);
         move_point<<<1, 1>>>(reinterpret_cast<Point*>(fresh(4, 3)), out);
         on_host(out, 1);
       }},
      {"fields_right",
       [] {
         auto* const fields = fresh<BitFields>(1);
         set_low<<<1, 1>>>(fields, 1);
         set_high<<<1, 1>>>(fields, 2);
         count_up<<<1, 1>>>(reinterpret_cast<int*>(fields));
       }},
      {"halves", [] { add_pair<<<1, 1>>>(half_written(), zeros<__half>(1), true); }},
      {"halves_right", [] { add_pair<<<1, 1>>>(half_written(), zeros<__half>(1), false); }},
      {"ballot", [] { vote<<<1, 32>>>(fresh<int>(32, 8), zeros<unsigned>(1), 0x1FF); }},
      {"ballot_right", [] { vote<<<1, 32>>>(fresh<int>(32, 8), zeros<unsigned>(1), 0xFF); }},
      {"product", [] { product<<<1, 32>>>(fresh<__half>(128, 80), zeros(32), 11); }},
      {"product_right", [] { product<<<1, 32>>>(fresh<__half>(128, 80), zeros(32), 10); }},
  };
  return run_case(cases, words[1]);
}
