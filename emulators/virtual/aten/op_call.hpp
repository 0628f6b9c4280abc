// One call of an op, whose arguments are found by their names in its schema.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace recrash::vgpu {

using at::Tensor;
using c10::IValue;
using IValues = torch::jit::Stack;

constexpr c10::DispatchKeySet kLayoutKeys{c10::DispatchKey::Sparse, c10::DispatchKey::SparseCsr,
                                          c10::DispatchKey::NestedTensor};

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// What an op's overloads and its in-place form have in common: "add" for aten::add_.Tensor.
inline std::string_view base_name(const c10::OperatorHandle& op) {
  std::string_view name = op.operator_name().name;
  name.remove_prefix(name.find("::") + 2);
  if (name.ends_with('_') && !name.ends_with("__")) name.remove_suffix(1);
  return name;
}

inline bool is_written(const c10::Argument& parameter) {
  return parameter.alias_info() != nullptr && parameter.alias_info()->isWrite();
}

// Visits the defined tensors in an argument, which may be a list.
inline void for_each_tensor(const IValue& value, c10::function_ref<void(const Tensor&)> visit) {
  if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
  if (!value.isList()) return;
  for (const IValue& element : value.toListRef()) for_each_tensor(element, visit);
}

inline IValue map_tensors(const IValue& value, c10::function_ref<Tensor(const Tensor&)> convert) {
  if (value.isTensor()) return value.toTensor().defined() ? IValue(convert(value.toTensor())) : value;
  // TorchScript's lists of indices do not have the usual element type.
  if (!value.isList() || std::ranges::none_of(value.toListRef(), &IValue::isTensor)) return value;
  c10::impl::GenericList converted(value.toList().elementType());
  for (const IValue& element : value.toListRef()) converted.push_back(map_tensors(element, convert));
  return converted;
}

struct OpCall {
  const c10::OperatorHandle& op;
  IValues arguments;

  const c10::Argument& parameter(size_t index) const { return op.schema().arguments()[index]; }
  bool has(std::string_view name) const { return op.schema().argumentIndexWithName(name).has_value(); }
  size_t index_of(std::string_view name) const { return op.schema().argumentIndexWithName(name).value(); }
  const IValue& operator[](std::string_view name) const { return arguments[index_of(name)]; }

  // The tensor is undefined if the caller gave none, or if this op has no such parameter.
  Tensor tensor(std::string_view name) const {
    return has(name) && (*this)[name].isTensor() ? (*this)[name].toTensor() : Tensor();
  }

  // Runs the op's own CPU kernel, and returns its results.
  IValues run_cpu_kernel() const {
    c10::DispatchKeySet keys(c10::DispatchKey::CPU);
    for (const IValue& argument : arguments) {
      for_each_tensor(argument, [&](const Tensor& tensor) { keys = keys | (tensor.key_set() & kLayoutKeys); });
    }
    IValues stack = arguments;
    op.redispatchBoxed(keys, &stack);
    return stack;
  }
};

}  // namespace recrash::vgpu
