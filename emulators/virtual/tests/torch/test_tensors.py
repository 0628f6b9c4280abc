"""What a CUDA op does with its arguments and results, whichever kernel computes it."""

import resource
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
GiB = 1 << 30


def ones(*shape: int, **options: Any) -> torch.Tensor:
    return torch.ones(shape, device="cuda", **options)


def test_a_result_comes_from_the_cuda_allocator_with_no_scratch() -> None:
    x = ones(1024)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    y = x + 1
    assert y.is_cuda
    assert torch.cuda.max_memory_allocated() - before == y.nbytes


def test_the_first_product_reserves_cublas_a_workspace() -> None:
    x = ones(2, 2)
    torch._C._cuda_clearCublasWorkspaces()
    before = torch.cuda.memory_allocated()
    x.mm(x)
    assert torch.cuda.memory_allocated() - before >= 4 << 20


def test_results_keep_their_operands_layout() -> None:
    x = ones(2, 4, 5, 5).contiguous(memory_format=torch.channels_last)
    assert x.relu().stride() == x.stride()
    assert F.conv2d(x, ones(4, 4, 1, 1)).stride() == x.stride()
    assert ones(3, 4).t().exp().stride() == (1, 4)


def test_writing_to_a_view_changes_its_base_and_its_version() -> None:
    x = ones(2, 3)
    x[:, 1].mul_(5)
    assert x.tolist() == [[1, 5, 1], [1, 5, 1]]
    version = x._version
    torch._foreach_add_([x], 1)
    assert x._version > version


