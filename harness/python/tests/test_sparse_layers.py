"""recrash.spconv and recrash.spconv1, from a checkpoint of the real spconv 2."""

import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from recrash import spconv as ours
from recrash import spconv1 as ours1

GRID = [9, 16, 14]


def network(spconv, axes=3):
    """Down, a residual block and up again, with shared keys and 1x1 layers of every kind."""
    same, strided, inverse, transposed = (
        getattr(spconv, f"{kind}{axes}d")
        for kind in ("SubMConv", "SparseConv", "SparseInverseConv", "SparseConvTranspose")
    )

    class Residual(spconv.SparseModule):
        def __init__(self):
            super().__init__()
            self.first, self.second = same(6, 6, 3, padding=1, indice_key="low"), same(6, 6, 3, indice_key="low")

        def forward(self, x):
            return self.second(self.first(x)) + x

    return spconv.SparseSequential(
        same(4, 5, 3, bias=False, indice_key="top"),
        nn.BatchNorm1d(5),
        nn.Tanh(),
        same(5, 7, 1),
        strided(7, 6, 3, 2, padding=[0, 1, 1][-axes:], indice_key="down"),
        Residual(),
        inverse(6, 5, 3, "down"),
        same(5, 5, 3, indice_key="top"),
        strided(5, 3, 1),
        strided(3, 4, (3, 1, 1)[:axes], (2, 1, 1)[:axes], bias=False),
        transposed(4, 2, 3, 2, 1),
    )


def sites(axes=3):
    indices = (torch.rand(2, *GRID[-axes:]) < 0.1).nonzero().int()
    return torch.randn(len(indices), 4), indices[torch.randperm(len(indices))]


def loss_and_gradients(spconv, model, features, indices):
    features = features.clone().requires_grad_()
    grid = np.array(GRID[1 - indices.shape[1] :])
    dense = model(spconv.SparseConvTensor(features, indices, grid, 2)).dense()
    loss = (dense * torch.arange(dense.numel()).view(dense.shape).cos()).sum()
    loss.backward()
    return {"dense": dense, "loss": loss, "features": features.grad} | {
        name: each.grad for name, each in model.named_parameters()
    }


def checkpoint_of(model):
    torch.save(model.state_dict(), saved := io.BytesIO())
    return torch.load(io.BytesIO(saved.getvalue()))


@pytest.mark.parametrize("axes", [2, 3])
def test_a_checkpoint_of_spconv_2_gives_the_same_loss_and_gradients(spconv, axes):
    theirs, mine, inputs = network(spconv, axes), network(ours, axes), sites(axes)
    mine.load_state_dict(checkpoint_of(theirs))
    assert_close(
        loss_and_gradients(ours, mine, *inputs), loss_and_gradients(spconv, theirs, *inputs), atol=1e-4, rtol=1e-4
    )


def test_a_strided_1x1_layer_and_dilation_are_spconv_2s(spconv):
    theirs, mine = (
        each.SparseSequential(
            each.SubMConv3d(4, 4, 3, dilation=2), each.SparseConv3d(4, 3, 1, 2), each.SparseConv3d(3, 2, 2, dilation=2)
        )
        for each in (spconv, ours)
    )
    mine.load_state_dict(checkpoint_of(theirs))
    inputs = sites()
    assert_close(
        loss_and_gradients(ours, mine, *inputs), loss_and_gradients(spconv, theirs, *inputs), atol=1e-4, rtol=1e-4
    )


def test_spconv_1s_layout_is_mmcvs_and_computes_the_same():
    """mmcv's copy of spconv 1 cannot run on a CPU, so it gives only the checkpoint."""
    saved, old, new = checkpoint_of(network(pytest.importorskip("mmcv.ops"))), network(ours1), network(ours)
    old.load_state_dict(saved)
    for name, weight in saved.items():
        if weight.dim() == 5:
            saved[name] = (
                weight.view(-1, 1, 1, 1, weight.shape[3]) if weight.shape[:3] == (1, 1, 1) else weight.movedim(-1, 0)
            )
    new.load_state_dict(saved)
    inputs = sites()
    assert_close(
        loss_and_gradients(ours1, old, *inputs)["features"], loss_and_gradients(ours, new, *inputs)["features"]
    )


@pytest.mark.parametrize(("mine", "theirs"), [(ours, "spconv.pytorch"), (ours1, "mmcv.ops")])
def test_a_seed_gives_upstreams_weights_and_a_sequence_treats_its_input_alike(mine, theirs):
    def observed(spconv):
        torch.manual_seed(2)
        layer, tensor = spconv.SubMConv3d(4, 6, 3), spconv.SparseConvTensor(*sites(), GRID, 2)
        spconv.SparseSequential(nn.ReLU())(tensor)
        return layer.weight, layer.bias, tensor.features

    assert_close(observed(mine), observed(pytest.importorskip(theirs)))


def test_a_layer_of_spconvs_own_is_refused_by_name(spconv):
    with pytest.raises(TypeError, match="SparseMaxPool3d"):
        ours.SparseSequential(spconv.SparseMaxPool3d(2))(ours.SparseConvTensor(*sites(), GRID, 2))


def test_a_key_builds_one_rulebook():
    with torch.profiler.profile() as profile:
        network(ours)(ours.SparseConvTensor(*sites(), GRID, 2))
    assert sum(event.name == "recrash::sparse_rulebook" for event in profile.events()) == 5


def test_a_batch_size_that_is_an_int32_tensor_does_not_wrap():
    """That is the cause of spconv#645."""
    indices = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2], [25, 10, 908, 128]], dtype=torch.int32)
    layer = ours.SubMConv3d(1, 1, 3, bias=False)
    nn.init.ones_(layer.weight)
    output = layer(ours.SparseConvTensor(torch.ones(3, 1), indices, [41, 1440, 1440], indices[-1, 0] + 1))
    assert output.features.flatten().tolist() == [2, 2, 1]


def test_no_sites_give_an_empty_grid():
    model = ours.SparseSequential(ours.SparseConv3d(4, 2, 3, 2), nn.BatchNorm1d(2), ours.ToDense())
    dense = model(ours.SparseConvTensor(torch.zeros(0, 4), torch.zeros(0, 4, dtype=torch.int32), GRID, 1))
    assert_close(dense, torch.zeros(1, 2, 4, 7, 6))


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (lambda: [ours.SparseInverseConv3d(4, 4, 3, "k")], "no earlier layer has the indice_key 'k'"),
        (lambda: [ours.SubMConv3d(4, 4, size, indice_key="k") for size in (3, 5)], "is that of a submanifold layer"),
        (lambda: [ours.SparseConv3d(4, 4, 3, 2, indice_key="k") for _ in range(2)], "was made for other sites"),
        (lambda: [ours.SubMConv3d(4, 4, 3, groups=2)], "groups is 2"),
        (lambda: [ours1.SubMConv3d(4, 4, 3, dilation=2)], "dilation"),
    ],
)
def test_a_layer_that_cannot_be_right_says_why(layers, message):
    with pytest.raises(ValueError, match=message):
        ours.SparseSequential(*layers())(ours.SparseConvTensor(*sites(), GRID, 2))
