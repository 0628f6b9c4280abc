"""Times what capture adds to a call, beside the same call unwatched or a copy of its bytes."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from recrash.bench import timing
from recrash.capture import capture

LIGHT_TARGET = 100e-6
FULL_TARGET = 2


def watched(x: Tensor, *_others: object, **_settings: object) -> Tensor:
    return x.view(-1)


def unwatched(x: Tensor, *_others: object, **_settings: object) -> Tensor:
    return x.view(-1)


def light_rows(folder: str, device: str, seconds: float) -> list[list[str]]:
    x = torch.randn(2, 64, 64, 64, device=device)
    others = torch.randn(2, 18, 64, 64, device=device), torch.tensor([[64, 64]], device=device)
    leaf, gradient = x.clone().requires_grad_(), torch.ones(x.numel(), device=device)

    def forward(function: Callable[..., Tensor]) -> Any:
        return function(x, *others, stride=(1, 1), padding=1)

    def both_ways(function: Callable[..., Tensor]) -> Any:
        return torch.autograd.grad(function(leaf, *others, stride=(1, 1), padding=1), leaf, gradient)

    rows = []
    with capture(folder, [f"{__name__}:watched"], light=True):
        for work, step, calls in (("forward", forward, 1), ("forward and backward", both_ways, 2)):
            ours, peer = timing.medians(partial(step, watched), partial(step, unwatched), device, seconds)
            added = (ours - peer) / calls
            figures = [f"{ours * 1e6:.0f} us", "unwatched", f"{peer * 1e6:.0f} us", f"{added * 1e6:.0f} us a call"]
            rows.append([f"light, {work}", device, *figures, "met" if added < LIGHT_TARGET else "MISSED"])
    return rows


def full_row(folder: str, device: str, seconds: float, mebibytes: int) -> list[str]:
    x = torch.randn(mebibytes << 18, device=device)
    copy = torch.empty_like(x, device="cpu")
    with capture(folder, [f"{__name__}:watched"]):
        for _ in range(4):  # each slot's first use makes its file
            watched(x)
        ours, peer = timing.medians(partial(watched, x), partial(copy.copy_, x), device, seconds)
    figures = [f"{ours * 1e3:.3g} ms", "copy_ to the host", f"{peer * 1e3:.3g} ms", f"{ours / peer:.2f} copies"]
    return [f"full, {mebibytes} MiB", device, *figures, "met" if ours <= FULL_TARGET * peer else "MISSED"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m recrash.bench.capturing", description=__doc__)
    parser.add_argument("--folder", help="on the disk to measure (default: the temporary folder)")
    parser.add_argument("--seconds", type=float, default=6, help="least time to spend on a row (default: 6)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 16, 64, 256], metavar="MIB")
    given = parser.parse_args()
    print(timing.describe_machine(), end="\n\n")
    print("| Mode | Device | Watched | Peer | Peer's time | Cost | Target |\n" + "|---" * 7 + "|")
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            rows = light_rows(folder, device, given.seconds)
            rows += [full_row(folder, device, given.seconds, size) for size in given.sizes]
        for row in rows:
            print(f"| {' | '.join(row)} |")


main()
