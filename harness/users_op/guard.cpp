// Preloaded into a user's Python on the host. It gives each of PyTorch's CPU tensors a guarded address range, and says
// what is allocated and what strays. It needs only the C library, so it fits any version of PyTorch.
#include "harness/users_op/guard.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "harness/support/poison.hpp"

namespace recrash::guard {
namespace {

using Address = std::uintptr_t;

constexpr Address kPage = 4096;

struct Slot {
  Address data = 0, bytes = 0;
  bool live = false;
};

// No member has a constructor to run: the loader calls free before that could happen.
struct State {
  decltype(&::posix_memalign) next_memalign = nullptr;
  decltype(&::free) next_free = nullptr;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pid_t process = 0;  // 0 unless guarding
  int events = -1;
  Address base = 0, callers_from = 0, callers_to = 0;
  std::array<Slot, kSlots> slots = {};
  std::size_t next = 0;
  struct sigaction earlier_handler = {};
};
constinit State state;

void* as_pointer(Address address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

void say(const char* what, Address first, Address second, const char* text = "") {
  if (getpid() != state.process) return;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  std::array<char, 1200> line{};
  const int length = std::snprintf(line.data(), line.size(), "%s %ld.%09ld %lu %lu %.1000s\n", what, now.tv_sec,
                                   now.tv_nsec, first, second, text);
  while (write(state.events, line.data(), length) < 0 && errno == EINTR) {
  }
}

bool remap(Address from, Address bytes, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  return mmap(as_pointer(from), bytes, protection, flags, -1, 0) != MAP_FAILED;
}

Address pages_for(const Slot& slot) { return (slot.data % kPage + slot.bytes + kPage - 1) / kPage * kPage; }

// Pages cannot guard the few bytes on either side of a buffer, but a write there spoils their poison.
void check_margins(const Slot& slot) {
  const Address first = slot.data / kPage * kPage;
  const auto spoilt = [](Address at) {
    return *static_cast<std::uint8_t*>(as_pointer(at)) != (kPoison >> at % 2 * 8 & 0xFF);
  };
  for (Address at = first; at < first + pages_for(slot); ++at) {
    if (at == slot.data) at += slot.bytes;
    if (at < first + pages_for(slot) && spoilt(at)) return say("overwritten", at, 1);
  }
}

// The buffer ends as near to its last page's end as its alignment allows.
void* allocate(Address bytes, Address alignment) {
  for (std::size_t tried = 0; state.slots[state.next].live; ++tried, state.next = (state.next + 1) % kSlots) {
    if (tried == kSlots) return nullptr;
  }
  const Address first = state.base + state.next * kSlotBytes + kGuardBefore;
  const Slot slot{first + (kPage - bytes % kPage) % kPage / alignment * alignment, bytes, true};
  if (!remap(first, pages_for(slot), PROT_READ | PROT_WRITE)) return nullptr;
  madvise(as_pointer(first), pages_for(slot), MADV_HUGEPAGE);
  say("allocation", slot.data, bytes);
  fill_with_poison(as_pointer(first), pages_for(slot));
  state.slots[state.next] = slot;
  state.next = (state.next + 1) % kSlots;
  return as_pointer(slot.data);
}

void release(Slot& slot) {
  check_margins(slot);
  say("release", slot.data, 0);
  remap(slot.data / kPage * kPage, pages_for(slot), PROT_NONE);
  slot.live = false;
}

// Afterwards Python's own handler says which line it was on, and ends the process.
void on_fault(int signal, siginfo_t* about, void* context) {
  sigaction(signal, &state.earlier_handler, nullptr);
  if (about->si_code <= 0) {  // it was sent, and is no fault
    raise(signal);
    return;
  }
  const greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  Dl_info code{};
  dladdr(as_pointer(registers[REG_RIP]), &code);
  const char* const place = code.dli_sname != nullptr ? code.dli_sname : code.dli_fname;
  say(code.dli_sname != nullptr ? "stray_in_function" : "stray_in_file", reinterpret_cast<Address>(about->si_addr),
      registers[REG_ERR] >> 1 & 1, place != nullptr ? place : "");
}

[[gnu::constructor]] void find_next_functions() {
  state.next_memalign = reinterpret_cast<decltype(&::posix_memalign)>(dlsym(RTLD_NEXT, "posix_memalign"));
  state.next_free = reinterpret_cast<decltype(&::free)>(dlsym(RTLD_NEXT, "free"));
}

}  // namespace

// Only allocations by code between the two addresses are taken over. Returns whether there was room.
extern "C" bool recrash_guard_start(int events, Address callers_from, Address callers_to) {
  void* const base =
      mmap(nullptr, (kSlots + 1) * kSlotBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) return false;
  state.base = (reinterpret_cast<Address>(base) / kSlotBytes + 1) * kSlotBytes;
  state.events = events;
  state.callers_from = callers_from;
  state.callers_to = callers_to;
  struct sigaction handler = {};
  handler.sa_sigaction = on_fault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &state.earlier_handler);
  state.process = getpid();
  return true;
}

extern "C" void recrash_guard_stop() {
  pthread_mutex_lock(&state.mutex);
  for (const Slot& slot : state.slots) {
    if (slot.live) check_margins(slot);
  }
  state.process = 0;
  pthread_mutex_unlock(&state.mutex);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names for them are reserved

extern "C" int posix_memalign(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  const auto caller = reinterpret_cast<Address>(__builtin_return_address(0));
  if (state.process != 0 && caller >= state.callers_from && caller < state.callers_to && bytes > 0 &&
      alignment <= kPage) {
    if (bytes > kLargestBuffer) {
      say("too_large", 0, bytes);
      return ENOMEM;
    }
    pthread_mutex_lock(&state.mutex);
    *result = allocate(bytes, alignment);
    pthread_mutex_unlock(&state.mutex);
    if (*result != nullptr) return 0;
    say("unguarded", 0, bytes);
  }
  if (state.next_memalign == nullptr) find_next_functions();
  return state.next_memalign(result, alignment, bytes);
}

extern "C" void free(void* memory) noexcept {
  const Address slot = (reinterpret_cast<Address>(memory) - state.base) / kSlotBytes;
  if (state.base != 0 && slot < kSlots) {
    pthread_mutex_lock(&state.mutex);
    if (state.slots[slot].live) release(state.slots[slot]);
    pthread_mutex_unlock(&state.mutex);
  } else if (state.next_free != nullptr) {  // the little that is freed before this library starts is let go
    state.next_free(memory);
  }
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace recrash::guard
