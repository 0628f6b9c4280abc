"""cuBLAS, called as an extension calls it, against NumPy. Its matrices are column-major, so these are transposed."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SUCCESS, NOT_INITIALIZED, INVALID_VALUE, NOT_SUPPORTED = 0, 1, 7, 15
DATA_TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 14}
COMPUTE_32F, DEFAULT_ALGORITHM = 68, -1
LETTERS = {torch.float32: "S", torch.float64: "D", torch.float16: "H"}
TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-12, torch.float16: 1e-2, torch.bfloat16: 2e-2}


def cublas(name: str, *arguments: Any) -> int:
    """Finds the function as the dynamic linker would: in a preloaded library first, and then in PyTorch's cuBLAS."""
    everything = ctypes.CDLL(None)
    library = everything if hasattr(everything, name) else ctypes.CDLL("libtorch_cuda.so")
    plain = (ctypes.c_void_p(x.data_ptr()) if isinstance(x, torch.Tensor) else x for x in arguments)
    return int(getattr(library, name)(*plain))


@pytest.fixture
def handle() -> Iterator[ctypes.c_void_p]:
    created = ctypes.c_void_p()
    assert cublas("cublasCreate_v2", ctypes.byref(created)) == SUCCESS
    yield created
    assert cublas("cublasDestroy_v2", created) == SUCCESS


def random(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def array(tensor: torch.Tensor) -> Any:
    return tensor.cpu().double().numpy()


def assert_near(actual: torch.Tensor, expected: Any) -> None:
    np.testing.assert_allclose(array(actual), expected, rtol=0, atol=TOLERANCES[actual.dtype] * abs(expected).max())


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (2, 1)], ids=str)
@pytest.mark.parametrize("dtype", LETTERS, ids=str)
def test_gemm_leaves_the_padding_alone(handle: Any, dtype: torch.dtype, transposed: tuple[int, int]) -> None:
    m, n, k, leading = 131, 133, 137, 140
    a, b, c = (random(dtype, leading, leading) for _ in range(3))
    left, right = (array(x) if flag else array(x).T for x, flag in zip((a, b), transposed, strict=True))
    expected = array(c)
    expected[:n, :m] = 2 * (left[:m, :k] @ right[:k, :n]).T - expected[:n, :m]
    alpha, beta = torch.tensor([2, -1], dtype=dtype)
    name = f"cublas{LETTERS[dtype]}gemm" + ("" if dtype == torch.float16 else "_v2")
    assert cublas(name, handle, *transposed, m, n, k, alpha, a, leading, b, leading, beta, c, leading) == SUCCESS
    assert_near(c, expected)


@pytest.mark.parametrize("form", ["", "Batched", "StridedBatched"])
@pytest.mark.parametrize("typed", [False, True])
def test_batches_never_read_c_if_beta_is_zero(handle: Any, form: str, typed: bool) -> None:
    m, n, k, batch = 3, 4, 5, 2 if form else 1
    dtype = torch.bfloat16 if typed else torch.float32
    a, b, c = random(dtype, batch, k, m), random(dtype, batch, n, k), random(dtype, batch, n, m).fill_(torch.nan)

    def operand(x: torch.Tensor) -> list[Any]:
        start = torch.tensor([matrix.data_ptr() for matrix in x], device="cuda") if form == "Batched" else x
        stride = [ctypes.c_int64(x.stride(0))] if form == "StridedBatched" else []
        return [start, *([DATA_TYPES[dtype]] if typed else []), x.shape[2], *stride]

    name = f"cublasGemm{form}Ex" if typed else f"cublasSgemm{form or '_v2'}"
    rest = [*([batch] if form else []), *([COMPUTE_32F, DEFAULT_ALGORITHM] if typed else [])]
    alpha, beta = torch.tensor([1.0, 0])
    assert cublas(name, handle, 0, 0, m, n, k, alpha, *operand(a), *operand(b), beta, *operand(c), *rest) == SUCCESS
    assert_near(c, array(b) @ array(a))


def test_half_operands_sum_in_float_on_pytorchs_handle() -> None:
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    a, c = torch.ones(4097, dtype=torch.half, device="cuda"), random(torch.float32, 1)
    alpha, beta = torch.tensor([1.0, 0])
    assert cublas("cublasSgemmEx", handle, 0, 0, 1, 1, 4097, alpha, a, 2, 1, a, 2, 4097, beta, c, 0, 1) == SUCCESS
    assert c.item() == 4097


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_gemv_takes_any_increment_and_scalars_on_the_device(handle: Any, dtype: torch.dtype, transposed: int) -> None:
    a = random(dtype, 5, 3)
    matrix = array(a) if transposed else array(a).T
    x, y = random(dtype, 2 * matrix.shape[1] - 1), random(dtype, matrix.shape[0])
    expected = 2 * matrix @ array(x)[::-2] + 3 * array(y)
    alpha, beta = torch.tensor([2, 3], dtype=dtype, device="cuda")
    assert cublas("cublasSetPointerMode_v2", handle, 1) == SUCCESS
    assert cublas(f"cublas{LETTERS[dtype]}gemv_v2", handle, transposed, 3, 5, alpha, a, 3, x, -2, beta, y, 1) == SUCCESS
    assert_near(y, expected)


def test_bad_arguments_are_rejected(handle: Any) -> None:
    x, one = random(torch.float32, 4, 4), torch.tensor(1.0)

    def gemm(handle: Any = handle, transa: int = 0, m: int = 4, lda: int = 4, ldc: int = 4) -> int:
        return cublas("cublasSgemm_v2", handle, transa, 0, m, 4, 4, one, x, lda, x, 4, one, x, ldc)

    assert gemm(handle=None) == NOT_INITIALIZED
    assert {gemm(transa=9), gemm(m=-1), gemm(lda=3), gemm(ldc=3), gemm(transa=1, m=2, lda=2)} == {INVALID_VALUE}
    assert gemm(m=0) == SUCCESS
    assert cublas("cublasSgemv_v2", handle, 0, 4, 4, one, x, 4, x, 0, one, x, 1) == INVALID_VALUE
    assert cublas("cublasSgemmEx", handle, 0, 0, 2, 2, 2, one, x, 0, 2, x, 2, 2, one, x, 0, 2) == NOT_SUPPORTED


def test_a_handle_keeps_its_settings(handle: Any) -> None:
    stream, found_stream, found_mode = torch.cuda.Stream(), ctypes.c_void_p(), ctypes.c_int()
    assert cublas("cublasSetStream_v2", handle, ctypes.c_void_p(stream.cuda_stream)) == SUCCESS
    assert cublas("cublasSetMathMode", handle, 3) == SUCCESS
    assert cublas("cublasGetStream_v2", handle, ctypes.byref(found_stream)) == SUCCESS
    assert cublas("cublasGetMathMode", handle, ctypes.byref(found_mode)) == SUCCESS
    assert (found_stream.value, found_mode.value) == (stream.cuda_stream, 3)
