"""PyTorch's own samples of each op, in float32, on CUDA and on the CPU.

A few samples of each op are run. Set RECRASH_ALL_SAMPLES=1 for all of them, with their gradients and out= forms.
"""

import itertools
import os
import warnings
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

ALL_SAMPLES = os.environ.get("RECRASH_ALL_SAMPLES") == "1"
LEAST_AGREEING = 600

# These run, but their values cannot be compared. They do not count as agreeing.
RANDOM = {
    *("bernoulli", "cauchy", "exponential", "geometric", "log_normal", "multinomial", "normal", "uniform"),
    *("rand_like", "randint", "randint_like", "randn", "randn_like", "pca_lowrank", "svd_lowrank"),
    *(f"nn.functional.{name}" for name in ("alpha_dropout", "dropout", "dropout2d", "dropout3d", "rrelu")),
    *(f"nn.functional.{name}" for name in ("feature_alpha_dropout", "fractional_max_pool2d", "fractional_max_pool3d")),
    *(f"nn.functional.{name}" for name in ("multi_head_attention_forward", "scaled_dot_product_attention")),
}
UNWRITTEN = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}

# These are not run. The virtual GPU refuses none of the others.
LEFT_OUT = {
    "sparse.mm.reduce": "PyTorch has no CUDA kernel for it",
    **{op.name: "it compiles CUDA source, and has no CPU form" for op in op_db if op.name.startswith("jiterator")},
}
NO_OUT_ON_CUDA = {"narrow_copy"}

OPS = [op for op in op_db if all(op.supports_dtype(torch.float32, device) for device in ("cpu", "cuda"))]


def moved(value: Any, device: str) -> Any:
    """A copy of an argument on `device`, with the same strides and the same storage around it."""
    if isinstance(value, (str, torch.device)) and str(value).startswith("cuda"):
        return device
    if not isinstance(value, torch.Tensor):
        return value
    target = device if value.is_cuda else "cpu"
    if value.layout != torch.strided:
        return value.detach().to(target, copy=True)
    storage = torch.empty(0, dtype=value.dtype, device=value.device).set_(value.untyped_storage())
    return storage.to(target, copy=True).as_strided(value.shape, value.stride(), value.storage_offset())


def arguments_on(device: str, sample: Any) -> tuple[list[Any], dict[str, Any]]:
    everything = ([sample.input, *sample.args], sample.kwargs)
    args, kwargs = tree_map(lambda x: moved(x, device), everything, is_leaf=lambda x: isinstance(x, torch.Size))
    return args, kwargs


def differentiable(values: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(values) if isinstance(x, torch.Tensor) and x.is_floating_point()]


def result_of(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return op(*args, **kwargs)


def result_in_place(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    op.inplace_variant(*args, **kwargs)
    return args[0]


def result_in_out(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    out = tree_map(lambda x: x.new_empty(0), op(*args, **kwargs))
    op(*args, **kwargs, out=out)
    return out


def gradients_of(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    inputs = [x.requires_grad_() for x in differentiable(args[0])]
    outputs = [x for x in differentiable(op(*args, **kwargs)) if x.requires_grad]
    return torch.autograd.grad([x.sum() for x in outputs], inputs, allow_unused=True)


def compare(op: Any, sample: Any, run: Callable[..., Any]) -> bool:
    """Returns False if the CPU rejects this use of the sample, so that there is nothing to compare."""
    try:
        expected = run(op, *arguments_on("cpu", sample))
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
        return False
    actual = run(op, *arguments_on("cuda", sample))
    if op.name not in RANDOM | UNWRITTEN:
        # Where a result is not unique, as with eigenvectors, the OpInfo says what to compare.
        unique = sample.output_process_fn_grad if run is result_of else lambda x: x
        actual, expected = (tree_leaves(unique(x)) for x in (actual, expected))
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, equal_nan=True, check_device=False)
    return True


def agrees(op: Any) -> bool:
    runs = [result_of, *([result_in_place] if op.inplace_variant else [])]
    if ALL_SAMPLES and op.supports_out and op.name not in NO_OUT_ON_CUDA:
        runs.append(result_in_out)
    if ALL_SAMPLES and op.supports_autograd:
        runs.append(gradients_of)
    torch.manual_seed(0)
    # op.sample_inputs inspects the call stack, which under pytest takes longer than the ops do.
    samples = itertools.islice(op.sample_inputs_func(op, "cuda", torch.float32, False), None if ALL_SAMPLES else 4)
    compared = [compare(op, sample, run) for sample in samples for run in runs]
    return any(compared) and op.name not in RANDOM | UNWRITTEN


def test_ops_agree_with_the_cpu(record_property: Callable[[str, object], None]) -> None:
    agreeing, failures = 0, []
    for op in OPS:
        if op.full_name in LEFT_OUT:
            continue
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                agreeing += agrees(op)
        except Exception as error:
            failures.append(f"{op.full_name}: {error}")
            try:
                torch.cuda.synchronize()
            except RuntimeError:
                break
    print(f"{agreeing} of {len(OPS)} OpInfos agree with the CPU")
    record_property("agreeing", agreeing)
    assert not failures, "\n\n".join(failures)
    assert agreeing >= LEAST_AGREEING
