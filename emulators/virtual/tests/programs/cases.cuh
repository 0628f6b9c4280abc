// A program of named cases: its argument picks one, and it prints CUDA's last word on it.
#pragma once

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

using Cases = std::map<std::string, std::function<void()>>;

template <class T>
T* on_device(const std::vector<T>& values) {
  T* data = nullptr;
  cudaMalloc(&data, values.size() * sizeof(T));
  cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return data;
}

template <class T = float>
T* zeros(std::size_t count) {
  return on_device(std::vector<T>(count));
}

template <class T>
std::vector<T> on_host(const T* data, std::size_t count) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost);
  return values;
}

inline void say(const char* what, cudaError_t error) { std::printf("%s: %s\n", what, cudaGetErrorName(error)); }
inline void say(bool is_right) { std::puts(is_right ? "right" : "WRONG"); }

inline int run_case(const Cases& cases, const char* name) {
  cases.at(name)();
  const cudaError_t launched = cudaGetLastError();
  const cudaError_t finished = cudaDeviceSynchronize();
  say("end", launched != cudaSuccess ? launched : finished);
  return 0;
}
