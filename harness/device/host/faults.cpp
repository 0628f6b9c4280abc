#include "harness/device/host/faults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <csignal>
#include <vector>

#include "harness/device/host/symbols.hpp"
#include "harness/support/poison.hpp"
#include "harness/support/text.hpp"
#include "harness/worker/report.hpp"
#include "hostcuda/thread.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): UBSan's runtime has this, but GCC ships no header for it
extern "C" void __ubsan_get_current_report_data(const char** kind, const char** message, const char** file,
                                                unsigned* line, unsigned* column, char** address);

namespace recrash::host {
namespace {

struct Undefined {
  std::string kind, message, source;
  int64_t launch;  // 0 in host code
};

const char* running_kernel = nullptr;
int64_t launches = 0;
std::vector<Undefined> undefined;

int64_t current_launch() { return running_kernel != nullptr ? launches : 0; }

// A poisoned int32, scaled by an element's size, plus some place in the buffer.
bool is_poison_as_index(int64_t offset, int64_t buffer_bytes) {
  const auto explains = [&](int64_t size) {
    return offset >= kPoisonIndex * size && offset - kPoisonIndex * size < buffer_bytes;
  };
  return offset >= buffer_bytes && (explains(1) || explains(2) || explains(4) || explains(8));
}

Fault fault_here(std::optional<std::string> access) {
  Fault fault{.source = innermost_kernel_line(), .access = std::move(access)};
  if (running_kernel != nullptr) {
    fault.kernel = running_kernel;
    fault.block = {blockIdx.x, blockIdx.y, blockIdx.z};
    fault.thread = {threadIdx.x, threadIdx.y, threadIdx.z};
  }
  return fault;
}

[[noreturn]] void finish_with_access(Fault fault, const void* address, const std::optional<Buffer>& buffer,
                                     std::vector<std::string> causes = {}) {
  if (buffer) {
    const int64_t offset = static_cast<const std::byte*>(address) - buffer->data;
    if (!buffer->name.empty()) fault.buffer = buffer->name;
    fault.buffer_bytes = buffer->bytes;
    fault.byte_offset = offset;
    if (!buffer->live) causes.emplace_back("the buffer has been freed");
    if (is_poison_as_index(offset, buffer->bytes)) {
      causes.push_back(
          fmt::format("the index came from memory that was never written, which holds {:#x}", kPoisonIndex));
    }
  }
  if (const auto overflow = overflow_behind_fault()) causes.push_back(*overflow);
  if (!causes.empty()) fault.cause = fmt::to_string(fmt::join(causes, "; "));
  report_undefined_behaviour();
  finish(illegal_access(fault));
}

void on_segmentation_fault(int signal, siginfo_t* details, void* context) {
  const std::optional<Buffer> buffer = Arena::instance().owner(details->si_addr);
  if (running_kernel == nullptr && !buffer) {
    std::signal(signal, SIG_DFL);  // not a tensor's doing: the retried instruction ends the worker
    return;
  }
  // Only a page fault says which way the access went. A wild enough address gives another kind.
  constexpr greg_t kWrite = 2;
  const bool wrote = (static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & kWrite) != 0;
  const std::string access = wrote ? "write" : "read";
  finish_with_access(fault_here(buffer ? std::optional(access) : std::nullopt), details->si_addr, buffer);
}

void on_sanitizer_error() {
  const void* const start = __asan_get_report_address();
  const std::string kind = __asan_get_report_description();
  std::optional<Buffer> buffer = Arena::instance().owner(start);
  if (!buffer && running_kernel == nullptr)
    finish({Outcome::crashed, "AddressSanitizer found a " + kind + " outside any kernel"});
  if (!buffer) buffer = local_array_near(start);
  finish_with_access(fault_here(__asan_get_report_access_type() == 1 ? "write" : "read"), start, buffer);
}

void on_undefined_behaviour() {
  const char* kind = nullptr;
  const char* message = nullptr;
  const char* file = nullptr;
  unsigned line = 0;
  unsigned column = 0;
  char* address = nullptr;
  __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
  const Undefined found{kind, lower_case(std::string_view(message).substr(0, 1)) + (message + 1),
                        source_label(file, static_cast<int>(line)), current_launch()};
  if (found.kind == "misaligned-pointer-use" && running_kernel != nullptr) {
    finish_with_access(fault_here(std::nullopt), address, Arena::instance().owner(address),
                       {"the address is not aligned for its type"});
  }
  if (found.kind == "integer-divide-by-zero") {
    const char* const elsewhere = running_kernel != nullptr ? "; a GPU would carry on with an unspecified value" : "";
    finish({Outcome::crashed, fmt::format("integer division by zero at {}{}", found.source, elsewhere)});
  }
  undefined.push_back(found);
}

}  // namespace

void install_fault_handlers() {
  // A stack of its own, in case the fault is a fiber's stack running out.
  static std::vector<std::byte> handler_stack(4_MiB);
  const stack_t stack{handler_stack.data(), 0, handler_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
  sigaction(SIGBUS, &action, nullptr);
}

KernelScope::KernelScope(const char* kernel) {
  running_kernel = kernel;
  ++launches;
}

KernelScope::~KernelScope() { running_kernel = nullptr; }

const char* KernelScope::current() { return running_kernel; }

std::optional<std::string> overflow_behind_fault() {
  for (const bool here : {true, false}) {
    for (const Undefined& found : undefined) {
      if (found.kind != "signed-integer-overflow" || (here && found.launch != current_launch())) continue;
      return fmt::format("{}{}: {}", here ? "" : "earlier, at ", found.source, found.message);
    }
  }
  return std::nullopt;
}

void report_undefined_behaviour() {
  const std::string cause = overflow_behind_fault().value_or("");
  for (const Undefined& found : undefined) {
    if (running_kernel != nullptr && cause.ends_with(found.source + ": " + found.message)) continue;
    const char* const caveat =
        found.kind == "float-cast-overflow" ? "; a GPU saturates here, so its result may differ" : "";
    report(Note{fmt::format("{}: {}{}", found.source, found.message, caveat)});
  }
}

}  // namespace recrash::host

// The sanitizers' runtimes call these by name.
// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage)
extern "C" {
void __asan_on_error() { recrash::host::on_sanitizer_error(); }
void __ubsan_on_report() { recrash::host::on_undefined_behaviour(); }

// LibTorch is not instrumented, so the checks that need all code to be are off.
const char* __asan_default_options() {
  return "detect_leaks=0:detect_container_overflow=0:detect_odr_violation=0:detect_stack_use_after_return=0:"
         "alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:verify_asan_link_order=0:allocator_may_return_null=1:"
         "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:quarantine_size_mb=16:malloc_context_size=0";
}
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)
