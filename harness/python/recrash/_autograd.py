"""Connects each differentiable op to its backward op, and defines the ops that are made of others."""

from typing import Any, NoReturn

import torch
from torch import Tensor

ops = torch.ops.recrash


def _differentiate(name: str, places: list[int]) -> None:
    """`places` are the arguments whose gradients NAME_backward returns, in its order."""
    backward_op = getattr(ops, f"{name}_backward")

    def keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in inputs))
        ctx.others = [None if isinstance(value, Tensor) else value for value in inputs]

    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs = [other if saved is None else saved for saved, other in zip(ctx.saved_tensors, ctx.others, strict=True)]
        needed = ctx.needs_input_grad  # without the trailing arguments that were left at their defaults
        mask = [place < len(needed) and needed[place] for place in places]
        with torch.autocast(grad_output.device.type, enabled=False):
            gradients = dict(zip(places, backward_op(grad_output, *inputs, mask), strict=True))
        return tuple(gradients.get(place) for place in range(len(needed)))

    torch.library.register_autograd(f"recrash::{name}", backward, setup_context=keep_inputs)
    _refuse_gradient(f"{name}_backward", f"{name} has no second derivative")


def _refuse_gradient(name: str, message: str) -> None:
    """Left alone, PyTorch would only warn, and train on a gradient of zero."""

    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError(message)

    torch.library.register_autograd(f"recrash::{name}", backward)


_differentiate("deform_conv2d", [0, 1, 2, 3, 7])
_differentiate("ms_deform_attn", [0, 3, 4])
_differentiate("sparse_conv", [0, 1, 3])
_refuse_gradient("box_iou3d", "box_iou3d has no gradient; detach its corners")


def _sparse_inverse_conv(features: Tensor, weight: Tensor, pairs: Tensor, rows: int, bias: Tensor | None = None) -> Any:
    if features.dim() == pairs.dim() == 2:
        torch._check_value(
            features.shape[0] == pairs.shape[1],
            lambda: (
                f"sparse_inverse_conv: features {list(features.shape)} must have a row for each site of pairs "
                f"{list(pairs.shape)}"
            ),
        )
    return ops.sparse_conv(features, weight, ops.sparse_invert_pairs(pairs, rows), bias)


torch.library.define(
    "recrash::sparse_inverse_conv",
    "(Tensor features, Tensor weight, Tensor pairs, SymInt rows, Tensor? bias=None) -> Tensor",
)
torch.library.impl("recrash::sparse_inverse_conv", "CompositeImplicitAutograd", _sparse_inverse_conv)
