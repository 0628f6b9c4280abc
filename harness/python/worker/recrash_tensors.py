"""Moves tensors' bytes between PyTorch and the files that recrash-python-worker shares."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Callable

import torch

_JUDGED = ("float16", "bfloat16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "bool")


def _memory(tensor: torch.Tensor) -> memoryview:
    size = tensor.numel() * tensor.element_size()
    return memoryview((ctypes.c_char * size).from_address(tensor.data_ptr())).cast("B") if size else memoryview(b"")


def load(
    described: dict[str, Any], file: int, device: str, name_buffer: Callable[[int, str], None]
) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, about in described.items():
        storage = torch.empty(about["elements"], dtype=getattr(torch, about["dtype"]), device="cpu")
        memory = _memory(storage)
        os.lseek(file, about["place"], os.SEEK_SET)
        while len(memory):
            memory = memory[os.readv(file, [memory]) :]
        if not about["on_cpu"]:
            storage = storage.to(device)
        name_buffer(storage.data_ptr(), f"{name} {str(about['shape']).replace(' ', '')} {about['dtype']}")
        tensors[name] = storage.as_strided(about["shape"], about["strides"], about["offset"]).detach()
    os.ftruncate(file, 0)
    return tensors


def save(tensors: dict[str, torch.Tensor], file: int) -> dict[str, Any]:
    described = {}
    end = 0
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu()
        tensor = tensor if tensor.layout is torch.strided else tensor.to_dense()
        tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
        tensor = tensor if str(tensor.dtype)[6:] in _JUDGED else tensor.double()
        tensor = tensor.resolve_neg().contiguous()
        end += -end % 64
        described[name] = {"dtype": str(tensor.dtype)[6:], "shape": list(tensor.shape), "place": end}
        memory = _memory(tensor)
        while len(memory):
            count = os.pwrite(file, memory, end)
            memory, end = memory[count:], end + count
    os.ftruncate(file, end)
    return described
