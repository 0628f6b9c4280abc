// CUDA's atomic functions. Each returns the value that it found.
#pragma once

#include <atomic>
#include <type_traits>

namespace hostcuda {

template <class T, class Change>
__attribute__((always_inline)) inline T update(T* address, Change change) {
#ifdef HOSTCUDA_CHECKED
  // One OS thread runs a checked launch, and AddressSanitizer sees plain accesses best.
  const T found = *address;
  *address = change(found);
#else
  const std::atomic_ref<T> cell(*address);
  T found = cell.load(std::memory_order_relaxed);
  while (!cell.compare_exchange_weak(found, change(found), std::memory_order_relaxed)) {
  }
#endif
  return found;
}

}  // namespace hostcuda

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return hostcuda::update(address, [=](T found) -> T { return found + value; });
}

template <class T>
T atomicMin(T* address, std::type_identity_t<T> value) {
  return hostcuda::update(address, [=](T found) { return value < found ? value : found; });
}

template <class T>
T atomicOr(T* address, std::type_identity_t<T> value) {
  return hostcuda::update(address, [=](T found) -> T { return found | value; });
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return hostcuda::update(address, [=](T found) { return found == expected ? value : found; });
}
