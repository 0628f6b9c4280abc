// Flash, memory-efficient and cuDNN attention. PyTorch still chooses among them, and the device holds no matrix of
// scores, so a model needs the memory that it would on a card. The host holds one head's scores at a time.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/_softmax.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "emulators/virtual/aten/device_work.hpp"
#include "emulators/virtual/aten/generators.hpp"
#include "emulators/virtual/aten/precision.hpp"

namespace recrash::vgpu::substitutes {

// Tensors are [batch, head, position, feature]. Several heads of the query may share one of the key and value.
struct AttentionHeads {
  AttentionHeads(const OpCall& call, uint32_t seed)
      : query(widen(call.tensor("query"))),
        key(widen(call.tensor("key"))),
        value(widen(call.tensor("value"))),
        bias(call.tensor("attn_bias")),
        scale(call["scale"].isNone() ? 1 / std::sqrt(query.size(3)) : call["scale"].toDouble()),
        dropout(call["dropout_p"].toDouble()),
        generator(host_generator(seed)) {
    const int64_t rows = query.size(2), columns = key.size(2);
    if (bias.defined()) bias = bias.expand({query.size(0), query.size(1), rows, columns});
    // Flash attention's causal mask ends in the last corner. The others' starts in the first.
    const int64_t diagonal = base_name(call.op).starts_with("_scaled_dot_product_flash") ? columns - rows : 0;
    if (call["is_causal"].toBool()) future = at::ones({rows, columns}, at::kBool).triu(diagonal + 1);
  }

  void for_each(c10::function_ref<void(int64_t batch, int64_t head, int64_t shared_head)> visit) const {
    for (int64_t batch = 0; batch < query.size(0); ++batch) {
      for (int64_t head = 0; head < query.size(1); ++head) visit(batch, head, head / (query.size(1) / key.size(1)));
    }
  }

  Tensor scores(int64_t batch, int64_t head, int64_t shared_head) const {
    Tensor result = query[batch][head].mm(key[batch][shared_head].t()).mul_(scale);
    if (bias.defined()) result.add_(bias[batch][head]);
    return future.defined() ? result.masked_fill_(future, -INFINITY) : result;
  }

  // The next head's factors for dropout. The backward pass draws the same ones again.
  Tensor kept(const Tensor& weights) const {
    if (dropout == 0) return at::ones({}, weights.options());
    return at::empty_like(weights).bernoulli_(1 - dropout, generator).mul_(dropout < 1 ? 1 / (1 - dropout) : 0);
  }

  Tensor query, key, value, bias, future;
  double scale, dropout;
  at::Generator generator;
};

inline IValues attention(const OpCall& call) {
  const bool efficient = base_name(call.op) == "_scaled_dot_product_efficient_attention";
  if (!efficient && call["return_debug_mask"].toBool()) {
    refuse_op("Fused attention with return_debug_mask", "Call it without, or use a real GPU.");
  }
  const int64_t seed = call["dropout_p"].toDouble() > 0 ? next_seed() : 0;
  const AttentionHeads heads(call, seed);
  const Tensor query = call.tensor("query");
  const int64_t batches = query.size(0), count = query.size(1), rows = query.size(2), width = heads.value.size(3);
  const Tensor output = !efficient && width == query.size(3)
                            ? at::empty_like(query)
                            : at::empty({batches, rows, count, width}, query.options()).transpose(1, 2);
  const Tensor log_sums = at::full({batches, count, efficient ? (rows + 31) / 32 * 32 : rows}, INFINITY, at::kFloat);
  heads.for_each([&](int64_t batch, int64_t head, int64_t shared_head) {
    const Tensor scores = heads.scores(batch, head, shared_head), log_sum = scores.logsumexp(1);
    const Tensor sees_nothing = log_sum.isneginf();
    const Tensor weights = at::_softmax(scores, 1, false).masked_fill_(sees_nothing.unsqueeze(1), 0);
    output[batch][head].copy_(weights.mul_(heads.kept(weights)).mm(heads.value[batch][shared_head]));
    log_sums[batch][head].narrow(0, 0, rows).copy_(log_sum.masked_fill(sees_nothing, INFINITY));
  });
  const Tensor saved_seed = at::full({}, seed, at::kLong), offset = at::zeros({}, at::kLong);
  if (efficient) {
    return {output, call["compute_log_sumexp"].toBool() ? log_sums : log_sums.narrow(2, 0, 0), saved_seed, offset};
  }
  return {output,
          call.has("attn_bias") ? log_sums.unsqueeze(3) : log_sums,
          Tensor(),
          Tensor(),
          rows,
          heads.key.size(2),
          saved_seed,
          offset,
          at::empty({0}, query.options())};
}

inline IValues attention_backward(const OpCall& call) {
  const bool efficient = call.has("grad_input_mask");
  const Tensor& gradient = call.arguments[0].toTensor();
  if (!gradient.defined()) return IValues(efficient ? 4 : 3, Tensor());
  const AttentionHeads heads(call, call["dropout_p"].toDouble() > 0 ? call.tensor("philox_seed").item().toLong() : 0);
  const Tensor of_query = at::empty_like(heads.query), of_key = at::zeros_like(heads.key);
  const Tensor of_value = at::zeros_like(heads.value), output = call.tensor("out"), log_sums = call.tensor("logsumexp");
  const bool wants_bias = efficient && heads.bias.defined() && call["grad_input_mask"].toBoolList().get(3);
  const Tensor of_bias = wants_bias ? at::empty(heads.bias.sizes(), heads.bias.options()) : Tensor();
  heads.for_each([&](int64_t batch, int64_t head, int64_t shared_head) {
    const Tensor log_sum = log_sums[batch][head].reshape({-1, 1}).narrow(0, 0, heads.query.size(2));
    const Tensor weights = heads.scores(batch, head, shared_head).sub_(log_sum).exp_(), kept = heads.kept(weights);
    const Tensor of_output = widen(gradient[batch][head]);
    const Tensor of_weights = of_output.mm(heads.value[batch][shared_head].t()).mul_(kept);
    const Tensor of_scores = of_weights.sub_((of_output * output[batch][head]).sum(1, true)).mul_(weights);
    of_query[batch][head].copy_(of_scores.mm(heads.key[batch][shared_head]).mul_(heads.scale));
    of_key[batch][shared_head].add_(of_scores.t().mm(heads.query[batch][head]), heads.scale);
    of_value[batch][shared_head].add_((weights * kept).t().mm(of_output));
    if (wants_bias) of_bias[batch][head].copy_(of_scores);
  });
  const at::ScalarType type = output.scalar_type();
  IValues results{of_query.to(type), of_key.to(type), of_value.to(type)};
  if (efficient) results.emplace_back(of_bias);
  return results;
}

}  // namespace recrash::vgpu::substitutes
