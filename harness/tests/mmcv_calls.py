"""Calls of mmcv's ops, each with its inputs and a CPU peer. Which `mmcv._ext` they reach is up to the importer."""

import dataclasses
import importlib
from collections.abc import Callable

import torch
import torchvision.ops as vision
from mmcv import ops
from torch.nn import functional

attention = importlib.import_module("mmcv.ops.multi_scale_deform_attn")
resampling = importlib.import_module("mmcv.ops.upfirdn2d")


@dataclasses.dataclass
class Call:
    inputs: Callable
    peer: Callable
    backward: bool


CALLS = {}


def call(inputs, peer=None, backward=False):
    """With no peer, it is the same call on mmcv's own CPU build."""

    def register(function):
        CALLS[function.__name__] = Call(inputs, peer or function, backward)
        return function

    return register


def upright(count):
    corner = torch.rand(count, 2) * 20
    return torch.cat([corner, corner + 2 + torch.rand(count, 2) * 10], 1)


def rotated(count):
    return torch.rand(count, 5) * torch.tensor([20, 20, 8, 8, 3]) + torch.tensor([2, 2, 2, 2, -1.5])


def quadrilaterals(count):
    return upright(count)[:, [0, 1, 2, 1, 2, 3, 0, 3]] + torch.rand(count, 8) * 0.5


def regions(boxes):
    return torch.randn(2, 16, 33, 35), torch.cat([torch.randint(2, (len(boxes), 1)), boxes], 1)


def convolution():
    return torch.randn(2, 8, 19, 21), torch.randn(2, 18, 19, 21), torch.randn(4, 8, 3, 3)


@call(lambda: (upright(300), torch.rand(300)), lambda boxes, scores: vision.nms(boxes, scores, 0.4))
def nms(boxes, scores):
    return ops.nms(boxes, scores, 0.4)[1]


@call(lambda: (rotated(200), torch.rand(200)))
def nms_rotated(boxes, scores):
    return ops.nms_rotated(boxes, scores, 0.3)[1]


@call(lambda: (quadrilaterals(150), torch.rand(150)))
def nms_quadri(boxes, scores):
    return ops.nms_quadri(boxes, scores, 0.3)[1]


@call(lambda: (upright(70), upright(90)), vision.box_iou)
def bbox_overlaps(first, second):
    return ops.bbox_overlaps(first, second)


@call(lambda: (rotated(70), rotated(90)))
def box_iou_rotated(first, second):
    return ops.box_iou_rotated(first, second)


@call(lambda: (quadrilaterals(70), quadrilaterals(90)))
def box_iou_quadri(first, second):
    return ops.box_iou_quadri(first, second)


@call(lambda: regions(upright(40)), lambda x, rois: vision.roi_align(x, rois, 7, 1.0, 2, True), backward=True)
def roi_align(x, rois):
    return ops.roi_align(x, rois, 7, 1.0, 2)


@call(lambda: regions(rotated(40)), backward=True)
def roi_align_rotated(x, rois):
    return ops.roi_align_rotated(x, rois, 7, 1.0, 2)


@call(lambda: regions(upright(40).floor()), lambda x, rois: vision.roi_pool(x, rois, 4), backward=True)
def roi_pool(x, rois):
    return ops.roi_pool(x, rois, 4)


@call(lambda: regions(torch.rand(20, 16) * 30), backward=True)
def bezier_align(x, curves):
    return ops.bezier_align(x, curves, (4, 8), 1.0, 2)


@call(lambda: (torch.randn(2, 8, 9, 11), rotated(198).view(2, 9, 11, 5)), backward=True)
def rotated_feature_align(x, boxes):
    return ops.rotated_feature_align(x, boxes, 0.4, 5)


@call(lambda: (torch.randn(8, 4, 1, 3, 3), torch.rand(9, 8).argsort(0).view(1, 3, 3, 8).int() + 1), backward=True)
def active_rotated_filter(weight, indices):
    return ops.active_rotated_filter(weight, indices)


@call(lambda: (torch.randn(2, 25, 9, 8),), backward=True)
def psa_mask(x):
    return ops.PSAMask("collect", (5, 5))(x)


@call(convolution, lambda *inputs: vision.deform_conv2d(*inputs, padding=1), backward=True)
def deform_conv2d(x, offset, weight):
    return ops.deform_conv2d(x, offset, weight, 1, 1)


