// A library whose one kernel gives the macro VALUE.
__global__ void put(int* out) { *out = VALUE; }

extern "C" int value() {
  int* out = nullptr;
  cudaMallocManaged(&out, sizeof *out);
  put<<<1, 1>>>(out);
  cudaDeviceSynchronize();
  return *out;
}
