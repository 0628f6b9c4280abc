"""Keeps a Python that has imported PyTorch, and forks it for each call. python_call.cpp is the other side.

The user's module is imported only in the forks. What it opens, seeds or starts would otherwise pass from call to call.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import importlib
import os
import select
import signal
import socket
import sys
import tempfile
from typing import IO

import torch

_PR_SET_PDEATHSIG = 1
_DESCRIPTORS = 7


_imports: IO[str] | None = None  # where a fork lists the installed modules that it had to import
_known: set[str] = set()


def _is_safe_to_fork() -> bool:
    """A fork would wait for ever on threads that it lacks. OpenBLAS stops its own at a fork, so one is tried first.
    CUDA, once started, is of no use to a fork either; its driver has threads too."""
    child = os.fork()
    if child == 0:
        os._exit(int(torch.cuda._is_in_bad_fork()))
    return os.waitpid(child, 0)[1] == 0 and len(os.listdir("/proc/self/task")) == 1


def report_imports() -> None:
    for name, module in list(sys.modules.items()) if _imports is not None else ():
        file = object.__getattribute__(module, "__dict__").get("__file__") if type(module) is type(sys) else None
        if name not in _known and "-packages/" in str(file):
            _known.add(name)
            print(name, file=_imports, flush=True)


def _import_all(names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def _keep_imports(listed: IO[str]) -> None:
    """A scout goes first, in case they start threads or CUDA."""
    listed.seek(0)
    names = listed.read().split()
    listed.seek(0)
    listed.truncate()
    _known.update(names)
    if not names:
        return
    scout = os.fork()
    if scout == 0:
        try:
            _import_all(names)
            os._exit(0 if _is_safe_to_fork() else 1)
        finally:
            os._exit(1)
    if os.waitpid(scout, 0)[1] == 0:
        _import_all(names)


def _wait_for(child: int, answer: int) -> int:
    broken = select.poll()
    broken.register(answer, 0)
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return status
        if broken.poll(2):
            os.kill(child, signal.SIGKILL)


def serve(descriptor: int, keep_packages: bool) -> list[int]:
    """Returns in each fork, with that call's files."""
    global _imports
    if keep_packages:
        os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")  # so that asking for a GPU does not start CUDA
        _imports = tempfile.TemporaryFile("a+")  # noqa: SIM115 - it lasts as long as this process
        _known.update(sys.modules)
    requests = socket.socket(fileno=descriptor)
    while _is_safe_to_fork():
        numbers = array.array("i")
        _, control, _, _ = requests.recvmsg(1, socket.CMSG_SPACE(_DESCRIPTORS * numbers.itemsize))
        if not control:
            break
        numbers.frombytes(control[0][2])
        *files, output, answer = numbers
        if _imports is not None:
            _keep_imports(_imports)
        try:
            os.write(answer, b"+")
            child = os.fork()
            if child == 0:
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                requests.close()
                os.close(answer)
                os.dup2(output, 1)
                os.dup2(output, 2)
                return files
            os.write(answer, b"%d\n" % _wait_for(child, answer))
        except BrokenPipeError:
            pass  # the worker was killed, at its time limit say
        for number in numbers:
            os.close(number)
    os._exit(0)
