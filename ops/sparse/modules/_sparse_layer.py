"""The convolution behind each layer of recrash.spconv and recrash.spconv1."""

import enum
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import nn

from recrash._registering import ops
from recrash._sparse_tensor import Rulebook, SparseConvTensor, SparseModule

Sizes = int | Sequence[int]
# These only choose among spconv's own kernels.
TUNING = {"fp32_accum", "large_kernel_fast_algo", "use_hash"}


ConvAlgo = enum.Enum("ConvAlgo", ["Native", "MaskImplicitGemm", "MaskSplitImplicitGemm", "Batch", "BatchGemmGather"])


class SparseConvolution(SparseModule):
    ndim: ClassVar[int]
    mode: ClassVar[str]  # of sparse_rulebook, or "inverse"
    is_spconv1: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        algo: object = None,
        *,
        name: str | None = None,
        **tuning: Any,
    ) -> None:
        super().__init__(name)
        self.in_channels, self.out_channels, self.indice_key = in_channels, out_channels, indice_key
        self.kernel_size, self.stride, self.padding, self.dilation = (
            [int(size) for size in torch.as_tensor(sizes).expand(self.ndim)]
            for sizes in (kernel_size, stride, padding, dilation)
        )
        self.subm, self.transposed, self.inverse = (
            self.mode == each for each in ("submanifold", "transposed", "inverse")
        )
        if unknown := sorted(tuning.keys() - TUNING):
            raise TypeError(f"recrash's {type(self).__name__} takes no {', '.join(unknown)}")
        if groups != 1:
            raise ValueError(f"groups is {groups}, but must be 1, as in spconv")
        if max(self.dilation) > 1 and (self.transposed or (self.subm and self.is_spconv1)):
            raise ValueError(f"spconv's {type(self).__name__} misplaces its taps under dilation {self.dilation}")
        keeps_sites = self.subm or self.is_spconv1 or max(self.stride) == 1
        self.conv1x1 = max(self.kernel_size) == 1 and keeps_sites
        taps = self.kernel_size
        shape = (*taps, in_channels, out_channels) if self.is_spconv1 else (out_channels, *taps, in_channels)
        self.weight = nn.Parameter(torch.empty(shape))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        # spconv 1 takes the weight's fan-in as though it were laid out as a dense layer's.
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            bound = 1 / math.sqrt(self.in_channels * math.prod(self.kernel_size))
            nn.init.uniform_(self.bias, -bound, bound)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, {self.kernel_size}, {self.stride}, {self.padding}"

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        if input.features.shape[1] != self.in_channels:
            raise ValueError(
                f"features {list(input.features.shape)} do not have the {self.in_channels} channels of {self}"
            )
        weight = self.weight.to(input.features.dtype)
        bias = None if self.bias is None else self.bias.to(weight.dtype)
        if self.conv1x1:  # Both versions read this weight's memory as [Cin, Cout].
            matrix = weight.view(self.in_channels, self.out_channels)
            return input.replace_feature(nn.functional.linear(input.features, matrix.t(), bias))
        weight = weight.movedim(-1, 0) if self.is_spconv1 else weight
        book = self._rulebook(input)
        if self.inverse:
            features = ops.sparse_inverse_conv(input.features, weight, book.pairs, len(book.indices), bias)
            sites = book.indices, book.spatial_shape
        else:
            features = ops.sparse_conv(input.features, weight, book.pairs, bias)
            sites = book.out_indices, book.out_spatial_shape
        books = input.indice_dict if self.is_spconv1 else dict(input.indice_dict)
        if self.indice_key is not None:
            books[self.indice_key] = book
        return SparseConvTensor(features, *sites, input.batch_size, input.grid, input.voxel_num, books)

    def _rulebook(self, input: SparseConvTensor) -> Rulebook:
        unit = [1] * self.ndim
        window = self.kernel_size, *((unit, unit) if self.subm else (self.stride, self.padding)), self.dilation
        book = input.find_indice_pair(self.indice_key)
        if book is None and not self.inverse:
            sites, pairs = ops.sparse_rulebook(input.indices, input.batch_size, input.spatial_shape, *window, self.mode)
            sites = input.indices if self.subm else sites
            grid = [self._output_size(*axis) for axis in zip(input.spatial_shape, *window, strict=True)]
            return Rulebook(self.mode, window, input.indices, input.spatial_shape, sites, grid, pairs)
        key = f"the indice_key {self.indice_key!r} of {type(self).__name__}({self.extra_repr()})"
        if book is None:
            raise ValueError(f"no earlier layer has {key}")
        if not (
            book.window[0] == self.kernel_size if self.inverse else (book.mode, book.window) == (self.mode, window)
        ):
            raise ValueError(
                f"{key} is that of a {book.mode} layer with size, stride, padding and dilation {book.window}"
            )
        wanted = book.out_indices if self.inverse else book.indices
        if wanted is not input.indices and not torch.equal(wanted, input.indices):
            raise ValueError(f"{key} was made for other sites")
        return book

    def _output_size(self, size: int, kernel: int, stride: int, padding: int, dilation: int) -> int:
        if self.transposed:
            return (size - 1) * stride - 2 * padding + kernel
        return size if self.subm else (size + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1


class InverseConvolution(SparseConvolution):
    mode = "inverse"

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Sizes, indice_key: str, bias: bool = True, **others: Any
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, bias=bias, indice_key=indice_key, **others)
