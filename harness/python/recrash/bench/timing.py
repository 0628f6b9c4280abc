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


def medians(ours: Callable[[], object], peer: Callable[[], object], device: str, seconds: float) -> list[float]:
    """Over at least three turns each, after one call that is not counted."""
    sides: list[tuple[Callable[[], object], list[float]]] = [(ours, []), (peer, [])]
    for call, _ in sides:
        _seconds(call, device)
    turns = 0
    end = time.perf_counter() + seconds
    while turns < 3 or time.perf_counter() < end:
        turns += 1
        for call, times in sides:
            end_of_turn = time.perf_counter() + seconds / 24
            times.append(_seconds(call, device))
            while time.perf_counter() < end_of_turn:
                times.append(_seconds(call, device))
    return [statistics.median(times) for _, times in sides]


def measure(row: Row, device: str, seconds: float) -> str:
    """A line of the table."""
    our_time, peer_time = medians(row.ours, row.peer, device, seconds)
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
