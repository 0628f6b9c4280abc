import pytest
import torch
from triton_kernels import matmul, softmax


def test_softmax():
    torch.manual_seed(0)
    scores = torch.randn(37, 781)
    torch.testing.assert_close(softmax(scores.cuda()).cpu(), scores.softmax(1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_matmul(dtype):
    """Small integers are exact in a half and in TF32, and so are their sums."""
    torch.manual_seed(0)
    a, b = torch.randint(-9, 10, (150, 208)).float(), torch.randint(-9, 10, (208, 96)).float()
    assert torch.equal(matmul(a.to("cuda", dtype), b.to("cuda", dtype)).cpu(), a @ b)
