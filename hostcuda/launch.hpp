// What the rewriter turns `kernel<<<...>>>(...)` and `__shared__` into.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <typeinfo>

#include "hostcuda/thread.hpp"

namespace hostcuda {

struct Launch {
  const char* kernel;
  const char* file;
  int line;
  dim3 grid;
  dim3 block;
  std::size_t dynamic_shared_bytes;
};

// Runs the kernel as one thread after another, until none of the block is left unstarted.
using ThreadLoop = std::function<void()>;

// Why a GPU would refuse this launch, if it would.
std::optional<std::string> refusal(const Launch& launch);

// A program links exactly one back end: the full-speed one here, or the host device's checked one.
namespace backend {
void run(const Launch& launch, const ThreadLoop& loop);
void* allocate_shared(std::size_t bytes, const char* name);
void release_shared(void* memory);
// Called as each block starts, for each shared array that an earlier block has used.
void recycle_shared(void* memory, std::size_t bytes);

// Checked back end only: the first thread of a launch reports the kernel's stack frame.
extern bool awaiting_first_thread;
void first_thread_entered(const void* frame, const std::type_info& local_type);
}  // namespace backend

// The running block's instance of the shared variable that `key` stands for.
void* shared_memory(const void* key, std::size_t bytes, const char* name);
void* dynamic_shared_memory(const char* name);

// Declaration is a type that is unique to one `__shared__` declaration in one template instance.
template <class T, class Declaration>
T& shared(const char* name, Declaration /*unused*/) {
  static char key;
  return *static_cast<T*>(shared_memory(&key, sizeof(T), name));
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
Kernel<Call> kernel(const char* name, const char* file, int line, Call call) {
  return {{name, file, line, {}, {}, 0}, call};
}

}  // namespace hostcuda
