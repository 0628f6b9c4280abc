// Runs ATen's CUDA ops on the CPU, for the virtual GPU. This is the library's only translation unit. It is compiled on
// first use against the user's own PyTorch, and loaded by the runtime.

// Without this, ATen's headers declare every op, which doubles the time to compile.
#define AT_PER_OPERATOR_HEADERS

#include <ATen/Context.h>

#include "emulators/virtual/aten/allocator_trace.hpp"
#include "emulators/virtual/aten/host_kernel.hpp"
#include "emulators/virtual/aten/routes.hpp"

// Its header would bring in all of TorchScript.
namespace torch::jit {
TORCH_API void overrideCanFuseOnGPU(bool value);
}

namespace recrash::vgpu {
namespace {

using c10::DispatchKey;
using c10::KernelFunction;

// An op with no CPU kernel has its composite one under the CPU's key, and that works on any device.
void run_composite(const c10::OperatorHandle& op, IValues* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), stack);
}

void decline(const c10::OperatorHandle& op, IValues* stack) {
  torch::jit::drop(*stack, op.schema().arguments().size());
  stack->emplace_back(false);
}

void refuse(const c10::OperatorHandle& op, IValues* /*stack*/) {
  refuse_op(c10::toString(op.operator_name()), "Use a dense, unfused and unquantized form of it, or a real GPU.");
}

void replace_kernel(const c10::OperatorName& op, DispatchKey key, KernelFunction kernel) {
  // These are never destroyed: ops may run until the process's last destructor.
  static auto* registrations = new std::vector<c10::RegistrationHandleRAII>;
  registrations->push_back(c10::Dispatcher::singleton().registerImpl(op, key, std::move(kernel), std::nullopt, nullptr,
                                                                     "registered by recrash's virtual GPU"));
}

void reroute(const c10::OperatorHandle& op, DispatchKey key, OpRoute route) {
  const auto use = [&](KernelFunction kernel) { replace_kernel(op.operator_name(), key, std::move(kernel)); };
  switch (route) {
    case OpRoute::kUntouched:
      return;
    case OpRoute::kHost:
      return use(KernelFunction::makeFromBoxedKernel(
          c10::BoxedKernel::makeFromFunctor(std::make_unique<HostKernel>(op, key))));
    case OpRoute::kComposite:
      return use(KernelFunction::makeFromBoxedFunction<run_composite>());
    case OpRoute::kDeclined:
      return use(KernelFunction::makeFromBoxedFunction<decline>());
    case OpRoute::kRefused:
      return use(KernelFunction::makeFromBoxedFunction<refuse>());
  }
}

struct MutedWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void install() {
  MutedWarnings muted;
  const c10::WarningUtils::WarningHandlerGuard no_warning_of_overrides(&muted);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!name.name.starts_with("aten::")) continue;
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (!op) continue;
    reroute(*op, DispatchKey::CUDA, dense_route(*op));
    for (const DispatchKey key : {DispatchKey::SparseCUDA, DispatchKey::SparseCsrCUDA, DispatchKey::NestedTensorCUDA}) {
      reroute(*op, key, layout_route(*op, key));
    }
  }
  // Recurrent layers then run cell by cell, whatever torch.backends.cudnn says.
  for (const char* question : {"aten::cudnn_is_acceptable", "aten::_use_cudnn_rnn_flatten_weight"}) {
    reroute(dispatcher.findSchemaOrThrow(question, ""), DispatchKey::CompositeImplicitAutograd, OpRoute::kDeclined);
  }
  torch::jit::overrideCanFuseOnGPU(false);  // The fuser compiles its kernels to machine code, with no PTX.
  c10::SetCPUAllocator(new ResultAllocator);
}

}  // namespace
}  // namespace recrash::vgpu

void recrash_aten_install() { recrash::vgpu::install(); }

bool recrash_aten_follow_allocator() { return recrash::vgpu::follow_caching_allocator(); }
