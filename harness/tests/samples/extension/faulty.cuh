// Each kernel has one defect, on the line that names it. Many blocks meet it, so that the first must be picked.
#pragma once

__constant__ float table[4];

__device__ __forceinline__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void tensor_overrun(const float* x, float* y, int n) {
  y[place() + (blockIdx.x > 40 ? n : 0)] = 1;  // tensor_overrun
}

__global__ void shared_overrun(const float* x, float* y, int n) {
  __shared__ float tile[32];
  tile[threadIdx.x + blockIdx.x] = x[place()];  // shared_overrun
  __syncthreads();
  y[place()] = tile[0];
}

__global__ void dynamic_overrun(const float* x, float* y, int n) {
  extern __shared__ float row[];
  y[place()] = row[threadIdx.x];  // dynamic_overrun
}

__global__ void local_overrun(const float* x, float* y, int n) {
  float own[4];
  for (int i = 0; i <= n / 512; ++i) own[i] = x[i];  // local_overrun
  y[place()] = own[threadIdx.x % 4];
}

__global__ void local_jump(const float* x, float* y, int n) {
  float own[4] = {x[0], x[1]};
  y[place()] = own[n];  // local_jump
}

__global__ void constant_overrun(const float* x, float* y, int n) {
  y[place()] = table[threadIdx.x];  // constant_overrun
}

__global__ void copy_overrun(const float* x, float* y, int n) {
  if (place() == 0) memcpy(y + 1, x, n * sizeof(float));  // copy_overrun
}

__global__ void misaligned(const float* x, float* y, int n) {
  const float4 four = reinterpret_cast<const float4*>(x + 1)[threadIdx.x];  // misaligned
  y[place()] = four.x + four.w;
}

__global__ void after_free(const float* x, float* y, int n) {
  y[place()] = __ldg(x + place());  // after_free
}

__global__ void queue_overrun(const float* x, float* y, int n) {
  y[1 + atomicAdd(reinterpret_cast<int*>(y), 2)] = 1;  // queue_overrun
}

__global__ void skipped_barrier(const float* x, float* y, int n) {
  if (threadIdx.x < 20) __syncthreads();  // skipped_barrier
  y[place()] = 1;
}

__global__ void two_barriers(const float* x, float* y, int n) {
  if (threadIdx.x < 20) {
    __syncthreads();  // two_barriers
  } else {
    __syncthreads();
  }
}

__global__ void wrong_mask(const float* x, float* y, int n) {
  if (threadIdx.x < 16) y[place()] = __shfl_sync(0xffffffff, x[place()], 0);  // wrong_mask
  __syncthreads();
}

__global__ void assertion(const float* x, float* y, int n) {
  CUDA_KERNEL_ASSERT(place() < 100);  // assertion
}

__global__ void unwritten(const float* x, float* y, int n) {
  if (place() != 77) y[place()] = 1;
}

__global__ void early_return(const float* x, float* y, int n) {
  y[place()] = 1;
  if (threadIdx.x >= 20) return;
  __syncthreads();
}

__global__ void __launch_bounds__(16) over_bounds(const float* x, float* y, int n) {}
