"""Watches a device's memory while the inputs load and the op runs."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from typing import ContextManager, Iterator

import recrash_events as events
import torch

_LEAST_DRIVER_RESERVATION = 2**20
has_float64 = False  # among the inputs, which decides what fills the bytes round each tensor
_NO_ADDRESS_SPACE = "the guard needs 62 TiB of address space, which `ulimit -v` may forbid"


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def watch(device: str, available: int | None) -> ContextManager[None]:
    """`available` is the memory to leave on a GPU, or None if this execution only looks for faults."""
    if device == "cpu":
        return _guarded()
    return _unmeasured() if available is None else _measured(available)


@functools.lru_cache(maxsize=None)
def start_guard() -> str | None:
    """Guards and counts CPU tensors from now on, or returns why it cannot. Later calls give the same answer."""
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "/libc10.so" in line]
    guard = ctypes.CDLL(None)
    if not hasattr(guard, "recrash_guard_start"):
        return "the guard is not in this Python; a wrapper script may have dropped LD_PRELOAD"
    for function in (guard.recrash_guard_start, guard.recrash_guard_holds):
        function.restype = ctypes.c_bool
    if not spans:
        return "this PyTorch has no libc10.so"
    first, last = ctypes.c_size_t(int(spans[0][0], 16)), ctypes.c_size_t(int(spans[-1][1], 16))
    if not guard.recrash_guard_start(events.descriptor, first, last, has_float64):
        return _NO_ADDRESS_SPACE
    probe = torch.empty(1, device="cpu")
    if not guard.recrash_guard_holds(ctypes.c_size_t(probe.data_ptr())):
        return "this PyTorch does not allocate with posix_memalign"
    return None


def stop_guard() -> None:
    """Reports the stray accesses that did not fault."""
    guard = ctypes.CDLL(None)
    if hasattr(guard, "recrash_guard_stop"):
        guard.recrash_guard_stop()


@contextlib.contextmanager
def _guarded() -> Iterator[None]:
    obstacle = start_guard()
    if obstacle is None:
        catch_faults = ctypes.CDLL(None).recrash_guard_catch_faults
        catch_faults.restype = ctypes.c_bool
        obstacle = None if catch_faults() else _NO_ADDRESS_SPACE
    events.send("loading")
    if obstacle is not None:
        events.skip(f"tensors can be neither guarded nor counted: {obstacle}")
    events.send("note", text="memory is modelled from what the op's CPU code allocates; its CUDA code may differ")
    try:
        yield
    finally:
        stop_guard()


@contextlib.contextmanager
def _unmeasured() -> Iterator[None]:
    events.send("loading")
    yield


class _Driver:
    """CUDA's own library, for memory outside PyTorch's pool."""

    def __init__(self) -> None:
        torch.cuda.synchronize()  # which makes the context
        self._library = ctypes.CDLL("libcuda.so.1")

    def free_bytes(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self._library.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        return free.value

    def hold(self, count: int) -> None:
        if self._library.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(count)) != 0:
            raise RuntimeError(f"the {count} bytes above the limit could not be held")


@contextlib.contextmanager
def _measured(available: int) -> Iterator[None]:
    driver = _Driver()
    earlier = torch.cuda.memory_reserved()  # what importing the user's module took counts against the limit
    surplus = driver.free_bytes() - max(available - earlier, 0)
    if surplus > 0:
        driver.hold(surplus - surplus % 2**21 or surplus)
    outside_the_pool = driver.free_bytes() + torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    stop = threading.Event()
    peak = [0, 0]

    def send(pool: list[int], driver_reserved: int) -> None:
        events.send("measurement", allocated=pool[0], reserved=pool[1], driver_reserved=driver_reserved)

    def sample(driver_reserved: int = 0) -> None:
        """A peak between two samples is put at the later one."""
        figures = torch.cuda.memory_stats()
        now, highest = (
            [figures[f"{kind}_bytes.all.{when}"] for kind in ("allocated", "reserved")] for when in ("current", "peak")
        )
        if highest != peak:
            peak[:] = highest
            send(highest, driver_reserved)
        send(now, driver_reserved)

    def keep_sampling() -> None:
        while not stop.wait(0.005):
            sample()

    events.send("loading")
    if not torch.cuda.get_device_name().startswith("recrash virtual"):
        events.send(
            "note",
            text="a user's op has no guard pages on a GPU, so only --sanitizer sees a stray access that does not fault",
        )
    sample()
    if earlier > max(available, 0):
        raise RuntimeError(f"CUDA out of memory: importing the module took {earlier} bytes, of {max(available, 0)}")
    sampler = threading.Thread(target=keep_sampling, daemon=True)
    sampler.start()
    try:
        yield
    finally:
        stop.set()
        sampler.join()
        free = driver.free_bytes()  # 0 if the device has failed
        taken = outside_the_pool - free - torch.cuda.memory_reserved() if free else 0
        sample(taken if taken >= _LEAST_DRIVER_RESERVATION else 0)
