"""Times the virtual GPU: thread-instructions a second, beside NumPy on the same work; and what it adds to a start."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

THREADS, BLOCK, TURNS = 1 << 22, 256, 16
# Every thread runs each line once, and a loop's lines TURNS times.
START = """
    ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; ld.param.u64 %order, [order];
    mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x; mov.u32 %t, %tid.x; mad.lo.u32 %i, %i, %n, %t;
    mul.wide.u32 %at, %i, 4; add.u64 %y, %y, %at; ld.global.f32 %b, [%y]; mov.u32 %n, 0;"""
OWN = "add.u64 %x, %x, %at; ld.global.f32 %a, [%x];"
GATHERED = """add.u64 %order, %order, %at; ld.global.u32 %i, [%order]; mul.wide.u32 %at, %i, 4;
    add.u64 %x, %x, %at; ld.global.f32 %a, [%x];"""
AGAIN = f"add.u32 %n, %n, 1; setp.lt.u32 %more, %n, {TURNS}; @%more bra LOOP;"
THROUGH_SHARED = """mov.u32 %base, tile; mad.lo.u32 %i, %t, 4, %base; st.shared.f32 [%i], %a; bar.sync 0;
    xor.b32 %t, %t, 255; mad.lo.u32 %i, %t, 4, %base; ld.shared.f32 %a, [%i]; bar.sync 0;"""
END = "add.f32 %b, %b, %a; st.global.f32 [%y], %b; ret;"
STARTS_PYTORCH = "import torch; torch.ones(8, device='{}').sum().item()"


def ptx_of(before: str, loop: str) -> bytes:
    return f""".version 7.0 .target sm_80 .address_size 64
    .entry work(.param .u64 x, .param .u64 y, .param .u64 order) {{
    .reg .u64 %x, %y, %order, %at; .reg .u32 %i, %n, %t, %base; .reg .f32 %a, %b; .reg .pred %more;
    .shared .align 4 .f32 tile[{BLOCK}];
    {START} {before} LOOP: {loop} {END} }}""".encode()


def seconds_of(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(7))


def time_kernels() -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    x, y = np.ones(THREADS, np.float32), np.ones(THREADS, np.float32)
    order = np.random.default_rng(0).permutation(THREADS).astype(np.uint32)
    pointers = [ctypes.c_uint64() for _ in range(3)]
    for pointer, array in zip(pointers, (x, y, order), strict=True):
        driver.cuMemAlloc_v2(ctypes.byref(pointer), array.nbytes)
        driver.cuMemcpyHtoD_v2(pointer, array.ctypes, array.nbytes)
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, pointers))
    works: dict[str, tuple[str, str, Callable[[], object]]] = {
        "Elementwise add": (OWN, "", lambda: y + x),
        "Gather in random order": (GATHERED, "", lambda: y + x[order]),
        "Loop of arithmetic": (OWN, f"fma.rn.f32 %b, %b, %a, %a; {AGAIN}", lambda: [y * x + x for _ in range(TURNS)]),
        "Loop through shared memory, with barriers": (
            OWN,
            THROUGH_SHARED + AGAIN,
            lambda: [x.reshape(-1, BLOCK)[:, ::-1].copy() for _ in range(TURNS)],
        ),
    }
    cores = os.sched_getaffinity(0)
    print(f"| Kernel | G instructions a second, 1 core | {len(cores)} cores | 1 core's time over NumPy's |")
    print("|---" * 4 + "|")
    for name, (before, loop, peer) in works.items():
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        driver.cuModuleLoadData(ctypes.byref(module), ptx_of(before, loop))
        driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"work")

        def launch(kernel: ctypes.c_void_p = kernel) -> None:
            driver.cuLaunchKernel(kernel, THREADS // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, arguments, None)
            if driver.cuCtxSynchronize() != 0:
                sys.exit("the kernel failed")

        billions = THREADS * ((START + before + END).count(";") + TURNS * loop.count(";")) / 1e9
        together = seconds_of(launch)
        os.sched_setaffinity(0, {min(cores)})
        alone, numpys = seconds_of(launch), seconds_of(peer)
        os.sched_setaffinity(0, cores)
        print(f"| {name} | {billions / alone:.1f} | {billions / together:.1f} | {alone / numpys:.1f} |")


def time_start(title: str, *command: str) -> None:
    peak = "; import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    words = [*command[:-1], command[-1] + peak]
    kibibytes = int(subprocess.check_output(words, stderr=subprocess.DEVNULL))
    seconds = seconds_of(lambda: subprocess.run(words, check=True, capture_output=True))
    print(f"| {title} | {seconds:.2f} s | {kibibytes * 1024 / 1e6:.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="one that has a CUDA build of PyTorch, to time its start")
    parser.add_argument("--kernels", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.kernels:
        return time_kernels()
    subprocess.run(["recrash", "run", "--", sys.executable, __file__, "--kernels"], check=True)
    if given.python:
        print("\n| Starting PyTorch, and one op | Time | Peak RAM |\n|---|---|---|")
        time_start("On the CPU", given.python, "-c", STARTS_PYTORCH.format("cpu"))
        time_start("Under `recrash run`", "recrash", "run", "--", given.python, "-c", STARTS_PYTORCH.format("cuda"))
    return None


main()
