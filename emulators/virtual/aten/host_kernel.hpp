// The one kernel that stands in for ATen's CUDA kernels.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/ScopeExit.h>

#include "emulators/virtual/aten/admission.hpp"
#include "emulators/virtual/aten/generators.hpp"
#include "emulators/virtual/aten/host_views.hpp"
#include "emulators/virtual/aten/operands.hpp"
#include "emulators/virtual/aten/oversized_results.hpp"
#include "emulators/virtual/aten/substitutes/table.hpp"
#include "emulators/virtual/aten/transfers.hpp"

namespace recrash::vgpu {

// The GPU of the first CUDA tensor, or else the one that a factory was asked for.
inline c10::Device device_of(const OpCall& call) {
  std::optional<c10::Device> device;
  for (const IValue& argument : call.arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      if (!device && tensor.is_cuda()) device = tensor.device();
    });
  }
  if (device) return *device;
  at::globalContext().lazyInitDevice(at::kCUDA);
  const bool chosen = call.has("device") && call["device"].isDevice() && call["device"].toDevice().has_index();
  return chosen ? call["device"].toDevice() : c10::Device(at::kCUDA, c10::cuda::current_device());
}

// Whether the host needs something that the device computes, so that on a card the call would wait for it.
inline bool waits_for_device(const OpCall& call) {
  const std::string_view name = base_name(call.op);
  if (name == "copy") {
    const Tensor to = call.tensor("self");
    return to.is_cuda() != call.tensor("src").is_cuda() && to.numel() > 0 && !call["non_blocking"].toBool();
  }
  if (name == "index") {
    bool has_mask = false;
    for_each_tensor(call["indices"],
                    [&](const Tensor& index) { has_mask |= index.is_cuda() && index.itemsize() == 1; });
    return has_mask;
  }
  if (name == "repeat_interleave") return call["output_size"].isNone();
  return call.op.hasTag(at::Tag::dynamic_output_shape) || call.op.hasTag(at::Tag::data_dependent_output) ||
         name == "_unique";
}

class HostKernel final : public c10::OperatorKernel {
 public:
  HostKernel(const c10::OperatorHandle& op, c10::DispatchKey key)
      : pytorchs_own_(op.getComputedKernelForDispatchKey(key)),
        substitute_(substitute_for(op.operator_name())),
        widening_(widening_of(base_name(op))),
        type_rule_(type_rule_of(base_name(op))),
        is_copy_(base_name(op) == "copy"),
        is_zero_(base_name(op) == "zero"),
        uses_every_element_(uses_every_element(op)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, IValues* stack) const {
    const auto first = stack->end() - static_cast<std::ptrdiff_t>(op.schema().arguments().size());
    const OpCall call{op, {first, stack->end()}};
    const c10::Device device = device_of(call);
    if (!runs_on_host(call, device)) return pytorchs_own_.callBoxed(op, keys, stack);

    stack->erase(first, stack->end());
    const c10::DeviceGuard guard(device);
    if (try_transfer(call)) {
      stack->push_back(call.arguments[0]);
    } else {
      count_launch();
      for (IValue& result : run_reported(call, device)) stack->push_back(std::move(result));
      if (type_rule_ == TypeRule::kCublasProduct) reserve_blas_workspace();
    }
    if (waits_for_device(call)) wait_for_stream();
  }

 private:
  bool runs_on_host(const OpCall& call, c10::Device device) const {
    // A zero tensor has no memory, and copy_ launches nothing of its own for one.
    if (is_copy_) return !call.tensor("self")._is_zerotensor() && !call.tensor("src")._is_zerotensor();
    return cuda_accepts_devices(call, device) && cuda_accepts_types(call, type_rule_);
  }

  bool try_transfer(const OpCall& call) const {
    if (is_copy_) return try_memcpy(call.tensor("self"), call.tensor("src"));
    return is_zero_ && try_memset(call.tensor("self"));
  }

  // An unwritten index may be why the op throws.
  IValues run_reported(const OpCall& call, c10::Device device) const {
    OperandReport operands(call, device);
    const auto send = c10::make_scope_exit([&] { operands.send(); });
    operands.add_inputs(uses_every_element_);
    IValues results = run(call, device);
    operands.add_outputs(results);
    return results;
  }

  IValues run(const OpCall& call, c10::Device device) const {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    HostViews views(call.op);
    IValues results = compute(on_host(call, views));
    for (size_t index = 0; index < call.arguments.size(); ++index) {
      if (!is_written(call.parameter(index))) continue;
      for_each_tensor(call.arguments[index], [&](const Tensor& tensor) { views.write_back(tensor); });
    }
    if (is_copy_) return {call.arguments[0]};
    for (IValue& result : results) {
      result = map_tensors(result, [&](const Tensor& tensor) { return views.to_device(tensor, device); });
    }
    return results;
  }

  static OpCall on_host(const OpCall& call, HostViews& views) {
    OpCall host{call.op, {}};
    host.arguments.reserve(call.arguments.size());
    for (size_t index = 0; index < call.arguments.size(); ++index) {
      const IValue& argument = call.arguments[index];
      if (call.parameter(index).name() == "generator") {
        host.arguments.emplace_back(host_generator(next_seed(argument)));
      } else if (argument.isDevice()) {
        host.arguments.emplace_back(c10::Device(at::kCPU));
      } else {
        host.arguments.push_back(map_tensors(argument, [&](const Tensor& tensor) { return views.to_host(tensor); }));
      }
    }
    return host;
  }

  IValues compute(const OpCall& host) const {
    const bool may_widen = substitute_ != nullptr || widening_ != Widening::kNone;
    const ResultAllocator::Scope results(may_widen && floating_types(host).narrow ? 2 : 1);
    return substitute_ != nullptr ? substitute_(host) : run_widened(host, widening_);
  }

  c10::SafeKernelFunction pytorchs_own_;
  SubstituteKernel substitute_;
  Widening widening_;
  TypeRule type_rule_;
  bool is_copy_, is_zero_, uses_every_element_;
};

}  // namespace recrash::vgpu