def test_overlapping_arguments_are_noticed() -> None:
    x = ones(8)
    assert x.add_(x).tolist() == [2] * 8
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x[1:].add_(x[:-1])
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x[1:].copy_(x[:-1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_out_is_resized(dtype: torch.dtype) -> None:
    out = ones(0, dtype=dtype)
    assert torch.mm(ones(2, 3, dtype=dtype), ones(3, 2, dtype=dtype), out=out) is out
    assert out.tolist() == [[3, 3], [3, 3]]
    indices = ones(0, dtype=torch.long)
    torch.nonzero(out, out=indices)
    assert indices.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_conjugate_and_negative_views_keep_their_meaning() -> None:
    x = torch.randn(3, 3, dtype=torch.complex64)
    y = x.cuda()
    assert_close((y.mH @ y).cpu(), x.mH @ x)
    assert_close(y.conj().cpu(), x.conj())
    assert_close(y.conj().imag.clone().cpu(), -x.imag)
    assert_close(y.conj_physical_().cpu(), x.conj())


def test_factories_take_a_device() -> None:
    assert_close(torch.tril_indices(3, 3, device="cuda"), torch.tril_indices(3, 3).cuda())
    assert_close(torch.kaiser_window(5, device="cuda"), torch.kaiser_window(5).cuda())


def test_copies_convert_and_broadcast() -> None:
    x = torch.arange(6.0).view(2, 3)
    assert ones(4, 3, 2, dtype=torch.int16).copy_(x.t()).cpu().equal(x.t().expand(4, 3, 2).short())
    assert torch.empty(3, 2, dtype=torch.float64).copy_(x.cuda().t()).equal(x.t().double())


def test_sparse_tensors_work() -> None:
    dense = torch.tensor([[0.0, 2], [3, 0]], device="cuda")
    for sparse in (dense.to_sparse(), dense.to_sparse_csr()):
        assert_close(sparse @ dense, dense @ dense)
        assert_close((sparse + sparse).to_dense(), 2 * dense)


def test_huge_zeros_need_no_host_memory() -> None:
    if torch.cuda.mem_get_info()[0] < 41 * GiB:
        pytest.skip("needs 41 GiB on the GPU")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert torch.zeros(40 * GiB, dtype=torch.uint8, device="cuda")[-1].item() == 0
    torch.cuda.empty_cache()
    assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < GiB


def test_a_result_that_fits_nowhere_is_cudas_out_of_memory_error() -> None:
    x = ones(1 << 20)
    with pytest.raises(torch.OutOfMemoryError, match="Tried to allocate 4096.00 GiB"):
        torch.outer(x, x)


MIXTURES: dict[str, tuple[Callable[[], object], str]] = {
    "add": (lambda: ones(2) + torch.ones(2), "found at least two devices, cuda:0 and cpu"),
    "add_": (lambda: torch.tensor(1.0).add_(ones()), "same device"),
    "out": (lambda: torch.neg(ones(2), out=torch.ones(2)), "same device"),
    "scalar into out": (lambda: torch.neg(torch.tensor(1.0), out=ones()), "same device"),
    "mm": (lambda: ones(2, 2) @ torch.ones(2, 2), "mat2 is on cpu.*wrapper_CUDA_mm"),
    "cat": (lambda: torch.cat([ones(2), torch.ones(2)]), "same device"),
    "clamp": (lambda: ones(2).clamp(min=torch.tensor(0.0)), "same device"),
    "embedding": (lambda: F.embedding(torch.tensor([0]), ones(2, 2)), "index is on cpu"),
    "index": (lambda: torch.ones(2)[ones(1, dtype=torch.long)], "indices should be either on cpu or"),
    "conv": (lambda: F.conv2d(ones(1, 1, 2, 2), torch.ones(1, 1, 1, 1)), r"weight type \(torch.FloatTensor\)"),
    "foreach": (lambda: torch._foreach_add([ones(2)], [torch.ones(2)]), "same device"),
    "generator": (lambda: torch.rand(2, device="cuda", generator=torch.Generator()), "Expected a 'cuda' device type"),
    "integer mm": (lambda: ones(2, 2).long() @ ones(2, 2).long(), "\"addmm_cuda\" not implemented for 'Long'"),
    "integer linear": (lambda: F.linear(*[ones(2, 2).int()] * 3), "\"addmm_cuda\" not implemented for 'Int'"),
    "integer pooling": (lambda: F.max_pool2d(ones(1, 2, 2).long(), 2), "not implemented for 'Long'"),
    "half by float": (lambda: ones(2, 2).half() @ ones(2, 2), "same dtype"),
    "half layer norm": (lambda: F.layer_norm(ones(2, 2).half(), [2], ones(2)), "expected scalar type Half"),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_what_cuda_rejects_is_an_error(name: str) -> None:
    call, message = MIXTURES[name]
    with pytest.raises((RuntimeError, IndexError), match=message):
        call()
    torch.cuda.synchronize()


def test_cpu_scalars_and_indices_are_accepted() -> None:
    x, two = ones(3), torch.tensor(2.0)
    assert (two * x).tolist() == (x + 1).tolist() == [2, 2, 2]
    assert torch.where(x > 1, x, two).tolist() == [2, 2, 2]
    x[torch.tensor([0, 2])] = two
    assert x[torch.tensor([True, True, False])].tolist() == [2, 1]
    assert x.masked_fill(x == 1, two).tolist() == x.fill_(two).tolist()


@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
def test_only_ops_that_need_a_value_wait_for_the_device() -> None:
    x, pinned = ones(3), torch.ones(3).pin_memory()
    torch.cuda.set_sync_debug_mode("error")
    try:
        pinned.copy_((x + 1).sum(), non_blocking=True)
        for waits in (x.cpu, x.nonzero, lambda: x[x > 0], lambda: x.to("cpu", torch.int8)):
            with pytest.raises(RuntimeError, match="synchronizing CUDA operation"):
                waits()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@two_gpus
def test_results_stay_on_their_gpu() -> None:
    x = ones(2, 2).to("cuda:1")
    assert (x @ x).device == torch.tril_indices(2, 2, device="cuda:1").device == x.device
    assert torch.cuda.current_device() == 0
    assert (x + 1).to("cuda:0", torch.int32).tolist() == [[2, 2], [2, 2]]


@two_gpus
def test_mixing_gpus_is_an_error() -> None:
    with pytest.raises(RuntimeError, match="found at least two devices, cuda:0 and cuda:1"):
        ones(2) + ones().to("cuda:1")


def test_torchscript_indexes_with_a_cuda_tensor() -> None:
    pick = torch.jit.CompilationUnit("def pick(x, i):\n    return x[i]\n").pick
    assert pick(torch.arange(4.0, device="cuda"), torch.tensor([2, 0], device="cuda")).tolist() == [2, 0]
