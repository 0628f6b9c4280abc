"""Calls spconv 2's own rulebook builders, and gives their pairs as recrash's sparse_rulebook does."""

from typing import Any

import torch
from spconv.core import ConvAlgo
from spconv.pytorch import ops
from torch import Tensor


def rulebook(
    indices: Tensor,
    batch_size: int,
    spatial_shape: list[int],
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    mode: str,
    batch_size_type: str = "int32",
    captured_function: str = "",
) -> tuple[Tensor, Tensor]:
    """A capture says how the batch size came. Otherwise it is an int32 tensor, as `coors[-1, 0] + 1` is."""
    batch: Any = batch_size
    if batch_size_type != "int":
        batch = torch.tensor(batch_size, dtype=getattr(torch, batch_size_type), device=indices.device)
    settings = kernel_size, stride, padding, dilation, [0] * len(spatial_shape)
    flags = {"subm": mode == "submanifold", "transpose": mode == "transposed"}
    if not captured_function.endswith(":get_indice_pairs"):
        algorithm = ConvAlgo.MaskImplicitGemm
        made = ops.get_indice_pairs_implicit_gemm(indices, batch, spatial_shape, algorithm, *settings, **flags)
        return made[0], made[2]

    sites, lists, lengths = ops.get_indice_pairs(indices, batch, spatial_shape, ConvAlgo.Native, *settings, **flags)
    lengths = lengths.tolist()
    taps = len(lengths)
    if flags["subm"]:  # spconv counts only the first half of the taps, which the second half mirrors
        lengths = [*lengths[: taps // 2], len(indices), *reversed(lengths[: taps // 2])]
    pairs = lists.new_full((taps, len(sites)), -1)
    for tap, length in enumerate(lengths):
        pairs[tap, lists[1, tap, :length].long()] = lists[0, tap, :length]
    return sites, pairs
