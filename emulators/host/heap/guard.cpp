// Preloaded into a user's Python on the host. It puts each of PyTorch's CPU tensors in a guarded heap, and reports
// what is allocated and what strays. It needs only the C library, so it fits any version of PyTorch.
#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "emulators/host/heap/guarded_heap.hpp"
#include "emulators/host/heap/poison_pages.hpp"
#include "harness/base/sizes.hpp"

namespace recrash::guard {
namespace {

using Address = GuardedHeap::Address;
using Block = GuardedHeap::Block;

constexpr Address kPage = GuardedHeap::kPage;

// No member has a constructor to run: the loader calls free before that could happen.
struct State {
  decltype(&::posix_memalign) next_memalign = nullptr;
  decltype(&::free) next_free = nullptr;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pid_t process = 0;  // 0 unless guarding
  int events = -1;
  std::uint16_t margin = kPoison;
  Address callers_from = 0, callers_to = 0;
  GuardedHeap heap;
  struct sigaction earlier_handler = {};
};
constinit State state;

// Sends one of the events of harness/events/protocol.hpp. `format` gives all of its fields but the time.
[[gnu::format(printf, 1, 2)]] void send(const char* format, ...) {
  if (getpid() != state.process) return;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  std::array<char, 2400> line{};
  int length = std::snprintf(line.data(), line.size(), R"({"seconds":%ld.%09ld,)", now.tv_sec, now.tv_nsec);
  std::va_list values;
  va_start(values, format);
  length += std::vsnprintf(line.data() + length, line.size() - length, format, values);
  va_end(values);
  length += std::snprintf(line.data() + length, line.size() - length, "}\n");
  while (write(state.events, line.data(), length) < 0 && errno == EINTR) {
  }
}

// Its first 1,000 bytes, with a question mark for each that JSON might not take as it is.
std::array<char, 1001> plain_text(const char* text) {
  std::array<char, 1001> plain{};
  for (std::size_t at = 0; text != nullptr && text[at] != '\0' && at + 1 < plain.size(); ++at)
    plain[at] = text[at] < ' ' || text[at] == '"' || text[at] == '\\' ? '?' : text[at];
  return plain;
}

void send_stray(Address address, bool write, bool found_late, const Dl_info& code = {}) {
  const auto word = [](bool value) { return value ? "true" : "false"; };
  const Block* const owner = state.heap.owner(address);
  const char* const folder_end = code.dli_fname != nullptr ? std::strrchr(code.dli_fname, '/') : nullptr;
  send(R"("event":"stray_access","address":%lu,"write":%s,"found_late":%s,"buffer":%lu,)"
       R"("only_nearest":%s,"function":"%s","file":"%s")",
       address, word(write), word(found_late), owner != nullptr ? owner->data : 0,
       word(owner != nullptr && state.heap.is_only_nearest(*owner, address)), plain_text(code.dli_sname).data(),
       plain_text(folder_end != nullptr ? folder_end + 1 : code.dli_fname).data());
}

void send_if_touched(const std::optional<GuardedHeap::Touch>& touch) {
  if (touch) send_stray(touch->address, touch->written, true);
}

// Pages cannot guard the few bytes on either side of a buffer, but a write there changes their poison.
void check_margins(const Block& block) {
  const auto check = [](Address from, Address to) {
    const auto differs = [](Address at) {
      return *static_cast<std::uint8_t*>(GuardedHeap::pointer(at)) ^ (state.margin >> at % 2 * 8 & 0xFF);
    };
    while (from < to && from % 8 != 0 && differs(from) == 0) ++from;
    while (from + 8 <= to && from % 8 == 0 && is_poison(GuardedHeap::pointer(from), 8, state.margin)) from += 8;
    while (from < to && differs(from) == 0) ++from;
    if (from != to) send_stray(from, true, false);
  };
  check(block.first_page(), block.data);
  check(block.data + block.bytes, block.first_page() + block.page_bytes());
}

void fill_margin(Address from, Address to) {
  const std::uint16_t pattern = state.margin;
  if (from % 2 == 1) *static_cast<std::uint8_t*>(GuardedHeap::pointer(from++)) = pattern >> 8;
  std::fill_n(static_cast<std::uint16_t*>(GuardedHeap::pointer(from)), (to - from) / 2, pattern);
}

// The buffer ends as near to its last page's end as its alignment allows.
void* allocate(Address bytes, Address alignment) {
  const Block* const block = state.heap.allocate(bytes, (kPage - bytes % kPage) % kPage / alignment * alignment, true);
  if (block == nullptr) {
    send(R"("event":"no_room","bytes":%lu)", std::min<Address>(bytes, kLargestSize));
    return nullptr;
  }
  // The id is negative, since the host device's count up from 0.
  send(R"("event":"allocation","id":-%lu,"bytes":%lu,"made_by":"")", block->data, bytes);
  poison_pages(GuardedHeap::pointer(block->first_page()), block->page_bytes());
  fill_margin(block->first_page(), block->data);
  fill_margin(block->data + bytes, block->first_page() + block->page_bytes());
  return GuardedHeap::pointer(block->data);
}

void release(Block& block) {
  check_margins(block);
  send_if_touched(state.heap.release(block));
  send(R"("event":"release","id":-%lu)", block.data);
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
  dladdr(GuardedHeap::pointer(registers[REG_RIP]), &code);
  send_stray(reinterpret_cast<Address>(about->si_addr), (registers[REG_ERR] & 2) != 0, false, code);
}

[[gnu::constructor]] void find_next_functions() {
  state.next_memalign = reinterpret_cast<decltype(&::posix_memalign)>(dlsym(RTLD_NEXT, "posix_memalign"));
  state.next_free = reinterpret_cast<decltype(&::free)>(dlsym(RTLD_NEXT, "free"));
}

}  // namespace

// Takes over the allocations of code between the two addresses. It leaves room for the host device, which a module
// from `recrash build` may yet load. Returns whether there was room.
extern "C" bool recrash_guard_start(int events, Address callers_from, Address callers_to, bool for_float64) {
  if (!state.heap.reserve()) return false;
  choose_poison();
  state.margin = for_float64 || poison_in_use != kPoison ? poison_in_use : kMarginPoison;
  state.events = events;
  state.callers_from = callers_from;
  state.callers_to = callers_to;
  state.process = getpid();
  return true;
}

// Called once it is known that the host device is not in this process. Returns whether there was room.
extern "C" bool recrash_guard_catch_faults() {
  pthread_mutex_lock(&state.mutex);
  const bool widened = state.heap.widen();
  pthread_mutex_unlock(&state.mutex);
  struct sigaction handler = {};
  handler.sa_sigaction = on_fault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &state.earlier_handler);
  return widened;
}

