"""For recrash.patch(). mmcv's functions fill tensors that they are given, and are called with its own keywords."""

from collections.abc import Sequence

import torch
from torch import Tensor

from recrash._patching import stands_in_for, without_autocast
from recrash._registering import ops

# fmt: off


@stands_in_for("torchvision", "deform_conv2d", is_kernel=True)
@without_autocast
def deform_conv2d(input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *options: int) -> Tensor:
    output: Tensor = ops.deform_conv2d(input, offset, weight, bias, *_window_and_mask(mask, *options))
    return output


@stands_in_for("torchvision", "deform_conv2d", is_kernel=True)
@without_autocast
def _deform_conv2d_backward(
    grad: Tensor, input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *options: int
) -> tuple[Tensor, ...]:
    by_input, by_offset, by_weight, by_bias, by_mask = ops.deform_conv2d_backward(
        grad, input, offset, weight, bias, *_window_and_mask(mask, *options)
    )
    return by_input, by_weight, by_offset, torch.zeros_like(mask) if by_mask is None else by_mask, by_bias


@stands_in_for("mmcv._ext", "deform_conv2d")
@without_autocast
def deform_conv_forward(
    input: Tensor, weight: Tensor, offset: Tensor, output: Tensor, columns: Tensor, ones: Tensor,
    kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, im2col_step: int,
) -> None:
    _check_groups(input, offset, weight, group, deformable_group)
    output.copy_(ops.deform_conv2d(input, offset, weight, None, (dH, dW), (padH, padW), (dilationH, dilationW)))


@stands_in_for("mmcv._ext", "deform_conv2d")
@without_autocast
def deform_conv_backward_input(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradInput: Tensor, gradOffset: Tensor, weight: Tensor,
    columns: Tensor, kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, im2col_step: int,
) -> None:
    window = (dH, dW), (padH, padW), (dilationH, dilationW)
    wanted = [True, True, False, False, False]
    gradients = ops.deform_conv2d_backward(gradOutput, input, offset, weight, None, *window, None, wanted)
    gradInput.add_(gradients[0])
    gradOffset.copy_(gradients[1])


@stands_in_for("mmcv._ext", "deform_conv2d")
@without_autocast
def deform_conv_backward_parameters(
    input: Tensor, offset: Tensor, gradOutput: Tensor, gradWeight: Tensor, columns: Tensor, ones: Tensor,
    kW: int, kH: int, dW: int, dH: int, padW: int, padH: int, dilationW: int, dilationH: int,
    group: int, deformable_group: int, scale: float, im2col_step: int,
) -> None:
    window = (dH, dW), (padH, padW), (dilationH, dilationW)
    wanted = [False, False, True, False, False]
    # The weight's gradient needs only its shape.
    gradients = ops.deform_conv2d_backward(gradOutput, input, offset, gradWeight, None, *window, None, wanted)
    gradWeight.add_(gradients[2], alpha=scale)


@stands_in_for("mmcv._ext", "deform_conv2d")
@without_autocast
def modulated_deform_conv_forward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor, output: Tensor,
    columns: Tensor, kernel_h: int, kernel_w: int, stride_h: int, stride_w: int, pad_h: int, pad_w: int,
    dilation_h: int, dilation_w: int, group: int, deformable_group: int, with_bias: bool,
) -> None:
    _check_groups(input, offset, weight, group, deformable_group)
    window = (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    offset, mask = (_as_mmcv_reads(each, output.shape[2:]) for each in (offset, mask))
    output.copy_(ops.deform_conv2d(input, offset, weight, bias if with_bias else None, *window, mask))


@stands_in_for("mmcv._ext", "deform_conv2d")
@without_autocast
def modulated_deform_conv_backward(
    input: Tensor, weight: Tensor, bias: Tensor, ones: Tensor, offset: Tensor, mask: Tensor, columns: Tensor,
    grad_input: Tensor, grad_weight: Tensor, grad_bias: Tensor, grad_offset: Tensor, grad_mask: Tensor,
    grad_output: Tensor, kernel_h: int, kernel_w: int, stride_h: int, stride_w: int, pad_h: int, pad_w: int,
    dilation_h: int, dilation_w: int, group: int, deformable_group: int, with_bias: bool,
) -> None:
    window = (stride_h, stride_w), (pad_h, pad_w), (dilation_h, dilation_w)
    offset, mask = (_as_mmcv_reads(each, grad_output.shape[2:]) for each in (offset, mask))
    gradients = ops.deform_conv2d_backward(
        grad_output, input, offset, weight, bias if with_bias else None, *window, mask
    )
    for target, gradient in zip((grad_input, grad_offset, grad_weight, grad_bias, grad_mask), gradients, strict=True):
        if gradient is not None:
            target.add_(_padded_like(gradient, target))

# fmt: on


def _window_and_mask(mask: Tensor, *options: int) -> tuple[object, ...]:
    """torchvision's are the stride, the padding and the dilation, two counts of groups, and whether there is a mask."""
    return options[0:2], options[2:4], options[4:6], mask if options[8] else None


def _check_groups(input: Tensor, offset: Tensor, weight: Tensor, groups: int, deform_groups: int) -> None:
    """The fixed op takes both from the shapes, so it would not notice that the caller meant others."""
    if input.shape[1] != groups * weight.shape[1]:
        raise ValueError(f"input {list(input.shape)} and weight {list(weight.shape)} do not make {groups} groups")
    if offset.shape[1] != 2 * deform_groups * weight.shape[2:].numel():
        raise ValueError(
            f"offset {list(offset.shape)} and weight {list(weight.shape)} do not make {deform_groups} deform groups"
        )


def _as_mmcv_reads(planes: Tensor, size: Sequence[int]) -> Tensor:
    """Of planes that are larger than the output, as in mmdet's DyHeadBlock, it takes each sample's first values."""
    channels, (height, width) = planes.shape[1], size
    if planes.shape[2:] == size or planes.shape[2:].numel() < height * width:
        return planes
    return planes.flatten(1)[:, : channels * height * width].reshape(len(planes), channels, height, width)


def _padded_like(gradient: Tensor, target: Tensor) -> Tensor:
    if gradient.shape == target.shape:
        return gradient
    unread = target.shape[1:].numel() - gradient.shape[1:].numel()
    return torch.nn.functional.pad(gradient.flatten(1), (0, unread)).view(target.shape)
