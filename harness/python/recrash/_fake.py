"""The shapes and types of each op's results, for torch.compile, torch.export and meta tensors."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.library import register_fake

Gradients = tuple[Tensor | None, ...]


def _gradients(inputs: Sequence[Tensor | None], output_mask: Sequence[bool]) -> Gradients:
    pairs = zip(inputs, output_mask, strict=True)
    return tuple(tensor.new_empty(tensor.shape) if asked and tensor is not None else None for tensor, asked in pairs)


@register_fake("recrash::deform_conv2d")
def _deform_conv2d(input: Tensor, offset: Tensor, weight: Tensor, *others: Any) -> Tensor:
    return input.new_empty((input.shape[0], weight.shape[0], *offset.shape[2:]))


@register_fake("recrash::deform_conv2d_backward")
def _deform_conv2d_backward(
    grad_output: Tensor,
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    mask: Tensor | None = None,
    output_mask: Sequence[bool] = (True,) * 5,
) -> Gradients:
    return _gradients([input, offset, weight, bias, mask], output_mask)


@register_fake("recrash::ms_deform_attn")
def _ms_deform_attn(value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    return value.new_empty((value.shape[0], locations.shape[1], value.shape[2] * value.shape[3]))


@register_fake("recrash::ms_deform_attn_backward")
def _ms_deform_attn_backward(
    grad_output: Tensor,
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    output_mask: Sequence[bool] = (True,) * 3,
) -> Gradients:
    return _gradients([value, locations, weights], output_mask)


@register_fake("recrash::box_iou3d")
def _box_iou3d(corners1: Tensor, corners2: Tensor) -> tuple[Tensor, Tensor]:
    shape = (corners1.shape[0], corners2.shape[0])
    return corners1.new_empty(shape), corners1.new_empty(shape)


@register_fake("recrash::linear_assignment")
def _linear_assignment(cost: Tensor) -> tuple[Tensor, Tensor]:
    count = torch.sym_min(*cost.shape)
    return cost.new_empty(count, dtype=torch.int64), cost.new_empty(count, dtype=torch.int64)


@register_fake("recrash::match_boxes")
def _match_boxes(logits: Tensor, *others: Tensor) -> Tensor:
    return logits.new_empty(logits.shape[0], dtype=torch.int64)


@register_fake("recrash::sparse_rulebook")
def _sparse_rulebook(
    indices: Tensor,
    batch_size: int,
    spatial_shape: list[int],
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    mode: str,
) -> tuple[Tensor, Tensor]:
    sites: Any = indices.shape[0] if mode == "submanifold" else torch.library.get_ctx().new_dynamic_size()
    taps = kernel_size[0] ** len(spatial_shape) if len(kernel_size) == 1 else math.prod(kernel_size)
    return indices.new_empty((sites, indices.shape[1])), indices.new_empty((taps, sites), dtype=torch.int32)


@register_fake("recrash::sparse_tap_order")
def _sparse_tap_order(pairs: Tensor) -> tuple[Tensor, Tensor]:
    return pairs.new_empty(pairs.shape[1], dtype=torch.int64), pairs.new_empty(pairs.shape[1], dtype=torch.int64)


@register_fake("recrash::sparse_invert_pairs")
def _sparse_invert_pairs(pairs: Tensor, rows: int) -> Tensor:
    return pairs.new_empty((pairs.shape[0], rows), dtype=torch.int32)


@register_fake("recrash::sparse_conv")
def _sparse_conv(features: Tensor, weight: Tensor, pairs: Tensor, bias: Tensor | None = None) -> Tensor:
    return features.new_empty((pairs.shape[1], weight.shape[0]))


@register_fake("recrash::sparse_conv_backward")
def _sparse_conv_backward(
    grad_output: Tensor,
    features: Tensor,
    weight: Tensor,
    pairs: Tensor,
    bias: Tensor | None = None,
    output_mask: Sequence[bool] = (True,) * 3,
) -> Gradients:
    return _gradients([features, weight, bias], output_mask)
