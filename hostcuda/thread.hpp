// What a CUDA thread knows of its place in a launch, and how it waits for its block.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline thread_local constinit uint3 threadIdx{};
inline thread_local constinit uint3 blockIdx{};
inline thread_local constinit dim3 blockDim{};
inline thread_local constinit dim3 gridDim{};

namespace hostcuda {

inline thread_local constinit uint3 first_unstarted_thread{};

// Makes the caller the block's next unstarted thread. False when every thread has started.
inline bool start_next_thread() {
  uint3& next = first_unstarted_thread;
  if (next.z == blockDim.z) return false;
  threadIdx = next;
  if (++next.x == blockDim.x) {
    next.x = 0;
    if (++next.y == blockDim.y) {
      next.y = 0;
      ++next.z;
    }
  }
  return true;
}

// Returns once every other thread of the block has reached a barrier or ended.
void barrier();

}  // namespace hostcuda
