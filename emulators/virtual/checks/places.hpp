// Where a thread is, in the words of a report.
#pragma once

#include "emulators/virtual/machine/execute.hpp"
#include "harness/events/outcome.hpp"

namespace recrash::vgpu {

// `gather`, of the symbol of `void ns::gather<float>(float*)`.
std::string kernel_name(std::string_view symbol);

// The innermost file:line that is the user's own, and not CUDA's, PyTorch's or Triton's; or else the innermost.
std::optional<std::string> source_of(const KernelProgram& program, const std::vector<ThreadPlace::Position>& stack);

// With its kernel, source, block and thread.
Fault fault_at(const KernelRun& run, const ThreadPlace& place);

OtherPlace as_other_place(const Fault& fault);

// "thread (3,0,0)"
std::string thread_name(const KernelRun& run, const ThreadPlace& place);

}  // namespace recrash::vgpu
