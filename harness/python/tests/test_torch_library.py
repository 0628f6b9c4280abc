"""The ops as PyTorch sees them: autograd, autocast, fake tensors and compilation."""

import os
import re
import subprocess
import sys

import pytest
import torch

from recrash.bench.workloads import crowded_corners

ops = torch.ops.recrash
DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
DIFFERENTIABLE = ["deform_conv2d", "plain deform_conv2d", "ms_deform_attn", "sparse_conv", "sparse_inverse_conv"]


def sites():
    return (torch.rand(2, 5, 6) < 0.3).nonzero().int()


def example(name, dtype):
    """The op, and arguments whose floating tensors need gradients."""

    def leaf(*shape, make=torch.randn):
        return make(shape).to(dtype).requires_grad_()

    indices = sites()
    pairs = ops.sparse_rulebook(indices, 2, [5, 6], 3, 2, 1, 1, "strided")[1]
    convolution = [leaf(2, 4, 4, 3), leaf(2, 16, 3, 2), leaf(2, 2, 2, 2)]
    levels = [torch.tensor([[2, 3], [1, 2]]), torch.tensor([0, 6])]
    arguments = {
        "plain deform_conv2d": convolution,
        "deform_conv2d": [*convolution, leaf(2), [2, 1], [1, 0], [1, 1], leaf(2, 8, 3, 2)],
        "ms_deform_attn": [leaf(2, 8, 2, 4), *levels, leaf(2, 3, 2, 2, 2, 2, make=torch.rand), leaf(2, 3, 2, 2, 2)],
        "sparse_conv": [leaf(len(indices), 3), leaf(2, 3, 3, 3), pairs, leaf(2)],
        "sparse_inverse_conv": [leaf(pairs.shape[1], 3), leaf(2, 3, 3, 3), pairs, len(indices), leaf(2)],
    }[name]
    return getattr(ops, name.split()[-1]).default, arguments


