"""Under autocast the convolutions run in its dtype, and the ops that take absolute positions run in float32."""

from typing import Any

import torch

_library = torch.library.Library("recrash", "IMPL")


def _register(name: str, device: str, fixed_dtype: torch.dtype | None) -> None:
    op = getattr(torch.ops.recrash, name).default

    def cast(value: Any) -> Any:
        if not isinstance(value, torch.Tensor) or not value.is_floating_point() or value.dtype == torch.float64:
            return value
        return value.to(fixed_dtype or torch.get_autocast_dtype(device))

    def run(*arguments: Any) -> Any:
        cast_arguments = [cast(value) for value in arguments]
        with torch.autocast(device, enabled=False):
            return op(*cast_arguments)

    _library.impl(name, run, f"Autocast{device.upper()}")


for _device in ("cpu", "cuda"):
    for _name in ("deform_conv2d", "sparse_conv"):
        _register(_name, _device, None)
    for _name in ("ms_deform_attn", "box_iou3d"):
        _register(_name, _device, torch.float32)
