import os
from pathlib import Path

import pytest
import torch

import recrash  # noqa: F401 - loads the ops

# The tolerances are float32's. This overrides PyTorch's own settings, in cuBLAS and cuDNN, which have not started yet.
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, without_gpu):
    """Also the default device, for the length of the test."""
    if request.param == "cuda" and not torch.cuda.is_available():
        without_gpu("PyTorch can use no GPU")
    torch.backends.cudnn.allow_tf32 = False
    torch.set_default_device(request.param)
    yield request.param
    torch.set_default_device(None)


@pytest.fixture
def sweep():
    if not os.environ.get("RECRASH_SWEEP"):
        pytest.skip("RECRASH_SWEEP names no LiDAR sweep")
    return Path(os.environ["RECRASH_SWEEP"])


@pytest.fixture
def spconv(monkeypatch):
    """On one thread. On two, spconv 2.3.8's CPU convolution gives other, wrong, features at each call."""
    module = pytest.importorskip("spconv.pytorch")
    if not torch.cuda.is_available():  # Its backward pass asks for a stream, even on a CPU.
        monkeypatch.setattr(module.ops, "get_current_stream", lambda: 0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield module
    torch.set_num_threads(threads)
