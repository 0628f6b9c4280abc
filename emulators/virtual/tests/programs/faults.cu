// Faults, each beside a twin that has none. A comment in brackets marks a line that a test expects to be named.
#include <cassert>

#include "cases.cuh"

__device__ float fetch(const float* values, long index) { return values[index]; }  // [fetch]

__global__ void shifted(const float* in, float* out, long by) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  out[index] = fetch(in, index + by);
}

__global__ void by_difference(float* first, float* second) { first[threadIdx.x + (second - first)] = 1; }

__global__ void count_up(int* counts, int at) { atomicAdd(&counts[at], 1); }  // [atomic]

__global__ void wrapped(float* out, int row, int width) {
  const int index = row * width + threadIdx.x;  // [product]
  out[index] = 1;                               // [wrapped]
}

__global__ void shared_arrays(float* out, int by) {
  __shared__ float first[32];
  __shared__ float second[32];
  second[threadIdx.x] = 1;
  first[threadIdx.x + by] = 2;  // [shared]
  __syncthreads();
  out[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}

__global__ void dynamic_shared(float* out) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = 1;  // [dynamic]
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

__global__ void own_arrays(float* out, int filled, int read) {
  float first[10];
  float second[10];
  for (int index = 0; index < 10; ++index) second[index] = out[index];
  for (int index = 0; index < filled; ++index) first[index] = out[index];  // [own]
  out[0] = first[read] + second[read];
}

__device__ __noinline__ void fill(float* values, int count) {
  for (int index = 0; index < count; ++index) values[index] = index;  // [passed]
}

__global__ void passed_arrays(float* out, int count) {
  float first[8];
  float second[8];
  fill(first, count);
  fill(second, 8);
  *out = first[count / 2] + second[count / 2];
}

__constant__ float table[4];
__global__ void look_up(float* out, int index) { *out = table[index]; }  // [constant]

__global__ void whole_vector(const float* in, float4* out) { *out = *reinterpret_cast<const float4*>(in); }  // [vector]

__global__ void follow(float* const* pointers, int index) { pointers[threadIdx.x][index] = 1; }  // [loaded]

// Which thread gets the place past the end depends on the order of the blocks.
__global__ void append(int* count, int* list) { list[atomicAdd(count, 1)] = blockIdx.x; }  // [append]

// Every block from `first_bad` on faults, and the later ones sooner.
__global__ void late_and_early(float* out, int first_bad) {
  float x = out[0];
  for (int turn = 0; turn < (blockIdx.x == first_bad ? 3'000'000 : 20'000); ++turn) x = x * x + 1;
  out[blockIdx.x < first_bad ? 1 : 2 + blockIdx.x] = x;  // [order]
}

__global__ void split_barrier(float* out, int split) {
  if (threadIdx.x < split) {
    out[threadIdx.x] = 1;
    __syncthreads();  // [barrier]
    out[64 + threadIdx.x] = out[0];
  } else {
    atomicAdd(out + 128, 1);
    __syncthreads();
    atomicAdd(out + 129, 1);
  }
}

__global__ void partial_shuffle(float* out, unsigned mask) {
  if (threadIdx.x < 16) out[threadIdx.x] = __shfl_sync(mask, out[threadIdx.x], 0);  // [mask]
  __syncthreads();
}

__global__ void never_met(int other) {
  const int barrier = threadIdx.x < 32 ? 1 : other;
  asm volatile("bar.sync %0, 64;" ::"r"(barrier));  // [deadlock]
}

__global__ void insist(int value) { assert(value < 3); }  // [assert]

__device__ int descend(int depth) { return depth == 0 ? 0 : descend(depth - 1) * 3 ^ depth; }
__global__ void recurse(int* out, int depth) { *out = descend(depth); }

__global__ void on_heap(int index, int** kept) {
  *kept = static_cast<int*>(malloc(16));
  (*kept)[index] = 1;  // [heap]
}

__global__ void __launch_bounds__(64) bounded() {}

__global__ void many_registers(float* data, int turns) {
  data += 100 * threadIdx.x;
  float held[100];
#pragma unroll
  for (int index = 0; index < 100; ++index) held[index] = data[index];
  for (int turn = 0; turn < turns; ++turn) {
#pragma unroll
    for (int index = 0; index < 100; ++index) held[index] += held[(index + 7) % 100];
  }
#pragma unroll
  for (int index = 0; index < 100; ++index) data[index] = held[index];
}

__global__ void hungry(char* out, int index) {
  volatile char own[65536];
  own[index] = 1;
  *out = own[index];
}

__global__ void textured(float* out, cudaTextureObject_t texture) {
  if (texture != 0) *out = tex1Dfetch<float>(texture, 0);  // [texture]
}

void freed() {
  float* const gone = zeros(32);
  cudaFree(gone);
  shifted<<<1, 32>>>(gone, zeros(32), 0);
}

void on_other_gpu(bool as_peer) {
  cudaSetDevice(1);
  const float* const far = zeros(32);
  cudaSetDevice(0);
  if (as_peer) cudaDeviceEnablePeerAccess(1, 0);
  shifted<<<1, 32>>>(far, zeros(32), 0);
}

void on_dead_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamDestroy(stream);
  bounded<<<1, 1, 0, stream>>>();
}

void opted_in(int bytes) {
  say("opting in", cudaFuncSetAttribute(dynamic_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  dynamic_shared<<<1, 32, bytes>>>(zeros(32));
}

void surfacing() {
  float* const data = zeros(32);
  for (const long by : {1, 0, 0}) {
    shifted<<<1, 32>>>(data, data, by);
    say("launch", cudaGetLastError());
  }
  say("free", cudaFree(data));
}

int main(int /*count*/, char** words) {
  std::vector<float> host(64);
  float* pinned = nullptr;
  cudaMallocHost(&pinned, 128);
  const Cases cases{
      {"within", [] { shifted<<<4, 64>>>(zeros(256), zeros(256), 0); }},
      {"past_end", [] { shifted<<<4, 64>>>(zeros(250), zeros(256), 0); }},
      {"before_start", [] { shifted<<<1, 32>>>(zeros(32), zeros(32), -1); }},
      {"into_another",
       [] {
         float *a = zeros(32), *b = zeros(32);
         shifted<<<1, 32>>>(a, zeros(32), b - a);
       }},
      {"difference", [] { by_difference<<<1, 32>>>(zeros(32), zeros(32)); }},
      {"freed", freed},
      {"null", [] { shifted<<<1, 32>>>(nullptr, zeros(32), 0); }},
      {"host_pointer", [&] { shifted<<<1, 32>>>(host.data(), zeros(32), 0); }},
      {"pinned", [&] { shifted<<<1, 32>>>(pinned, zeros(32), 0); }},
      {"other_gpu", [] { on_other_gpu(false); }},
      {"peer", [] { on_other_gpu(true); }},
      {"atomic", [] { count_up<<<1, 1>>>(zeros<int>(4), 4); }},
      {"wrapped", [] { wrapped<<<1, 1>>>(zeros(4), 70000, 40000); }},
      {"shared", [] { shared_arrays<<<1, 32>>>(zeros(32), 1); }},
      {"shared_jump", [] { shared_arrays<<<1, 32>>>(zeros(32), -64); }},
      {"shared_within", [] { shared_arrays<<<1, 32>>>(zeros(32), 0); }},
      {"dynamic", [] { dynamic_shared<<<1, 32, 32>>>(zeros(32)); }},
      {"dynamic_within", [] { dynamic_shared<<<1, 32, 128>>>(zeros(32)); }},
      {"own", [] { own_arrays<<<1, 1>>>(zeros(32), 11, 0); }},
      {"own_within", [] { own_arrays<<<1, 1>>>(zeros(32), 10, 9); }},
      {"passed", [] { passed_arrays<<<1, 1>>>(zeros(1), 9); }},
      {"passed_within", [] { passed_arrays<<<1, 1>>>(zeros(1), 8); }},
      {"dead_stream", on_dead_stream},
      {"constant", [] { look_up<<<1, 1>>>(zeros(1), 4); }},
      {"misaligned", [] { whole_vector<<<1, 1>>>(zeros(8) + 1, zeros<float4>(1)); }},
      {"vector_tail", [] { whole_vector<<<1, 1>>>(zeros(3), zeros<float4>(1)); }},
      {"loaded", [] { follow<<<1, 2>>>(on_device<float*>({zeros(8), zeros(4)}), 4); }},
      {"loaded_within", [] { follow<<<1, 2>>>(on_device<float*>({zeros(8), zeros(4)}), 3); }},
      {"append", [] { append<<<4000, 32>>>(zeros<int>(1), zeros<int>(100'000)); }},
      {"order", [] { late_and_early<<<64, 1>>>(zeros(2), 20); }},
      {"barrier", [] { split_barrier<<<1, 64>>>(zeros(130), 32); }},
      {"barrier_for_all", [] { split_barrier<<<1, 64>>>(zeros(130), 64); }},
      {"mask_too_wide", [] { partial_shuffle<<<1, 32>>>(zeros(32), 0xFFFFFFFF); }},
      {"mask_too_narrow", [] { partial_shuffle<<<1, 32>>>(zeros(32), 0xFF); }},
      {"mask_right", [] { partial_shuffle<<<1, 32>>>(zeros(32), 0xFFFF); }},
      {"deadlock", [] { never_met<<<1, 64>>>(2); }},
      {"met", [] { never_met<<<1, 64>>>(1); }},
      {"assert", [] { insist<<<1, 1>>>(3); }},
      {"recursion", [] { recurse<<<1, 1>>>(zeros<int>(1), 10); }},
      {"endless_recursion", [] { recurse<<<1, 1>>>(zeros<int>(1), -1); }},
      {"heap", [] { on_heap<<<1, 1>>>(4, zeros<int*>(1)); }},
      {"empty_grid", [] { bounded<<<0, 32>>>(); }},
      {"launch_bounds", [] { bounded<<<1, 128>>>(); }},
      {"registers", [] { many_registers<<<1, 1024>>>(zeros(102400), 1); }},
      {"registers_enough", [] { many_registers<<<1, 256>>>(zeros(25600), 1); }},
      {"no_opt_in", [] { dynamic_shared<<<1, 32, 100'000>>>(zeros(32)); }},
      {"opted_in", [] { opted_in(100'000); }},
      {"hungry", [] { hungry<<<1, 1>>>(zeros<char>(1), 5); }},
      {"copy", [&] { cudaMemcpy(zeros(63), host.data(), 256, cudaMemcpyHostToDevice); }},
      {"copy_to_pinned", [&] { cudaMemcpy(pinned, zeros(64), 256, cudaMemcpyDeviceToHost); }},
      {"fill", [] { cudaMemset(zeros(8) + 1, 0, 32); }},
      {"host_reads", [] { std::printf("%f\n", zeros(8)[3]); }},
      {"surfacing", surfacing},
      {"texture", [] { textured<<<1, 1>>>(zeros(1), 1); }},
      {"texture_unreached", [] { textured<<<1, 1>>>(zeros(1), 0); }},
      {"graph", [] { cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal); }},
  };
  return run_case(cases, words[1]);
}
