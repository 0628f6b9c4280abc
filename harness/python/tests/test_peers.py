"""Agreement with other people's code. A peer that is not installed is a skip."""

import pytest
import torch
from pytest import importorskip  # noqa: PT013
from torch.nn import functional
from torch.testing import assert_close

from recrash.bench import lidar
from recrash.bench.workloads import crowded_corners

ops = torch.ops.recrash


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def assert_same_both_ways(ours, theirs, inputs):
    assert_close(ours, theirs)
    gradient = torch.randn_like(ours)
    assert_close(torch.autograd.grad(ours, inputs, gradient), torch.autograd.grad(theirs, inputs, gradient))


@pytest.mark.parametrize(("groups", "deform_groups", "channels"), [(1, 1, 5), (2, 3, 24), (4, 2, 32), (6, 1, 6)])
def test_convolution_is_torchvisions(device, groups, deform_groups, channels):
    peer = importorskip("torchvision.ops").deform_conv2d
    slots = 6 * deform_groups
    tensors = [leaf(3, channels, 9, 8), leaf(3, 2 * slots, 5, 10), leaf(12, channels // groups, 3, 2), leaf(12)]
    mask = leaf(3, slots, 5, 10)
    arguments = [*tensors, (2, 1), (1, 2), (1, 2), mask]
    assert_same_both_ways(ops.deform_conv2d(*arguments), peer(*arguments), [*tensors, mask])


@pytest.mark.parametrize("spread", [0, 1])  # zero offsets sample at exactly -1, where mmcv's gradient is 0
def test_convolution_is_mmcvs(spread):
    mmcv = importorskip("mmcv.ops")
    image, weight, bias, mask = leaf(2, 16, 7, 6), leaf(4, 8, 3, 3), leaf(4), leaf(2, 18, 7, 6)
    offset = (leaf(2, 36, 7, 6) * spread).detach().requires_grad_()
    assert_same_both_ways(
        ops.deform_conv2d(image, offset, weight, padding=1),
        mmcv.deform_conv2d(image, offset, weight, 1, 1, 1, 2, 2),
        [image, offset, weight],
    )
    assert_same_both_ways(
        ops.deform_conv2d(image, offset, weight, bias, padding=1, mask=mask),
        mmcv.modulated_deform_conv2d(image, offset, mask, weight, bias, 1, 1, 1, 2, 2),
        [image, offset, weight, bias, mask],
    )


def test_convolution_with_no_offsets_is_conv2d(device):
    image, weight, bias = leaf(2, 16, 9, 8), leaf(6, 8, 3, 3), leaf(6)
    dense = functional.conv2d(image, weight, bias, 2, 2, 2, groups=2)
    ours = ops.deform_conv2d(image, dense.new_zeros(2, 18, *dense.shape[2:]), weight, bias, 2, 2, 2)
    assert_same_both_ways(ours, dense, [image, weight, bias])


@pytest.mark.parametrize("channels", [3, 32])
def test_attention_is_mmcvs(device, channels):
    peer = importorskip("mmcv.ops.multi_scale_deform_attn").multi_scale_deformable_attn_pytorch
    shapes = torch.tensor([[6, 7], [3, 4], [1, 2]])
    value, weights = leaf(3, 56, 4, channels), leaf(3, 20, 4, 3, 4)
    locations = (leaf(3, 20, 4, 3, 4, 2) * 0.4 + 0.5).detach().requires_grad_()
    ours = ops.ms_deform_attn(value, shapes, torch.tensor([0, 42, 54]), locations, weights)
    assert_same_both_ways(ours, peer(value, shapes, locations, weights), [value, locations, weights])


@pytest.mark.parametrize("shape", [(1, 1), (7, 40), (256, 256), (900, 50)])
def test_assignment_is_scipys(device, shape):
    peer = importorskip("scipy.optimize").linear_sum_assignment
    cost = torch.randn(shape)
    assert [side.tolist() for side in ops.linear_assignment(cost)] == [side.tolist() for side in peer(cost.cpu())]
    tied = torch.randint(4, shape).float().masked_fill((torch.rand(shape) < 0.5).fill_diagonal_(False), torch.inf)
    assert tied[ops.linear_assignment(tied)].sum() == tied[peer(tied.cpu())].sum()


def test_iou_is_scipys_intersection_of_half_spaces(device):
    spatial, optimize, np = importorskip("scipy.spatial"), importorskip("scipy.optimize"), importorskip("numpy")
    faces = [[0, 1, 2], [4, 5, 6], [0, 1, 5], [3, 2, 6], [0, 3, 7], [1, 2, 6]]

    def half_spaces(box):
        a, b, c = box[faces].transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        normals *= (np.sign((normals * (a - box.mean(0))).sum(1)) / np.linalg.norm(normals, axis=1))[:, None]
        return np.c_[normals, -(normals * a).sum(1)]

    def shared_volume(first, second):
        planes = np.r_[half_spaces(first), half_spaces(second)]
        deepest = optimize.linprog(
            [0, 0, 0, -1], np.c_[planes[:, :3], np.ones(12)], -planes[:, 3], bounds=(None, None)
        ).x
        if deepest[3] < 1e-7:
            return 0
        return spatial.ConvexHull(spatial.HalfspaceIntersection(planes, deepest[:3]).intersections).volume

    with torch.device("cpu"):  # from one seed CUDA draws other boxes, of which too many or too few may overlap
        boxes = (crowded_corners(24) * (torch.rand(24, 1, 3) + 0.02) + torch.rand(24, 1, 3) / 2).double()
    boxes = boxes.to(device)
    volume, iou = ops.box_iou3d(boxes[:12], boxes[12:])
    here = boxes.cpu().numpy()
    shared = torch.tensor([[shared_volume(a, b) for b in here[12:]] for a in here[:12]], dtype=torch.float64)
    own = torch.tensor([spatial.ConvexHull(box).volume for box in here])
    assert 72 < shared.count_nonzero() < 144
    assert_close(volume, shared, atol=1e-5, rtol=0)
    assert_close(iou, shared / (own[:12, None] + own[12:] - shared), atol=1e-5, rtol=0)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("mode", ["submanifold", "strided", "transposed", "inverse"])
def test_sparse_convolution_is_a_dense_one_at_its_sites(device, axes, mode):
    grid = [7, 9, 5][:axes]
    indices = (torch.rand(2, *grid) < 0.2).nonzero()
    sites, pairs = ops.sparse_rulebook(indices, 2, grid, 3, 2, 1, 1, mode.replace("inverse", "strided"))
    weight, bias = leaf(20, *[3] * axes, 6), leaf(20)
    if mode == "inverse":
        indices, sites, grid = sites, indices, [(size + 1) // 2 for size in grid]
    features = leaf(len(indices), 6)
    dense = features.new_zeros(2, *grid, 6).index_put(tuple(indices.t()), features).movedim(-1, 1)
    if mode in ("submanifold", "strided"):
        dense = getattr(functional, f"conv{axes}d")(dense, weight.movedim(-1, 1), bias, 1 + (mode == "strided"), 1)
    else:
        dense = getattr(functional, f"conv_transpose{axes}d")(dense, weight.movedim(-1, 0), bias, 2, 1)
    if mode == "inverse":
        ours = ops.sparse_inverse_conv(features, weight, pairs, len(sites), bias)
    else:
        ours = ops.sparse_conv(features, weight, pairs, bias)
    assert_same_both_ways(ours, dense.movedim(1, -1)[tuple(sites.t())], [features, weight, bias])


def test_the_backbone_is_spconvs_on_a_real_sweep(sweep, spconv):
    indices = lidar.voxels(lidar.read_points(sweep))
    features = torch.randn(len(indices), 5)
    backbone = lidar.Backbone("cpu")
    sites, ours = backbone.with_recrash(indices, features)
    their_sites, theirs = backbone.with_spconv(indices, features)
    ascending, places = their_sites.unique(dim=0, return_inverse=True)
    assert len(sites) > 100
    assert_close(sites, ascending)
    assert_close(ours[places], theirs, rtol=0, atol=1e-5 * theirs.abs().max())


def test_an_inverse_convolution_is_spconvs_on_a_real_sweep(sweep, spconv):
    indices = lidar.voxels(lidar.read_points(sweep))
    features = torch.randn(len(indices), 4)
    down = spconv.SparseConv3d(4, 8, 3, 2, 1, bias=False, indice_key="k").requires_grad_(False)
    up = spconv.SparseInverseConv3d(8, 4, 3, "k", bias=False).requires_grad_(False)
    pairs = ops.sparse_rulebook(indices, 1, lidar.GRID, 3, 2, 1, 1, "strided")[1]
    ours = ops.sparse_inverse_conv(ops.sparse_conv(features, down.weight, pairs), up.weight, pairs, len(indices))
    assert_close(ours, up(down(spconv.SparseConvTensor(features, indices, lidar.GRID, 1))).features)
