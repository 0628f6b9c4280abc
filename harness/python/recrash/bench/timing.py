"""Times two calls in turn, so that both meet the same machine."""

import dataclasses
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch


class UnavailableError(Exception):
    """A workload lacks its peer or its data."""


@dataclasses.dataclass
class Row:
    work: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    cpu_target: float | None  # the least speed-up that is wanted
    gpu_target: float | None = None


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "unknown CPU")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{cpu} ({vectors}), {torch.get_num_threads()} threads; {gpu}; PyTorch {torch.__version__}"


def _seconds(call: Callable[[], object], device: str) -> float:
    start = time.perf_counter()
    call()
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(row: Row, device: str, seconds: float) -> str:
    """A line of the table. Each time is a median, over three rounds that each begin with a call that is not counted."""
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(3):
        for call, times in ((row.ours, ours), (row.peer, theirs)):
            end = time.perf_counter() + seconds / 3
            _seconds(call, device)
            times.append(_seconds(call, device))
            while time.perf_counter() < end:
                times.append(_seconds(call, device))
    our_time, peer_time = statistics.median(ours), statistics.median(theirs)
    speed_up = peer_time / our_time
    target = row.cpu_target if device == "cpu" else row.gpu_target
    verdict = "" if target is None else f"{target:g}: {'met' if speed_up >= target else 'MISSED'}"
    cells = [
        row.work,
        device,
        _milliseconds(our_time),
        row.peer_name,
        _milliseconds(peer_time),
        f"{speed_up:.3g}",
        verdict,
    ]
    return f"| {' | '.join(cells)} |"


def _milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1000:.3g}'):g} ms"
