"""Calls mmcv's launchers with the tensors that its Python would allocate. `native` is its compiled source."""

from typing import Any

import torch
from torch import Tensor

DEFAULT_IM2COL_STEP = 64


def ms_deform_attn(
    native: Any,
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    grad_output: Tensor | None = None,
) -> Tensor | list[Tensor]:
    inputs = value, spatial_shapes, level_start_index, sampling_locations, attention_weights
    if grad_output is None:
        output: Tensor = native.ms_deform_attn_cuda_forward(*inputs, DEFAULT_IM2COL_STEP)
        return output
    gradients = [torch.zeros_like(each) for each in (value, sampling_locations, attention_weights)]
    native.ms_deform_attn_cuda_backward(*inputs, grad_output.contiguous(), *gradients, DEFAULT_IM2COL_STEP)
    return gradients


def nms_rotated(native: Any, dets: Tensor, scores: Tensor, labels: Tensor, iou_threshold: float) -> Tensor:
    order = scores.argsort(descending=True)
    if len(dets) == 0:  # mmcv's Python returns before the launch
        return order
    labelled = torch.column_stack((dets, labels))
    keep: Tensor = native.nms_rotated_cuda(labelled, scores, order, labelled[order], iou_threshold, 1)
    return keep


def box_iou_rotated(native: Any, boxes1: Tensor, boxes2: Tensor) -> Tensor:
    ious = boxes1.new_empty(len(boxes1), len(boxes2))  # mmcv clears it, which would only cost gigabytes of RAM here
    native.box_iou_rotated_cuda(boxes1, boxes2, ious, 0, False)
    return ious


def chamfer_distance(native: Any, xyz1: Tensor, xyz2: Tensor, backward: bool) -> list[Tensor]:
    """The squared distances and the nearest points; and with `backward`, the gradients of the distances' sum."""
    distances = [points.new_zeros(points.shape[:2]) for points in (xyz1, xyz2)]
    nearest = [each.int() for each in distances]
    native.ChamferDistanceForwardCUDAKernelLauncher(xyz1, xyz2, *distances, *nearest)
    if not backward:
        return distances + nearest
    gradients = [torch.zeros_like(points) for points in (xyz1, xyz2)]
    ones = [torch.ones_like(each) for each in distances]
    native.ChamferDistanceBackwardCUDAKernelLauncher(xyz1, xyz2, *nearest, *ones, *gradients)
    return gradients


def furthest_point_sample(native: Any, points: Tensor, count: int) -> Tensor:
    batch, candidates = points.shape[:2]
    chosen = points.new_empty((batch, count), dtype=torch.int32)
    distances = points.new_full((batch, candidates), 1e10)
    native.FurthestPointSamplingForwardCUDAKernelLauncher(batch, candidates, count, points, distances, chosen)
    return chosen


def min_area_polygons(native: Any, pointsets: Tensor) -> Tensor:
    """Each rectangle's corners, sorted by x, since any of the four may come first."""
    polygons = pointsets.new_zeros(len(pointsets), 8)
    native.MinAreaPolygonsCUDAKernelLauncher(pointsets, polygons)
    corners = polygons.view(-1, 4, 2)
    return corners.take_along_dim(corners[..., :1].argsort(1), 1)