extern "C" bool recrash_guard_holds(Address address) { return state.heap.owner(address) != nullptr; }

extern "C" void recrash_guard_stop() {
  pthread_mutex_lock(&state.mutex);
  state.heap.for_each_live(check_margins);
  send_if_touched(state.heap.find_touch());
  state.process = 0;
  pthread_mutex_unlock(&state.mutex);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names for them are reserved

extern "C" int posix_memalign(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  const auto caller = reinterpret_cast<Address>(__builtin_return_address(0));
  if (state.process != 0 && caller >= state.callers_from && caller < state.callers_to && bytes > 0 &&
      alignment <= kPage) {
    pthread_mutex_lock(&state.mutex);
    *result = allocate(bytes, alignment);
    pthread_mutex_unlock(&state.mutex);
    return *result != nullptr ? 0 : ENOMEM;
  }
  if (state.next_memalign == nullptr) find_next_functions();
  return state.next_memalign(result, alignment, bytes);
}

extern "C" void free(void* memory) noexcept {
  if (Block* const block = state.heap.owner(reinterpret_cast<Address>(memory))) {
    pthread_mutex_lock(&state.mutex);
    if (block->live) release(*block);
    pthread_mutex_unlock(&state.mutex);
  } else if (state.next_free != nullptr) {  // the little that is freed before this library starts is let go
    state.next_free(memory);
  }
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace recrash::guard
