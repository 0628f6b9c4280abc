"""Whole training steps: optimisers, mixed precision, threads, streams and loader processes."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Classifier(nn.Module):
    """A residual block, a transformer layer and an LSTM, in a row."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16))
        self.attention = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.memory = nn.LSTM(16, 16, batch_first=True)
        self.head = nn.Linear(16, 4)

    def forward(self, images: torch.Tensor) -> Any:
        x = self.stem(images)
        tokens = (x + self.block(x)).flatten(2).transpose(1, 2)
        return self.head(self.memory(self.attention(tokens))[0].mean(1))


@pytest.mark.parametrize("dtype", [None, torch.float16, torch.bfloat16], ids=str)
def test_a_model_learns(dtype: torch.dtype | None) -> None:
    torch.manual_seed(0)
    model = Classifier().cuda()
    images, labels = torch.randn(8, 3, 8, 8, device="cuda"), torch.arange(8, device="cuda") % 4
    optimizer = torch.optim.AdamW(model.parameters(), 0.02, fused=dtype is not None)
    scaler = torch.amp.GradScaler(init_scale=256, enabled=dtype == torch.float16)
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype, enabled=dtype is not None):
            logits = model(images)
            loss = F.cross_entropy(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (logits.dtype, loss.dtype) == (dtype or torch.float32, torch.float32)
    assert loss.item() < 0.3


@pytest.mark.parametrize("form", ["foreach", "fused"])
@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW])
def test_an_optimiser_steps_as_on_the_cpu(kind: Any, form: str) -> None:
    reference = nn.Linear(4, 3)
    model = copy.deepcopy(reference).cuda()
    for layer, options in ((reference, {}), (model, {form: True})):
        optimizer = kind(layer.parameters(), lr=0.1, weight_decay=0.1, **options)
        for _ in range(3):
            layer(torch.ones(4, device=layer.weight.device)).square().sum().backward()
            nn.utils.clip_grad_norm_(layer.parameters(), 1)
            optimizer.step()
    assert_close(model.state_dict(), reference.state_dict(), check_device=False)


@pytest.mark.parametrize("fused", [False, True])
def test_the_scaler_skips_a_step_that_overflowed(fused: bool) -> None:
    weight = torch.ones(2, device="cuda", requires_grad=True)
    optimizer, scaler = torch.optim.Adam([weight], fused=fused), torch.amp.GradScaler(init_scale=2.0**17)
    scaler.scale(weight.half().sum().float()).backward()
    scaler.step(optimizer)
    scaler.update()
    assert (weight.tolist(), scaler.get_scale()) == ([1, 1], 2.0**16)


def test_sparse_gradients_update_an_embedding() -> None:
    table = nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False, sparse=True).cuda()
    table(torch.tensor([0, 2, 2], device="cuda")).sum().backward()
    torch.optim.SGD(table.parameters(), 1).step()
    assert table.weight.flatten().tolist() == [-1, 0, -2]
    torch.optim.SparseAdam(table.parameters(), 1).step()
    assert table.weight.flatten().tolist() == pytest.approx([-2, 0, -3], abs=1e-4)


def test_the_cpus_autocast_does_not_reach_cuda_ops() -> None:
    x = torch.randn(1, 4, 8, 8, device="cuda")
    expected = F.conv2d(x, x)
    with torch.autocast("cpu"):
        assert_close(F.conv2d(x, x), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_traced_function_runs_again_and_again() -> None:
    x = torch.ones(2, device="cuda")
    traced = torch.jit.trace(lambda x: (2 * x + 1).relu(), x)
    assert [traced(x).tolist() for _ in range(3)] == [[3, 3]] * 3


def test_threads_compute_gradients_at_once() -> None:
    def gradient(scale: int) -> float:
        x = torch.full((32, 32), float(scale), device="cuda", requires_grad=True)
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
            return sum(torch.autograd.grad((x @ x).sum(), x)[0][0, 0].item() for _ in range(10))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gradient, range(8))) == [640 * scale for scale in range(8)]


def test_events_order_and_time_a_side_stream() -> None:
    side, start, end = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(True)
    x = torch.ones(64, 64, device="cuda")
    start.record()
    side.wait_event(start)
    with torch.cuda.stream(side):
        y = x @ x
        x.record_stream(side)
        end.record()
    torch.cuda.current_stream().wait_event(end)
    assert y.mean().item() == 64
    assert start.elapsed_time(end) >= 0


@pytest.mark.filterwarnings("ignore:.*is multi-threaded, use of fork")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_loader_processes_feed_the_gpu(start_method: str) -> None:
    total = torch.zeros((), device="cuda")
    data = TensorDataset(torch.arange(16.0))
    for (batch,) in DataLoader(data, 4, num_workers=1, pin_memory=True, multiprocessing_context=start_method):
        assert batch.is_pinned()
        total += batch.cuda(non_blocking=True).sum()
    assert total.item() == 120


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_gradients_cross_from_one_gpu_to_another() -> None:
    x = torch.ones(3, device="cuda:0", requires_grad=True)
    (x.to("cuda:1") * 3).sum().backward()
    assert_close(x.grad, torch.full_like(x, 3))
