"""For recrash.patch(). BEVFormer, VoxFormer and others have their own wrappers around these two functions."""

from torch import Tensor

from recrash._patching import stands_in_for, without_autocast
from recrash._registering import ops


@stands_in_for("mmcv._ext", "ms_deform_attn")
@without_autocast
def ms_deform_attn_forward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    output: Tensor = ops.ms_deform_attn(
        value, value_spatial_shapes, value_level_start_index, sampling_locations, attention_weights
    )
    return output


@stands_in_for("mmcv._ext", "ms_deform_attn")
@without_autocast
def ms_deform_attn_backward(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor,
    grad_value: Tensor,
    grad_sampling_loc: Tensor,
    grad_attn_weight: Tensor,
    im2col_step: int,
) -> None:
    gradients = ops.ms_deform_attn_backward(
        grad_output, value, value_spatial_shapes, value_level_start_index, sampling_locations, attention_weights
    )
    for target, gradient in zip((grad_value, grad_sampling_loc, grad_attn_weight), gradients, strict=True):
        target.copy_(gradient)
