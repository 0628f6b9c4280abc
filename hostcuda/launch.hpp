// What the rewriter turns `kernel<<<...>>>(...)` and `__shared__` into.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "hostcuda/backend.hpp"

namespace hostcuda {

// What every GPU from Pascal to Hopper gives a block, and what an A100 gives one that asks.
constexpr std::size_t kSharedBytes = std::size_t{48} << 10;
constexpr std::size_t kOptInSharedBytes = std::size_t{163} << 10;

// Raises the limit on dynamic shared memory, for every kernel.
void allow_dynamic_shared(std::size_t bytes);

// Why a GPU would refuse this launch, if it would.
std::optional<std::string> refusal(const Launch& launch, std::size_t static_shared_bytes = 0);

// The first thread of a checked launch reports the kernel's name, bounds and stack frame.
HOSTCUDA_PER_CORE bool awaiting_first_thread = false;

// The running block's instance of a shared variable, which is known by the address of its description.
void* shared_memory(const SharedArray& array);
void* dynamic_shared_memory(const char* name);

// Declaration is a type that is unique to one `__shared__` declaration in one template instance.
template <class T, class Declaration>
T& shared(const char* name, Declaration /*unused*/) {
  static const SharedArray array{name, sizeof(T), {std::extent_v<T, 0>, std::extent_v<T, 1>, std::extent_v<T, 2>}};
  return *static_cast<T*>(shared_memory(array));
}

template <class Call>
struct Kernel {
  Launch launch;
  Call call;

  Kernel& configure(dim3 grid, dim3 block, std::size_t dynamic_shared_bytes = 0, const void* /*stream*/ = nullptr) {
    launch.grid = grid;
    launch.block = block;
    launch.dynamic_shared_bytes = dynamic_shared_bytes;
    return *this;
  }

  template <class... Arguments>
  void operator()(const Arguments&... arguments) const {
    backend::run(launch, [&] {
      while (start_next_thread()) call(arguments...);
    });
  }
};

template <class Call>
Kernel<Call> kernel(const char* name, Site site, Call call) {
  return {{name, site, {}, {}, 0}, call};
}

// cudaLaunchKernel may be given a kernel as void*. The rewriter has it remembered, with its type, where it is cast.
using Launcher = void (*)(const Launch& launch, const void* kernel, void** arguments);
void remember_launcher(const void* kernel, Launcher launcher);
void launch_remembered(const Launch& launch, const void* kernel, void** arguments);

template <class... Parameters, std::size_t... Index>
void launch_unpacked(const Launch& launch, void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
                     std::index_sequence<Index...> /*unused*/) {
  Kernel<decltype(kernel)>{launch, kernel}(*static_cast<Parameters*>(arguments[Index])...);
}

template <class... Parameters>
auto remembered(void (*kernel)(Parameters...)) {
  remember_launcher(reinterpret_cast<const void*>(kernel), [](const Launch& launch, const void* own, void** arguments) {
    launch_unpacked(launch, reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(own)), arguments,
                    std::index_sequence_for<Parameters...>());
  });
  return kernel;
}

}  // namespace hostcuda
