// Gives Python one of upstream's functions, whatever its signature. A pointer is passed as a tensor, an enum as an int.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/csrc/utils/pybind.h>

#include <type_traits>

namespace recrash::upstream {

template <class Parameter, class Plain = std::decay_t<Parameter>>
using FromPython =
    std::conditional_t<std::is_pointer_v<Plain>, at::Tensor, std::conditional_t<std::is_enum_v<Plain>, int, Plain>>;

template <class Parameter, class Plain = std::decay_t<Parameter>>
decltype(auto) as_parameter(FromPython<Parameter>& value) {
  if constexpr (std::is_pointer_v<Plain>) {
    return value.template data_ptr<std::remove_const_t<std::remove_pointer_t<Plain>>>();
  } else if constexpr (std::is_enum_v<Plain>) {
    return static_cast<Plain>(value);
  } else {
    return value;
  }
}

template <class Result, class... Parameters>
void bind(pybind11::module_& module, const char* name, Result (*function)(Parameters...)) {
  module.def(name,
             [function](FromPython<Parameters>... values) { return function(as_parameter<Parameters>(values)...); });
}

}  // namespace recrash::upstream
