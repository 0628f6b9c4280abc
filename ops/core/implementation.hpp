// What a worker asks of a family's plug-in.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <tuple>

#include "ops/core/params.hpp"

namespace recrash {

using Tensors = std::map<std::string, at::Tensor>;

struct Call {
  std::string op;
  std::string original;  // which one to run; empty for the fixed op
  const Params& params;
  const Tensors& inputs;
  // The host device sees a per-thread or shared array's overflow by itself. Guard pages cannot, so there a
  // reconstruction's array does the checking. Under compute-sanitizer the bad write must happen, for it to be seen.
  bool check_own_arrays;
  // What a capture says in words of upstream's call, such as batch_size_type.
  std::map<std::string, std::string> captured = {};

  [[nodiscard]] bool is_original() const { return !original.empty(); }
  [[nodiscard]] bool is_backward() const { return inputs.contains("grad_output"); }

  // Undefined if the fixture has no such input.
  at::Tensor operator[](const std::string& name) const {
    return inputs.contains(name) ? inputs.at(name) : at::Tensor();
  }
};

// Each family defines this, in its calls.cpp. It runs the implementation, and gives its results by name.
extern "C" [[gnu::visibility("default")]] void recrash_run(const Call& call, Tensors& results);

inline Tensors named(const char* first, const char* second, const std::tuple<at::Tensor, at::Tensor>& results) {
  return {{first, std::get<0>(results)}, {second, std::get<1>(results)}};
}

// Leaves out those that are undefined.
template <class... Gradients>
Tensors gradients_of(const std::array<const char*, sizeof...(Gradients)>& inputs, const std::tuple<Gradients...>& all) {
  Tensors results;
  auto name = inputs.begin();
  const auto add = [&](const at::Tensor& gradient) {
    if (gradient.defined()) results[std::string("grad_") + *name] = gradient;
    ++name;
  };
  std::apply([&](const auto&... gradients) { (add(gradients), ...); }, all);
  return results;
}

}  // namespace recrash
