"""The tensor and the containers that recrash.spconv and recrash.spconv1 share."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsInt

from torch import Tensor, nn


@dataclasses.dataclass
class Rulebook:
    """What an indice_key stands for."""

    mode: str
    window: tuple[list[int], ...]  # the kernel's size, stride, padding and dilation
    indices: Tensor
    spatial_shape: list[int]
    out_indices: Tensor
    out_spatial_shape: list[int]
    pairs: Tensor


class SparseConvTensor:
    """Each row of `indices` is a sample and a site, and has that row of `features`."""

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Iterable[SupportsInt],
        batch_size: SupportsInt,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[str, Rulebook] | None = None,
    ) -> None:
        self.features, self.indices = features, indices
        self.spatial_shape = [int(size) for size in spatial_shape]
        self.batch_size = int(batch_size)
        self.grid, self.voxel_num = grid, voxel_num
        self.indice_dict = {} if indice_dict is None else indice_dict

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    def replace_feature(self, feature: Tensor) -> SparseConvTensor:
        return SparseConvTensor(
            feature, self.indices, self.spatial_shape, self.batch_size, self.grid, self.voxel_num, self.indice_dict
        )

    def find_indice_pair(self, key: str | None) -> Rulebook | None:
        return None if key is None else self.indice_dict.get(key)

    def dense(self, channels_first: bool = True) -> Tensor:
        whole = self.features.new_zeros(self.batch_size, *self.spatial_shape, self.features.shape[1])
        whole[self.indices.long().unbind(1)] = self.features
        return whole.movedim(-1, 1).contiguous() if channels_first else whole

    def __add__(self, other: SparseConvTensor | Tensor) -> SparseConvTensor:
        return self.replace_feature(self.features + (other.features if isinstance(other, SparseConvTensor) else other))

    __radd__ = __add__


class SparseModule(nn.Module):
    """SparseSequential gives such a module the whole tensor, and any other only its features."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class SparseSequential(nn.Sequential, SparseModule):
    is_spconv1: ClassVar[bool] = False

    def __init__(self, *modules: Any, **named: nn.Module) -> None:
        super().__init__(*modules)
        for name, module in named.items():
            self.add_module(name, module)

    def add(self, module: nn.Module, name: str | None = None) -> None:
        self.add_module(name or str(len(self)), module)

    def forward(self, input: Any) -> Any:
        for module in self:
            if isinstance(module, SparseModule) or not isinstance(input, SparseConvTensor):
                input = module(input)
            elif any(base.__name__ == "SparseModule" for base in type(module).__mro__):
                raise TypeError(f"{type(module)} is a layer of spconv's own, which cannot take recrash's tensors")
            elif len(input.indices) > 0:  # A batch norm refuses no rows.
                input = input if self.is_spconv1 else input.replace_feature(input.features)
                input.features = module(input.features)
        return input


class ToDense(SparseModule):
    def forward(self, input: SparseConvTensor) -> Tensor:
        return input.dense()
