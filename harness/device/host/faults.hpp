// Turns what the sanitizers and the MMU catch into verdicts.
#pragma once

#include <optional>
#include <string>

namespace recrash::host {

void install_fault_handlers();

// While one exists, a fault is blamed on its kernel and on the running thread.
class KernelScope {
 public:
  explicit KernelScope(const char* kernel);
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;
  ~KernelScope();

  // Null outside any kernel.
  static const char* current();
};

// The first signed overflow in the running kernel; failing that, the first in the whole execution.
std::optional<std::string> overflow_behind_fault();

// Reports, as notes, undefined arithmetic that led to no fault. A GPU may compute something else there.
void report_undefined_behaviour();

}  // namespace recrash::host
