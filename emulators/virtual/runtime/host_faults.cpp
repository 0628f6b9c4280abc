#include "emulators/virtual/runtime/host_faults.hpp"

#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

#include "emulators/virtual/runtime/driver.hpp"
#include "harness/events/kernel_names.hpp"

namespace recrash::vgpu {
namespace {

struct sigaction earlier_action;

void report_host_access(uint64_t address, const mcontext_t& machine) {
  alarm(30);  // what follows may want a lock that the faulting code holds
  Dl_info code{};
  dladdr(as_pointer(machine.gregs[REG_RIP]), &code);
  const std::string where = code.dli_sname != nullptr   ? kernel_instance(demangle(code.dli_sname))
                            : code.dli_fname != nullptr ? code.dli_fname
                                                        : "the program";
  const Fault fault{.access = (machine.gregs[REG_ERR] & 2) != 0 ? "write" : "read",
                    .cause = "host code in " + where + " uses a device pointer"};
  const DeviceMemory& memory = CudaDriver::instance().memory;
  const DeviceBuffer* const mapping = memory.mapping_at(address);
  const Diagnosis found =
      diagnose_device_access(memory, mapping != nullptr ? mapping->gpu : 0, fault, {address, 1}, {});
  log_finding({found.verdict, found.buffer_address});
  alarm(0);
}

void on_segmentation_fault(int signal, siginfo_t* details, void* context) {
  if (details->si_code > 0 && CudaDriver::instance().memory.is_device_address(as_address(details->si_addr))) {
    report_host_access(as_address(details->si_addr), static_cast<ucontext_t*>(context)->uc_mcontext);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {  // a handler that may mend the fault, as a JIT's does
    return earlier_action.sa_sigaction(signal, details, context);
  }
  sigaction(signal, &earlier_action, nullptr);
  if (details->si_code <= 0) raise(signal);  // a real fault comes again by itself
}

}  // namespace

void catch_host_faults() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action{};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &earlier_action);
  });
}

}  // namespace recrash::vgpu