def leaves(arguments):
    return [value for value in arguments if isinstance(value, torch.Tensor) and value.requires_grad]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(device, name):
    assert torch.autograd.gradcheck(*example(name, torch.float64), nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_opcheck_with_gradients(device, name, dtype):
    torch.library.opcheck(*example(name, dtype))


@pytest.mark.parametrize("name", ["deform_conv2d", "plain deform_conv2d", "ms_deform_attn", "sparse_conv"])
def test_opcheck_of_backward_ops(device, name):
    op, arguments = example(name, torch.float32)
    arguments = [value.detach() if isinstance(value, torch.Tensor) else value for value in arguments]
    torch.library.opcheck(getattr(ops, f"{name.split()[-1]}_backward").default, [op(*arguments), *arguments])


def test_opcheck_without_gradients(device):
    indices = sites()
    pairs = ops.sparse_rulebook(indices, 2, [5, 6], 3, 1, 1, 1, "submanifold")[1]
    matching = [torch.randn(5, 4), torch.rand(5, 9), torch.rand(2, 9), torch.rand(2, 4) < 0.5, torch.rand(4) < 0.8]
    for op, arguments in [
        (ops.box_iou3d, [crowded_corners(3), crowded_corners(2)]),
        (ops.linear_assignment, [torch.rand(3, 5)]),
        (ops.linear_assignment, [torch.rand(5, 3)]),
        (ops.match_boxes, matching),
        (ops.sparse_rulebook, [indices, 2, [5, 6], [3], [1], [1], [1], "submanifold"]),
        (ops.sparse_rulebook, [indices.long(), 2, [5, 6], [3, 2], [2], [1], [1], "strided"]),
        (ops.sparse_tap_order, [pairs]),
        (ops.sparse_invert_pairs, [pairs, len(indices)]),
    ]:
        torch.library.opcheck(op.default, arguments)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_each_gradient_is_the_same_when_it_alone_is_asked_for(device, name):
    op, arguments = example(name, torch.float64)
    inputs = leaves(arguments)
    together = torch.autograd.grad(op(*arguments).sum(), inputs)
    for asked, wanted in zip(inputs, together, strict=True):
        for tensor in inputs:
            tensor.requires_grad_(tensor is asked)
        torch.testing.assert_close(torch.autograd.grad(op(*arguments).sum(), asked)[0], wanted)


@pytest.mark.parametrize("low", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_autocast_takes_mixed_types_and_trains_float32_leaves(device, name, low):
    op, arguments = example(name, torch.float32)
    inputs = leaves(arguments)
    arguments[0] = arguments[0].to(low)
    with torch.autocast(device, low):
        output = op(*arguments)
    dtype = torch.float32 if name == "ms_deform_attn" else low
    by_hand = op(*[value.to(dtype) if leaves([value]) else value for value in arguments])
    torch.testing.assert_close(output, by_hand, rtol=0, atol=0)
    torch.testing.assert_close(
        torch.autograd.grad(output.sum(), inputs), torch.autograd.grad(by_hand.sum(), inputs), rtol=0.02, atol=0.02
    )


def test_autocast_leaves_float64_alone_and_widens_boxes(device):
    op, arguments = example("deform_conv2d", torch.float64)
    corners = crowded_corners(2)
    with torch.autocast(device, torch.bfloat16):
        assert op(*arguments).dtype == torch.float64
        assert ops.box_iou3d(corners, corners.round().mul(0).half())[1].dtype == torch.float32


def test_a_compiled_sparse_layer_trains_like_an_eager_one(device):
    def layer(indices, features, weight):
        pairs = ops.sparse_rulebook(indices, 2, [5, 6], [3], [2], [1], [1], "strided")[1]
        return ops.sparse_inverse_conv(ops.sparse_conv(features, weight, pairs).relu(), weight, pairs, len(indices))

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    indices = sites()
    inputs = [torch.randn(len(indices), 4, requires_grad=True), torch.randn(4, 3, 3, 4, requires_grad=True)]
    torch.set_default_device(None)
    torch.testing.assert_close(*(torch.autograd.grad(f(indices, *inputs).sum(), inputs) for f in (compiled, layer)))


def test_gradients_that_do_not_exist_are_errors_not_zeros(device):
    corners = crowded_corners(2).requires_grad_()
    with pytest.raises(NotImplementedError, match="box_iou3d has no gradient"):
        ops.box_iou3d(corners, corners)[1].sum().backward()
    op, arguments = example("ms_deform_attn", torch.float32)
    (gradient,) = torch.autograd.grad(op(*arguments).sum(), arguments[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="ms_deform_attn has no second derivative"):
        gradient.sum().backward()


def test_an_inverse_convolution_needs_a_row_for_each_site(device):
    op, (features, *others) = example("sparse_inverse_conv", torch.float32)
    with pytest.raises(ValueError, match="sparse_inverse_conv: features"):
        op(torch.cat([features, features]), *others)


@pytest.mark.parametrize(("vectors", "library"), [("default", "librecrash_ops.so"), ("avx2", "librecrash_ops_avx2.so")])
def test_a_plainer_build_gives_the_same_gradients_and_none_loads_a_sanitizer(tmp_path, vectors, library):
    if vectors == "avx2" and torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip("the other tests run the AVX2 build, if this CPU can")
    calls = []
    for dtype in DTYPES:
        for name in DIFFERENTIABLE:
            op, arguments = example(name, dtype)
            calls.append((name, arguments, torch.autograd.grad(op(*arguments).sum(), leaves(arguments))))
    torch.save(calls, tmp_path / "calls.pt")
    script = """if True:
        import sys, torch, recrash
        for name, arguments, wanted in torch.load(sys.argv[1]):
            output = getattr(torch.ops.recrash, name.split()[-1])(*arguments)
            leaves = [value for value in arguments if getattr(value, "requires_grad", False)]
            error = 64 * torch.finfo(output.dtype).eps
            torch.testing.assert_close(torch.autograd.grad(output.sum(), leaves), wanted, rtol=error, atol=error)
        print(open("/proc/self/maps").read())
    """
    env = os.environ | {"ATEN_CPU_CAPABILITY": vectors}
    maps = subprocess.check_output([sys.executable, "-c", script, tmp_path / "calls.pt"], env=env, text=True)
    assert set(re.findall(r"librecrash_ops\w*\.so", maps)) == {library}
    with open("/proc/self/maps") as own:
        assert "libasan" not in maps + own.read()