@call(
    lambda: (*convolution(), torch.rand(2, 9, 19, 21)),
    lambda x, offset, weight, mask: vision.deform_conv2d(x, offset, weight, padding=1, mask=mask),
    backward=True,
)
def modulated_deform_conv2d(x, offset, weight, mask):
    return ops.modulated_deform_conv2d(x, offset, mask, weight, None, 1, 1)


LEVELS = torch.tensor([[12, 10], [6, 5]])


@call(
    lambda: (torch.randn(2, 150, 4, 32), torch.rand(2, 50, 4, 2, 4, 2), torch.rand(2, 50, 4, 2, 4)),
    lambda value, *points: attention.multi_scale_deformable_attn_pytorch(value, LEVELS, *points),
    backward=True,
)
def ms_deform_attn(value, locations, weights):
    return attention.MultiScaleDeformableAttnFunction.apply(
        value, LEVELS, torch.tensor([0, 120]), locations, weights, 2
    )


@call(
    lambda: (torch.randn(500, 7), torch.randint(7, (500,))),
    lambda x, target: vision.sigmoid_focal_loss(x, functional.one_hot(target, 7).float()),
    backward=True,
)
def sigmoid_focal_loss(x, target):
    return ops.sigmoid_focal_loss(x, target, 2.0, 0.25, None, "none")


@call(lambda: (torch.rand(3000, 4) * 9 - 0.5,))
def voxelization(points):
    return ops.Voxelization([1, 1, 2], [0, 0, 0, 8, 8, 8], 5, 200)(points)


@call(lambda: (torch.rand(1, 900, 3) * 8, torch.rand(1, 20, 7) * 6), ops.points_in_boxes_cpu)
def points_in_boxes(points, boxes):
    return ops.points_in_boxes_all(points, boxes)


@call(lambda: (torch.randn(2, 3, 40, 37), torch.rand(4, 4)), lambda x, f: ops.upfirdn2d(x, f, 2, 1, 2))
def upfirdn2d(x, taps):
    return resampling._upfirdn2d_cuda(up=2, padding=2).apply(x, taps)


@call(lambda: (torch.randn(4, 6, 50), torch.randn(6)), backward=True)
def bias_act(x, bias):
    return ops.bias_act(x, bias, act="swish")


# With a gradient, its kernel packs signs by warp shuffles.
@call(lambda: (torch.randn(2, 3, 30, 34), torch.randn(3)), backward=True)
def filtered_lrelu(x, bias):
    taps = torch.tensor([1.0, 3, 3, 1]) / 8
    return ops.filtered_lrelu(x, taps, taps, bias, up=2, down=2, padding=3)


# These two shuffle too. Neither mmcv nor torchvision has them for the CPU, so their peers are written here.
def plain_carafe(x, masks):
    windows = functional.interpolate(functional.unfold(x, 3, padding=1).view(2, -1, 6, 7), scale_factor=2)
    return (windows.view(2, -1, 9, 12, 14) * masks[:, None]).sum(2)


@call(lambda: (torch.randn(2, 40, 6, 7), torch.rand(2, 9, 12, 14)), plain_carafe, backward=True)
def carafe(x, masks):
    return ops.carafe(x, masks, 3, 1, 2)


def plain_correlation(first, second):
    return (first[:, :, None] * functional.unfold(second, 3, padding=1).view(2, 40, 9, 9, 8)).sum(1).view(2, 3, 3, 9, 8)


@call(lambda: (torch.randn(2, 40, 9, 8), torch.randn(2, 40, 9, 8)), plain_correlation, backward=True)
def correlation(first, second):
    return ops.Correlation(max_displacement=1)(first, second)


def results(name, function, *inputs):
    """With the gradients, if the call has a backward pass."""
    if not CALLS[name].backward:
        found = function(*inputs)
        return found if isinstance(found, tuple) else (found,)
    inputs = [each.detach().requires_grad_(each.is_floating_point()) for each in inputs]
    with torch.enable_grad():
        output = function(*inputs)
    output.backward(torch.arange(output.numel()).view(output.shape).cos())
    has_boxes = name.startswith(("roi", "bezier", "rotated"))
    return output.detach(), *(each.grad for each in inputs[: 1 if has_boxes else None] if each.requires_grad)
