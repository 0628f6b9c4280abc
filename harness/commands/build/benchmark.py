"""Times some of mmcv's kernels on the host device, checked beside unchecked; or on the virtual GPU beside the host."""

import argparse
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

FILES = ("roi_align_cuda", "ms_deform_attn_cuda", "nms_rotated_cuda", "correlation_cuda", "deform_conv_cuda")
BINDINGS = """
#include <torch/extension.h>
using T = at::Tensor;
using C = const T&;
void ROIAlignForwardCUDAKernelLauncher(T, T, T, T, T, int, int, float, int, int, bool);
T ms_deform_attn_cuda_forward(C, C, C, C, C, int);
void ms_deform_attn_cuda_backward(C, C, C, C, C, C, T&, T&, T&, int);
T nms_rotated_cuda(T, T, T, T, float, int);
void CorrelationForwardCUDAKernelLauncher(T, T, T, int, int, int, int, int, int, int, int, int, int, int, int);
void deformable_im2col_cuda(T, T, int, int, int, int, int, int, int, int, int, int, int, int, int, T);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("roi_align", ROIAlignForwardCUDAKernelLauncher).def("nms", nms_rotated_cuda);
  m.def("attend", ms_deform_attn_cuda_forward).def("attend_backward", ms_deform_attn_cuda_backward);
  m.def("correlate", CorrelationForwardCUDAKernelLauncher).def("columns", deformable_im2col_cuda);
}
"""


def workloads(module: str) -> dict[str, Callable[[], object]]:
    ops = importlib.import_module(module)
    torch.manual_seed(0)
    image, offset = torch.randn(1, 64, 128, 128), torch.randn(1, 18, 128, 128)
    columns, pooled, none = torch.empty(576, 128 * 128), torch.empty(512, 64, 7, 7), torch.empty(0)
    rois = torch.rand(512, 5) * torch.tensor([0, 60, 60, 60, 60]) + torch.tensor([0, 0, 0, 60, 60])
    value, where, weights = torch.randn(1, 4096, 8, 32), torch.rand(1, 900, 8, 1, 8, 2), torch.rand(1, 900, 8, 1, 8)
    attention = value, torch.tensor([[64, 64]]), torch.tensor([0]), where, weights
    gradients = torch.randn(1, 900, 256), *(torch.zeros_like(each) for each in (value, where, weights))
    boxes, order = torch.rand(1500, 5) * torch.tensor([200, 200, 30, 30, 3]), torch.arange(1500)
    small, matches = torch.randn(1, 64, 32, 32), torch.empty(1, 3, 3, 32, 32)
    return {
        "RoIAlign": lambda: ops.roi_align(image, rois, pooled, none, none, 7, 7, 1, 2, 1, True),
        "Deformable im2col": lambda: ops.columns(image, offset, 64, 128, 128, 3, 3, *[1] * 8, columns),
        "Attention": lambda: ops.attend(*attention, 1),
        "Attention backward (barriers, atomics)": lambda: ops.attend_backward(*attention, *gradients, 1),
        "Rotated NMS (barriers, per-thread arrays)": lambda: ops.nms(boxes, none, order, boxes, 0.5, 0),
        "Correlation (shuffles)": lambda: ops.correlate(small, small, matches, 1, 1, 3, 3, 0, 0, *[1] * 6),
    }


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def sources_and_flags(folder: Path) -> tuple[list[str], list[str]]:
    mmcv = importlib.util.find_spec("mmcv")
    if mmcv is None or mmcv.origin is None:
        sys.exit("this benchmark needs mmcv's sources; run it under ci/env")
    sources = Path(mmcv.origin).parent / "ops/csrc"
    files = [folder / "bindings.cpp", *(sources / f"pytorch/cuda/{file}.cu" for file in FILES)]
    return list(map(str, files)), [f"-I{sources}/common", f"-I{sources}/common/cuda", "-DMMCV_WITH_CUDA"]


def build(folder: Path, name: str, *options: str) -> None:
    files, flags = sources_and_flags(folder)
    command = ["recrash", "build", *files, *flags, *options, "--name", name, "--out", str(folder)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def build_with_nvcc(folder: Path, python: str) -> None:
    files, flags = sources_and_flags(folder)
    load = f"load('virtual', {files}, extra_cuda_cflags={flags}, build_directory={str(folder)!r})"
    script = f"from torch.utils.cpp_extension import load; {load}"
    subprocess.run([python, "-c", script], check=True, env=os.environ | {"TORCH_CUDA_ARCH_LIST": "8.0+PTX"})


def timed(folder: Path, module: str, cores: int, python: str = "", options: tuple[str, ...] = ()) -> dict[str, float]:
    """In a process of its own, since none may load both back ends."""
    env = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": str(cores)}
    pinned = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    start = ["recrash", "run", *options, "--", python] if python else [sys.executable]
    return dict(json.loads(subprocess.check_output([*pinned, *start, __file__, "--time", module], env=env)))


def compare(folder: Path, peer: str, module: str, python: str = "") -> None:
    cores = len(os.sched_getaffinity(0))
    sides: list[tuple[str, int, str, tuple[str, ...]]] = [
        (peer, cores, "", ()),
        (module, cores, python, ()),
        (module, 1, python, ()),
    ]
    title = module.title()
    columns = ["Kernel", peer.title(), title, "Ratio", f"{title}, {cores} cores over 1"]
    if python:
        sides.append((module, cores, python, ("--checks", "bounds")))
        columns.append("All checks over `bounds` alone")
    turns = [[timed(folder, *side) for side in sides] for _ in range(3)]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for work in turns[0][0]:
        theirs, ours, alone, *bounds = (
            statistics.median(turn[side][work] for turn in turns) for side in range(len(sides))
        )
        ratios = ours / theirs, alone / ours, *(ours / each for each in bounds)
        print(
            f"| {work} | {theirs * 1e3:.0f} ms | {ours * 1e3:.0f} ms | {' | '.join(f'{each:.2f}' for each in ratios)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/checking-cost"), help="for the two builds")
    parser.add_argument("--virtual", metavar="PYTHON", help="one that has a CUDA build of PyTorch")
    parser.add_argument("--time", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.time:
        with torch.device("cuda" if given.time == "virtual" else "cpu"):
            calls = workloads(given.time).items()
        print(json.dumps({work: statistics.median(seconds_of(call) for _ in range(5)) for work, call in calls}))
        return
    folder = given.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "bindings.cpp").exists() or (folder / "bindings.cpp").read_text() != BINDINGS:
        (folder / "bindings.cpp").write_text(BINDINGS)
    build(folder, "checked")
    if given.virtual:
        build_with_nvcc(folder, given.virtual)
        compare(folder, "checked", "virtual", given.virtual)
        return
    build(folder, "unchecked", "--unchecked")
    print(f"A rebuild with nothing changed takes {seconds_of(lambda: build(folder, 'checked')):.2f} s.\n")
    compare(folder, "unchecked", "checked")


main()
