// Tells the runtime what an op did with each of its tensors, for the checks of streams and of unwritten memory.
#pragma once

#include "emulators/virtual/aten/host_views.hpp"

namespace recrash::vgpu {

// Whether each element of an input decides some of the result. Any other op may pick among them.
inline bool uses_every_element(const c10::OperatorHandle& op) {
  const std::string_view name = base_name(op);
  if (op.hasTag(at::Tag::pointwise))
    return !is_among(name, {"where", "masked_fill", "clone", "fill"}) && !name.ends_with("_backward");
  return is_among(name, {"sum",    "mean",   "prod", "min",     "max",     "amin",     "amax",
                         "argmin", "argmax", "any",  "all",     "std",     "var",      "linalg_vector_norm",
                         "cumsum", "sort",   "topk", "nonzero", "equal",   "_softmax", "_log_softmax",
                         "dot",    "mm",     "bmm",  "addmm",   "baddbmm", "addmv"});
}

inline bool writes_only_some(std::string_view name) {
  return name.starts_with("index_") || name.starts_with("scatter") || name.starts_with("masked_") ||
         is_among(name, {"_index_put_impl", "put"});
}

class OperandReport {
 public:
  using Use = LibraryOperand::Use;

  OperandReport(const OpCall& call, c10::Device device) : call_(call), device_(device) {}

  // Before the op runs, since it may change their shapes.
  void add_inputs(bool uses_all) {
    const std::string_view name = base_name(call_.op);
    if (name == "copy") {
      const Tensor to = call_.tensor("self"), from = call_.tensor("src");
      const bool is_alike = is_plain(to) && is_plain(from) && to.sizes() == from.sizes();
      return add(from, is_alike ? Use::kCopies : Use::kPicksFrom);
    }
    const bool ignores_self = call_.has("beta") && call_["beta"].isScalar() && call_["beta"].toScalar().equal(0);
    for (size_t index = 0; index < call_.arguments.size(); ++index) {
      const c10::Argument& parameter = call_.parameter(index);
      const bool is_used = uses_all || (is_among(parameter.name(), {"index", "indices"}) && !is_written(parameter)) ||
                           (index == 0 && is_among(name, {"index_add", "scatter_add"}));
      if (parameter.is_out() || (index == 0 && ignores_self) || (is_written(parameter) && !is_used)) continue;
      for_each_tensor(call_.arguments[index],
                      [&](const Tensor& tensor) { add(tensor, is_used ? Use::kComputesFrom : Use::kPicksFrom); });
    }
  }

  void add_outputs(const IValues& results) {
    std::vector<const void*> storages;
    for (size_t index = 0; index < call_.arguments.size(); ++index) {
      const c10::Argument& parameter = call_.parameter(index);
      const Use use = !parameter.is_out() && writes_only_some(base_name(call_.op)) ? Use::kWritesSome : Use::kWrites;
      for_each_tensor(call_.arguments[index], [&](const Tensor& tensor) {
        if (is_written(parameter)) add(tensor, use);
        if (is_plain(tensor)) storages.push_back(tensor.storage().data());
      });
    }
    for (const IValue& result : results) {
      for_each_tensor(result, [&](const Tensor& tensor) {
        if (is_plain(tensor) && std::ranges::count(storages, tensor.storage().data()) == 0) add(tensor, Use::kWrites);
      });
    }
  }

  void send() {
    for (size_t index = 0; index < operands_.size(); ++index) {
      operands_[index].sizes = shapes_[index].data();
      operands_[index].strides = shapes_[index].data() + operands_[index].rank;
    }
    recrash_library_call(call_.op.operator_name().name.c_str(), operands_.data(), operands_.size());
  }

 private:
  // Sparse and nested tensors are moved by copies, which are reported themselves.
  void add(const Tensor& tensor, Use use) {
    if (!is_plain(tensor) || tensor.numel() == 0) return;
    const c10::DeviceIndex gpu = (tensor.is_cuda() ? tensor.device() : device_).index();
    const char* const start =
        static_cast<const char*>(tensor.storage().data()) + tensor.storage_offset() * tensor.itemsize();
    operands_.push_back({use, "a tensor", start, tensor.itemsize(), tensor.sizes().size(), nullptr, nullptr, gpu,
                         c10::cuda::getCurrentCUDAStream(gpu).stream()});
    shapes_.emplace_back(tensor.sizes()).append(tensor.strides().begin(), tensor.strides().end());
  }

  const OpCall& call_;
  c10::Device device_;
  std::vector<LibraryOperand> operands_;
  std::vector<c10::SmallVector<int64_t, 10>> shapes_;  // each one's sizes, and then its strides
};

}  // namespace recrash::vgpu
