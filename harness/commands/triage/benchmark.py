"""Times a detector's training step with default capture and without it, and then triage of each planted fault."""

import argparse
import runpy
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).parents[2] / "tests"
CAPTURE = TESTS.parent / "python/recrash/capture.py"
DETECTOR = TESTS / "scripts/detector.py"
STEP_TARGET, TRIAGE_TARGET = 0.05, 120


def serve_steps(folder: str, device: str) -> None:
    """Takes a step for each line of input, and prints its seconds."""
    if folder:
        runpy.run_path(str(CAPTURE))["capture"](folder)
    detector, torch = runpy.run_path(str(DETECTOR)), sys.modules["torch"]
    torch.set_default_device(device)
    torch.manual_seed(0)
    model = detector["Detector"]()
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    for _ in sys.stdin:
        start = time.perf_counter()
        detector["train_step"](model, optimiser)
        next(model.parameters()).sum().item()  # which waits for a GPU
        print(time.perf_counter() - start, flush=True)


def time_steps(folder: Path, device: str, steps: int) -> None:
    """The two processes take turns, so that the machine's noise falls on both."""
    pipe = subprocess.PIPE
    command = [sys.executable, __file__, "--device", device, "--serve"]
    jobs = [
        subprocess.Popen([*command, out], stdin=pipe, stdout=pipe, text=True) for out in ("", str(folder / "steps"))
    ]

    def step(job: subprocess.Popen[str]) -> float:
        assert job.stdout is not None
        time.sleep(0.05)  # the other's threads spin for a while
        print(file=job.stdin, flush=True)
        return float(job.stdout.readline())

    times = [[step(job) for job in jobs] for _ in range(10 + steps)][10:]
    for job in jobs:
        job.communicate()
    plain, captured = (statistics.median(column) for column in zip(*times, strict=True))
    added = statistics.median(second / first for first, second in times) - 1
    verdict = "met" if added <= STEP_TARGET else "MISSED"
    print(f"A step on {device}: {plain * 1e3:.1f} ms, and {captured * 1e3:.1f} ms captured; {added:+.1%}, {verdict}\n")


def time_triage(folder: Path) -> None:
    shutil.copy(DETECTOR, folder)
    flags = ["-shared", "-fPIC", "-I", sysconfig.get_path("include")]
    subprocess.run(["gcc", *flags, TESTS / "samples/cell_counts.c", "-o", folder / "cell_counts.so"], check=True)
    print("| Fault | Calls replayed | Triage | Target |\n|---|---|---|---|")
    for fault in "wild", "off-by-one", "extension", "compiled", "cdist", "canvas":
        options = ["--out", fault, *(["--aten"] if fault == "canvas" else [])]
        subprocess.run(
            [sys.executable, CAPTURE, *options, "detector.py", "--fault", fault], cwd=folder, capture_output=True
        )
        start = time.perf_counter()
        done = subprocess.run(["recrash", "triage", fault], cwd=folder, capture_output=True, text=True, check=True)
        seconds = time.perf_counter() - start
        calls = sum(line.startswith("[") for line in done.stderr.splitlines())
        print(f"| {fault} | {calls} | {seconds:.0f} s | {'met' if seconds <= TRIAGE_TARGET else 'MISSED'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="for the step; cuda needs a CUDA build of mmcv")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve is not None:
        serve_steps(given.serve, given.device)
        return
    with tempfile.TemporaryDirectory() as folder:
        time_steps(Path(folder), given.device, given.steps)
        time_triage(Path(folder))


main()
