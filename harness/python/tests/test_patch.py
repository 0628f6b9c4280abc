"""recrash.patch() under the real mmcv and torchvision, against their own CPU code."""

import copy
import importlib
import sys
import types

import pytest
import torch
from pytest import importorskip  # noqa: PT013
from torch.testing import assert_close

import recrash


def step(model, *inputs):
    """The loss, every gradient, and the fixed ops that ran."""
    model, inputs = copy.deepcopy(model), [each.detach().requires_grad_() for each in inputs]
    with torch.profiler.profile() as profile:
        loss = model(*inputs).cos().sum()
        loss.backward()
    parameters = model.parameters() if isinstance(model, torch.nn.Module) else []
    ran = {event.name for event in profile.events() if event.name.startswith("recrash::")}
    return [loss, *(each.grad for each in (*inputs, *parameters))], ran


def assert_same_when_patched(model, *inputs, op="deform_conv2d"):
    theirs, none = step(model, *inputs)
    with recrash.patch(quiet=True):
        ours, ran = step(model, *inputs)
    assert not none
    assert {f"recrash::{op}", f"recrash::{op}_backward"} <= ran
    assert_close(ours, theirs)


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64)


def trained(model):
    for parameter in model.double().parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return model


@pytest.mark.parametrize("kind", ["DeformConv2dPack", "ModulatedDeformConv2dPack"])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3, "padding": 1},
        {
            "kernel_size": (3, 2),
            "stride": (2, 1),
            "padding": (1, 2),
            "dilation": (1, 2),
            "groups": 2,
            "deform_groups": 4,
        },
        {"kernel_size": 1, "bias": False},
    ],
)
def test_mmcvs_layers_give_the_same_loss_and_gradients(kind, options):
    layer = getattr(importorskip("mmcv.ops"), kind)(8, 6, **options)
    assert_same_when_patched(trained(layer), doubles(2, 8, 9, 7))


def test_torchvisions_layer_does_too():
    layer = importorskip("torchvision.ops").DeformConv2d(8, 6, 3, stride=2, padding=1, groups=2)
    assert_same_when_patched(trained(layer), doubles(2, 8, 9, 7), doubles(2, 36, 5, 4), doubles(2, 18, 5, 4))


def test_torchvision_is_swapped_beneath_torchscript_and_autocast():
    layer, inputs = importorskip("torchvision.ops").DeformConv2d(2, 2, 1), (torch.randn(1, 2, 3, 3),) * 2
    scripted = torch.jit.script(layer)
    assert_same_when_patched(lambda *both: scripted(*both), *inputs)
    assert_same_when_patched(torch.autocast("cpu")(layer), *inputs)


def test_offsets_larger_than_the_output_are_read_as_mmcv_reads_them():
    layer = trained(importorskip("mmcv.ops").ModulatedDeformConv2d(4, 4, 3, padding=1))
    assert_same_when_patched(layer, doubles(2, 4, 4, 5), doubles(2, 18, 8, 10), doubles(2, 9, 8, 10))


@pytest.mark.parametrize(
    ("offset", "mask", "message"),
    [((1, 18, 2, 2), (1, 9, 2, 2), r"offset.*\[1, ?18, ?2, ?2\]"), ((1, 36, 4, 4), (1, 18, 4, 4), "1 deform groups")],
)
def test_offsets_that_mmcv_would_misread_are_refused(offset, mask, message):
    layer = importorskip("mmcv.ops").ModulatedDeformConv2d(4, 4, 3, padding=1)
    with recrash.patch(quiet=True), pytest.raises((ValueError, RuntimeError), match=message):
        layer(torch.randn(1, 4, 4, 4), torch.randn(offset), torch.randn(mask))


def test_attention_is_swapped_beneath_any_wrapper():
    """mmcv has no CPU kernel for it, so its plain PyTorch version is the peer."""
    module = importorskip("mmcv.ops.multi_scale_deform_attn")
    shapes, held = torch.tensor([[6, 7], [3, 4]]), module.MultiScaleDeformableAttnFunction.apply
    inputs = doubles(2, 54, 4, 8), doubles(2, 5, 4, 2, 3, 2) * 0.4 + 0.5, doubles(2, 5, 4, 2, 3)
    theirs, _ = step(lambda value, *points: module.multi_scale_deformable_attn_pytorch(value, shapes, *points), *inputs)
    with recrash.patch(quiet=True):
        ours, _ = step(lambda value, *points: held(value, shapes, torch.tensor([0, 42]), *points, 64), *inputs)
    assert_close(ours, theirs)


def test_autocast_does_not_round_what_mmcv_computes_in_float32():
    convolve = importorskip("mmcv.ops").deform_conv2d
    inputs = torch.randn(1, 4, 5, 5), torch.randn(1, 18, 3, 3), torch.randn(2, 4, 3, 3)
    theirs = convolve(*inputs)
    with recrash.patch(quiet=True), torch.autocast("cpu"):
        assert_close(convolve(*inputs), theirs)


def test_names_are_swapped_and_restored_whenever_they_were_imported(monkeypatch):
    extension = importorskip("mmcv._ext")
    original = extension.deform_conv_forward
    early, late = types.ModuleType("early"), types.ModuleType("late")
    for module in early, late:
        monkeypatch.setitem(sys.modules, module.__name__, module)
    early.convolve = original
    with recrash.patch(quiet=True):
        late.convolve = extension.deform_conv_forward
        recrash.patch(quiet=True).undo()
        assert early.convolve is late.convolve is not original
    assert early.convolve is late.convolve is extension.deform_conv_forward is original


def test_it_says_what_it_replaced_and_what_it_left(capsys, monkeypatch, tmp_path):
    importorskip("torchvision.ops")
    (tmp_path / "pytorch3d.py").write_text("raise OSError('undefined symbol')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in "pytorch3d", "pytorch3d._C":
        monkeypatch.delitem(sys.modules, name, raising=False)
    importlib.invalidate_caches()
    recrash.patch().undo()
    lines = capsys.readouterr().err.splitlines()
    assert "recrash: replaced torchvision::deform_conv2d" in lines
    assert "recrash: left pytorch3d._C.iou_box3d: OSError: undefined symbol" in lines
