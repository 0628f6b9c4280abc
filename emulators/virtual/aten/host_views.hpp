// Shows one call's CUDA tensors to a CPU kernel, and brings its results back to the device.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/CPUAllocator.h>

#include <unordered_map>

#include "emulators/virtual/aten/device_work.hpp"
#include "emulators/virtual/aten/op_call.hpp"

namespace recrash::vgpu {

inline bool is_plain(const Tensor& tensor) { return tensor.layout() == at::kStrided && !tensor.is_nested(); }

inline void copy_bits_and_names(const Tensor& from, const Tensor& to) {
  to._set_conj(from.is_conj());
  to._set_neg(from.is_neg());
  if (from.has_names()) to.unsafeGetTensorImpl()->set_named_tensor_meta(from.get_named_tensor_meta()->clone());
}

// A tensor laid out in `storage` as `like` is in its own.
inline Tensor tensor_over(c10::Storage storage, const Tensor& like) {
  const c10::DispatchKey key = storage.device().is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA;
  Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  copy_bits_and_names(like, tensor);
  return tensor;
}

// Kernels test for overlap and identity by comparing objects. So tensors that share a storage get views that share
// one, and a tensor that is passed twice gets one view.
class HostViews {
 public:
  explicit HostViews(const c10::OperatorHandle& op) : op_(op) {}

  // Sparse and nested tensors are copied. All others are viewed where they are.
  Tensor to_host(const Tensor& tensor) {
    if (!tensor.is_cuda()) return tensor;
    Tensor& view = views_[tensor.unsafeGetTensorImpl()];
    if (view.defined()) return view;
    if (is_plain(tensor)) check_extent(tensor);
    view = is_plain(tensor) ? tensor_over(host_storage(tensor.storage()), tensor) : tensor.to(at::kCPU);
    originals_[view.unsafeGetTensorImpl()] = tensor;
    return view;
  }

  // Gives an argument that the kernel wrote the shape of its view, and its contents too if the view had to move.
  void write_back(const Tensor& tensor) {
    if (!tensor.is_cuda()) return;
    const Tensor view = to_host(tensor);
    if (!is_plain(tensor)) {
      if (!tensor.is_sparse() && !tensor.is_nested()) tensor.resize_as_sparse_(view.to(tensor.device()));
      tensor.copy_(view.to(tensor.device()));
      return;
    }
    const bool moved = view.storage().data() != recrash_host_view(tensor.storage().data());
    const bool reshaped = view.sizes() != tensor.sizes() || view.strides() != tensor.strides();
    // Other threads may be reading the shape, so an ordinary write leaves it alone.
    if (!moved && !reshaped && !view.has_names() && view.is_conj() == tensor.is_conj()) return;
    if (moved) tensor.resize_(view.sizes());
    if (!moved || view.is_non_overlapping_and_dense()) {
      tensor.unsafeGetTensorImpl()->set_sizes_and_strides(view.sizes(), view.strides(), tensor.storage_offset());
    }
    copy_bits_and_names(view, tensor);
    if (moved) tensor_over(view_storage(tensor.storage()), tensor).copy_(view);
  }

  Tensor to_device(const Tensor& result, c10::Device device) const {
    if (const auto found = originals_.find(result.unsafeGetTensorImpl()); found != originals_.end()) {
      return found->second;
    }
    if (!is_plain(result)) return result.to(device);
    for (const auto& [original, view] : storages_) {
      if (!view.is_alias_of(result.storage())) continue;
      return tensor_over(c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(original), result);
    }
    const at::TensorOptions options = result.options().device(device);
    Tensor tensor = result.is_non_overlapping_and_dense() ? at::empty_strided(result.sizes(), result.strides(), options)
                                                          : at::empty(result.sizes(), options);
    copy_bits_and_names(result, tensor);
    tensor_over(view_storage(tensor.storage()), tensor).copy_(result);
    return tensor;
  }

 private:
  // A kernel that enlarges this storage moves it into the host's memory.
  static c10::Storage view_storage(const c10::Storage& storage) {
    return {c10::Storage::use_byte_size_t(), storage.nbytes(),
            c10::DataPtr(recrash_host_view(storage.data()), c10::Device(at::kCPU)), c10::GetCPUAllocator(),
            storage.resizable()};
  }

  const c10::Storage& host_storage(const c10::Storage& storage) {
    c10::Storage& view = storages_[storage.unsafeGetStorageImpl()];
    if (!view) view = view_storage(storage);
    return view;
  }

  // PyTorch vouches for the storages that it allocated, but from_blob takes any pointer and shape on trust.
  void check_extent(const Tensor& tensor) const {
    if (tensor.numel() == 0) return;
    size_t elements = 1;
    for (int64_t axis = 0; axis < tensor.dim(); ++axis) elements += (tensor.size(axis) - 1) * tensor.stride(axis);
    const size_t start = tensor.storage_offset() * tensor.itemsize(), bytes = elements * tensor.itemsize();
    if (tensor.storage().resizable() && start + bytes <= tensor.storage().nbytes()) return;
    const c10::DeviceGuard owner(tensor.device());
    const char* address = static_cast<const char*>(tensor.storage().data()) + start;
    if (recrash_checked_view(address, bytes, false, op_.operator_name().name.c_str(), "a tensor") != nullptr) return;
    wait_for_stream();
    TORCH_CHECK(false, op_.operator_name(), " was given a tensor that lies outside its buffer");
  }

  const c10::OperatorHandle& op_;
  std::unordered_map<c10::StorageImpl*, c10::Storage> storages_;
  std::unordered_map<const c10::TensorImpl*, Tensor> views_, originals_;
};

}  // namespace recrash::vgpu
