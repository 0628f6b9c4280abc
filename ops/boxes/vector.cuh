#pragma once

#include <cuda_runtime.h>

namespace recrash {

template <class Real>
struct Vector {
  Real x, y, z;

  friend __host__ __device__ Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend __host__ __device__ Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend __host__ __device__ Vector operator*(Vector a, Real s) { return {a.x * s, a.y * s, a.z * s}; }
  friend __host__ __device__ Vector operator/(Vector a, Real s) { return {a.x / s, a.y / s, a.z / s}; }
  friend __host__ __device__ Real dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  friend __host__ __device__ Real length(Vector a) { return sqrt(dot(a, a)); }
  friend __host__ __device__ Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
};

}  // namespace recrash
