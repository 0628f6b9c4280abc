#include "ops/common/gemm.hpp"

#include <ATen/Context.h>
#include <ATen/Version.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mkldnn_convolution.h>
#include <torch/library.h>

#include <algorithm>

namespace recrash::ops {
namespace {

// MKL leaves AVX-512 unused on AMD's CPUs, and takes twice as long there as oneDNN. A small product does not repay
// oneDNN's set-up, nor does one that it would have to transpose.
bool suits_onednn(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  static const bool has_avx512 = at::hasMKLDNN() && at::get_cpu_capability() == "AVX512";
  return has_avx512 && at::globalContext().userEnabledMkldnn() && out.scalar_type() == at::kFloat &&
         std::min({a.size(1), a.size(2), b.size(2)}) >= 64 && std::max(a.numel(), b.numel()) < INT32_MAX &&
         a.is_contiguous() && b.mT().is_contiguous();
}

// PyTorch offers oneDNN's float32 product as a 1 x 1 convolution: b's columns are the pixels, channels last.
void multiply_as_convolution(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  for (int64_t batch = 0; batch < out.size(0); ++batch) {
    const at::Tensor image = b[batch].t().view({1, b.size(2), 1, b.size(1)}).permute({0, 3, 1, 2});
    const at::Tensor filters = a[batch].view({a.size(1), a.size(2), 1, 1});
    out[batch].copy_(at::mkldnn_convolution(image, filters, {}, {0, 0}, {1, 1}, {1, 1}, 1)[0].squeeze(2));
  }
}

void multiply_anywhere(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  if (!out.is_cpu()) {
    out.baddbmm_(a, b, 0, 1);
  } else if (suits_onednn(out, a, b)) {
    multiply_as_convolution(out, a, b);
  } else {
    cpu_multiply_add(out, a, b, 0, 1);
  }
}

// The top left of a reused float32 buffer, laid out by rows or by columns as `like` is, so that copies are linear.
at::Tensor piece_like(const at::Tensor& buffer, const at::Tensor& like) {
  const at::Tensor flat = buffer.narrow(0, 0, like.numel());
  return like.stride(0) < like.stride(1) ? flat.view({like.size(1), like.size(0)}).t() : flat.view(like.sizes());
}

}  // namespace

void cpu_multiply_add(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, double beta, double alpha) {
  if (out.element_size() > 2 || out.numel() == 0 || a.numel() == 0) {
    out.baddbmm_(a, b, beta, alpha);
    return;
  }
  constexpr int64_t kSide = 1024;
  const int64_t rows = std::min(out.size(1), kSide);
  const int64_t columns = std::min(out.size(2), kSide);
  const int64_t depth = std::min(a.size(2), kSide);
  const at::Tensor wide_a = at::empty({rows * depth}, at::kFloat);
  const at::Tensor wide_b = at::empty({depth * columns}, at::kFloat);
  const at::Tensor wide_out = at::empty({rows * columns}, at::kFloat);
  for (int64_t batch = 0; batch < out.size(0); ++batch) {
    for (int64_t i = 0; i < out.size(1); i += rows) {
      for (int64_t j = 0; j < out.size(2); j += columns) {
        const at::Tensor target = out[batch].slice(0, i, i + rows).slice(1, j, j + columns);
        const at::Tensor sum = piece_like(wide_out, target);
        if (beta != 0) sum.copy_(target);
        for (int64_t k = 0; k < a.size(2); k += depth) {
          const at::Tensor left = a[batch].slice(0, i, i + rows).slice(1, k, k + depth);
          const at::Tensor right = b[batch].slice(0, k, k + depth).slice(1, j, j + columns);
          sum.addmm_(piece_like(wide_a, left).copy_(left), piece_like(wide_b, right).copy_(right), k == 0 ? beta : 1,
                     alpha);
        }
        target.copy_(sum);
      }
    }
  }
}

void multiply_into(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  static const auto op =
      c10::Dispatcher::singleton().findSchemaOrThrow("recrash::_multiply_into", "").typed<decltype(multiply_into)>();
  op.call(out, a, b);
}

TORCH_LIBRARY_FRAGMENT(recrash, library) {
  library.def("_multiply_into(Tensor(a!) out, Tensor a, Tensor b) -> ()");
  library.impl("_multiply_into", torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, &multiply_anywhere));
}

}  // namespace recrash::ops
