"""Times the virtual GPU: thread-instructions a second, beside NumPy on the same work; its checks; and a start."""

import argparse
import ctypes
import dataclasses
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

THREADS, BLOCK, TURNS = 1 << 22, 256, 16
POISON = 0x7FF7
# Every thread runs each line once, and a loop's lines TURNS times.
START = """
    ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; ld.param.u64 %order, [order];
    mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %t, %tid.x; mad.lo.u32 %i, %i, %n, %t;
    mul.wide.u32 %own, %i, 4; mov.u32 %n, 0; mov.f32 %b, 0f3F800000;"""
DRAWN = "add.u64 %order, %order, %own; ld.global.u32 %i, [%order]; mul.wide.u32 %drawn, %i, 4;"
LOAD = "add.u64 %x, %x, {}; ld.global.f32 %a, [%x];"
STORE = "add.f32 %b, %b, %a; add.u64 %y, %y, {}; st.global.f32 [%y], %b; ret;"
OWN, END = LOAD.format("%own"), STORE.format("%own")
AGAIN = f"add.u32 %n, %n, 1; setp.lt.u32 %more, %n, {TURNS}; @%more bra LOOP;"
THROUGH_SHARED = """mov.u32 %base, tile; mad.lo.u32 %i, %t, 4, %base; st.shared.f32 [%i], %a; bar.sync 0;
    xor.b32 %t, %t, 255; mad.lo.u32 %i, %t, 4, %base; ld.shared.f32 %a, [%i]; bar.sync 0;"""
STARTS_PYTORCH = "import torch; torch.ones(8, device='{}').sum().item()"

Array = NDArray[Any]


@dataclasses.dataclass
class Kernel:
    before: str
    loop: str
    after: str
    arrays: int  # that it touches, each of 4 bytes a thread
    peer: Callable[[Array, Array], object]

    def ptx(self) -> bytes:
        return f""".version 7.0 .target sm_80 .address_size 64
        .entry work(.param .u64 x, .param .u64 y, .param .u64 order) {{
        .reg .u64 %x, %y, %order, %own, %drawn; .reg .u32 %i, %n, %t, %base; .reg .f32 %a, %b; .reg .pred %more;
        .shared .align 4 .f32 tile[{BLOCK}];
        {START} {self.before} LOOP: {self.loop} {self.after} }}""".encode()

    def instructions(self) -> int:
        return (START + self.before + self.after).count(";") + TURNS * self.loop.count(";")


KERNELS = {
    "Elementwise add": Kernel(OWN, "", END, 2, lambda x, _: x + 1),
    "Gather in random order": Kernel(DRAWN + LOAD.format("%drawn"), "", END, 3, lambda x, order: x[order] + 1),
    "Scatter in random order": Kernel(
        DRAWN + OWN, "", STORE.format("%drawn"), 3, lambda x, order: np.empty_like(x).put(order, x + 1)
    ),
    "Atomic adds in random order": Kernel(
        f"{DRAWN} add.u64 %x, %x, %drawn; red.global.add.f32 [%x], %b;",
        "",
        "ret;",
        2,
        lambda x, order: np.add.at(x, order, x[0]),
    ),
    "Loop of arithmetic": Kernel(
        OWN, f"fma.rn.f32 %b, %b, %a, %a; {AGAIN}", END, 2, lambda x, _: [x * x + x for _ in range(TURNS)]
    ),
    "Loop through shared memory, with barriers": Kernel(
        OWN, THROUGH_SHARED + AGAIN, END, 2, lambda x, _: [x.reshape(-1, BLOCK)[:, ::-1].copy() for _ in range(TURNS)]
    ),
}


def seconds_of(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(7))


def time_kernel(kernel: Kernel, threads: int) -> dict[str, float]:
    """Runs under `recrash run`. Each launch writes into memory that counts as fresh."""
    driver = ctypes.CDLL("libcuda.so.1")
    x, order = np.ones(threads, np.float32), np.arange(threads, dtype=np.uint32)
    np.random.default_rng(0).shuffle(order)
    pointers = [ctypes.c_uint64() for _ in range(3)]
    for pointer, array in zip(pointers, (x, x, order), strict=True):
        driver.cuMemAlloc_v2(ctypes.byref(pointer), array.nbytes)
        driver.cuMemcpyHtoD_v2(pointer, array.ctypes, array.nbytes)
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, pointers))
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), kernel.ptx())
    driver.cuModuleGetFunction(ctypes.byref(function), module, b"work")

    def launch() -> float:
        driver.cuMemsetD16_v2(pointers[1], POISON, 2 * threads)
        start = time.perf_counter()
        driver.cuLaunchKernel(function, threads // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, arguments, None)
        if driver.cuCtxSynchronize() != 0:
            sys.exit("the kernel failed")
        return time.perf_counter() - start

    together = statistics.median(launch() for _ in range(7))
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    alone = statistics.median(launch() for _ in range(7))
    return {"together": together, "alone": alone, "numpy": seconds_of(lambda: kernel.peer(x, order)), "peak": peak}


def measured(name: str, threads: int, *options: str) -> dict[str, float]:
    words = ["recrash", "run", *options, "--", sys.executable, __file__, "--kernel", name, "--threads", str(threads)]
    return dict(json.loads(subprocess.run(words, check=True, capture_output=True).stdout))


def time_kernels() -> None:
    cores = len(os.sched_getaffinity(0))
    print(
        f"| Kernel | `bounds` alone: G instructions a second, 1 core | {cores} cores | 1 core's time over NumPy's "
        f"| All checks: time over that, 1 core | {cores} cores | RAM added, over the bytes touched "
        "| Time over that of a tenth of the threads | The same, of `bounds` alone |\n" + "|---" * 9 + "|"
    )
    for name, kernel in KERNELS.items():
        bounds, checked = measured(name, THREADS, "--checks", "bounds"), measured(name, THREADS)
        fewer = THREADS // BLOCK // 10 * BLOCK
        billions = THREADS * kernel.instructions() / 1e9
        figures = (
            billions / bounds["alone"],
            billions / bounds["together"],
            bounds["alone"] / bounds["numpy"],
            checked["alone"] / bounds["alone"],
            checked["together"] / bounds["together"],
            max(checked["peak"] - bounds["peak"], 0) / (4 * THREADS * kernel.arrays),
            checked["alone"] / measured(name, fewer)["alone"],
            bounds["alone"] / measured(name, fewer, "--checks", "bounds")["alone"],
        )
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


def time_start(title: str, *command: str) -> None:
    peak = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    words = [*command[:-1], command[-1] + peak]
    kibibytes = int(subprocess.check_output(words, stderr=subprocess.DEVNULL))
    seconds = seconds_of(lambda: subprocess.run(words, check=True, capture_output=True))
    print(f"| {title} | {seconds:.2f} s | {kibibytes * 1024 / 1e6:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="one that has a CUDA build of PyTorch, to time its start")
    parser.add_argument("--kernel", help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.kernel:
        return print(json.dumps(time_kernel(KERNELS[given.kernel], given.threads)))
    time_kernels()
    if given.python:
        print("\n| Starting PyTorch, and one op | Time | Peak RAM |\n|---|---|---|")
        time_start("On the CPU", given.python, "-c", STARTS_PYTORCH.format("cpu"))
        time_start("Under `recrash run`", "recrash", "run", "--", given.python, "-c", STARTS_PYTORCH.format("cuda"))
    return None


main()
