// For the tests of `recrash run`: a program that takes the steps that its arguments name, in turn.
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void fill(int* values, int count) {
  if (threadIdx.x < count) values[threadIdx.x] = 7;
}

__global__ void total(int* values, int count) {
  for (int i = 1; i < count; ++i) values[0] += values[i];
}

int main(int argc, char** argv) {
  int* values = nullptr;
  cudaMalloc(&values, 8 * sizeof(int));
  cudaMemset(values, 0, 8 * sizeof(int));
  for (int i = 1; i < argc; ++i) {
    const std::string step = argv[i];
    if (step == "fill") fill<<<1, 32>>>(values, 8);
    if (step == "overfill") fill<<<1, 32>>>(values, 9);
    if (step == "overread") total<<<1, 1>>>(values, 9);
    if (step == "total") {
      int sum = 0;
      total<<<1, 1>>>(values, 8);
      cudaMemcpy(&sum, values, sizeof sum, cudaMemcpyDeviceToHost);
      std::printf("%d\n", sum);
    }
    if (step == "describe") {
      int count = 0;
      cudaDeviceProp gpu{};
      cudaGetDeviceCount(&count);
      cudaGetDeviceProperties(&gpu, 0);
      std::printf("%d x %s, %zu MiB, sm_%d%d\n", count, gpu.name, gpu.totalGlobalMem >> 20, gpu.major, gpu.minor);
    }
    if (step == "need-1g" || step == "want-1g") {
      void* large = nullptr;
      if (cudaMalloc(&large, 1 << 30) != cudaSuccess && step == "need-1g") return 3;
      cudaFree(large);
    }
    cudaDeviceSynchronize();
  }
}
