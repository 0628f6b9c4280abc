"""Saves the inputs of watched calls before they run, so that they outlive a crash.

    python -m recrash.capture --out capture train.py ...
    recrash.capture("capture", watch=["mmcv", "my_ops:voxel_pool"])

This one file needs only Python 3.7 and PyTorch 1.10, or later. Copy it anywhere, under any name, and import or run it.
`recrash triage` and `recrash import` read what it writes; docs/formats.md defines that.
"""

from __future__ import annotations

import argparse
import ast
import atexit
import contextlib
import ctypes
import faulthandler
import fcntl
import functools
import gc
import glob
import importlib
import importlib.machinery
import inspect
import itertools
import json
import math
import mmap
import multiprocessing.popen_fork
import multiprocessing.popen_forkserver
import multiprocessing.process
import multiprocessing.spawn
import operator
import os
import queue
import re
import resource
import runpy
import signal
import struct
import sys
import threading
import time
import traceback
import types
import weakref
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

_READY_LISTS = {
    "extensions": ["torch.functional:cdist"],  # and every compiled extension's functions and ops, as they turn up
    "mmcv": [
        "mmcv.ops.deform_conv:DeformConv2dFunction",
        "mmcv.ops.modulated_deform_conv:ModulatedDeformConv2dFunction",
        "mmcv.ops.multi_scale_deform_attn:MultiScaleDeformableAttnFunction",
        "mmcv.ops.multi_scale_deform_attn:multi_scale_deformable_attn_pytorch",
        "mmcv.ops.sparse_ops:get_indice_pairs",
        "mmcv._ext:*",
    ],
    "pytorch3d": ["pytorch3d.ops.iou_box3d:_box3d_overlap", "pytorch3d._C:*"],
    "spconv": [
        f"{module}:{name}{suffix}"
        for module in ("spconv.ops", "spconv.pytorch.ops")  # 1.x and 2.x
        for name in ("get_indice_pairs", "indice_conv", "indice_maxpool", "indice_avgpool", "implicit_gemm")
        for suffix in ("", "_backward", "_implicit_gemm", "_implicit_gemm_backward")
    ],
    "torchvision": [
        "torchvision.ops.deform_conv:deform_conv2d",
        "torchvision.ops.boxes:nms",
        *(f"torchvision.ops.{name}:{name}" for name in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")),
    ],
}

_INDEXING = (
    *("__getitem__", "__setitem__", "embedding", "embedding_bag", "gather", "index_select", "take", "take_along_dim"),
    *("cross_entropy", "nll_loss", "one_hot"),
    *(f"index_{name}{suffix}" for name in ("add", "copy", "fill", "put", "reduce") for suffix in ("", "_")),
    *(f"{name}{suffix}" for name in ("put", "scatter", "scatter_add", "scatter_reduce") for suffix in ("", "_")),
)
_PYTORCHS_NAMESPACES = re.compile(
    r"aten|prims?|rngprims|debugprims|profiler|inductor|export|streams|fsdp|symm_mem|_dtensor|_?c10d\w*"
    r"|mkl|mkldnn|onednn|_?quantized\w*"
)
# PyTorch's own modules, and what Inductor and Triton generate.
_NO_EXTENSION = re.compile(r"(torch|functorch|triton|c[a-z2-7]{51})\..*|__triton_launcher|cuda_utils")

_SMALL = 4096  # bytes
_BUDGET = 2**31
_LARGE_RESULT = 2**24  # bytes, from which a call is remembered as the maker of its result
_MOST_ITEMS = 1024  # of a list or dict among the arguments
_SPARE_SLOTS = 60  # beyond `keep`, for when every slot holds an unfinished call
_MOST_OPEN = 32  # slots whose files stay open between calls
_MOST_RAISED = 4  # calls that keep their slots for having raised: the latest, and the last of as many threads
_MOST_NODES = 256  # of one call's autograd graph

# PyTorch is imported by the script, which may set variables first.
torch: Any = None
_said: set[str] = set()
_active: Capture | None = None
_THIS_FILE = os.path.abspath(__file__)
_OWN_NAME = "_recrash_capture"  # where it was not imported: torch.compile finds a function's globals by their name
_IS_RECRASH_CAPTURE = True  # by which the virtual GPU leaves these lines out of its findings
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _say(text: str) -> None:
    """Once for each text. A warning would do, but a script may turn those into errors."""
    if text not in _said:
        _said.add(text)
        with contextlib.suppress(Exception):
            print(f"recrash.capture: {text}", file=sys.stderr, flush=True)


def _is_compiling() -> bool:
    return False


def _eagerly(function: Callable[..., Any], *arguments: Any) -> Any:
    """torch.compile leaves the call alone, and all that it leads to: see _hide_from_dynamo."""
    return function(*arguments)


def _is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file or file.startswith(_STANDARD_LIBRARY)


def _find_torch() -> None:
    global torch, _is_compiling
    torch = __import__("torch")
    for owner in (getattr(torch, "_utils", None), getattr(torch, "compiler", None)):
        _is_compiling = getattr(owner, "is_compiling", _is_compiling)


# What a call was given


class _Tensor:
    """One tensor's description, and its values: as bytes, as a flat tensor that shares its memory, or None."""

    __slots__ = ("about", "values", "version")

    def __init__(self, tensor: Any, settings: Capture, retain: bool) -> None:
        shape, strides, offset, size = tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.element_size()
        self.about = {
            "dtype": str(tensor.dtype)[6:],
            "shape": shape,
            "strides": strides,
            "offset": offset,
            "cuda": tensor.is_cuda,
            "requires_grad": tensor.requires_grad,
        }
        self.values: Any = None
        self.version = None
        span = count = tensor.numel()
        if count and not tensor.is_contiguous():
            span = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides))
        # Gathering a GPU's tensor would take memory there, so its gaps are copied too.
        gather = span > 2 * count and not tensor.is_cuda
        stored = (count if gather else span) * size
        if stored == 0:
            self.values = b""
        elif stored <= settings.small or not settings.light:
            try:
                self._take(tensor, span, gather, stored <= settings.small, retain)
            except Exception as error:  # most often, the device has failed already
                self.about["missing"] = _one_line(error)

    def _take(self, tensor: Any, span: int, gather: bool, small: bool, retain: bool) -> None:
        size = tensor.element_size()
        on_host = not tensor.is_cuda
        if tensor.data_ptr() in (0, tensor.storage_offset() * size) or (on_host and tensor.device.type != "cpu"):
            raise ValueError("its memory cannot be read")
        self.about["memory"] = tensor.data_ptr(), span * size
        if gather or tensor.is_neg():
            self.about["dense"] = True
            tensor = tensor.detach().resolve_neg().contiguous()
            span = tensor.numel()
        if not (small and on_host):
            tensor = tensor.detach().as_strided((span,), (1,))
            if small or retain:
                tensor = tensor.cpu()  # nothing may keep a GPU's memory alive until the backward pass
        if small:
            self.values = ctypes.string_at(tensor.data_ptr(), span * size)
        else:
            self.values = tensor
            self.version = tensor._version if retain and not tensor.is_inference() else None

    def forget(self, why: str) -> None:
        if self.values is not None and not isinstance(self.values, bytes):
            self.values = None
            self.about["missing"] = why

    def forget_if_changed(self) -> None:
        values = self.values
        if self.version is None or values is None:
            return
        if values._version != self.version or values.data_ptr() == values.storage_offset() * values.element_size():
            self.forget("it was changed or freed after the forward pass")


def _one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".split("\n")[0][:900]


def _encode(value: Any, tensors: list[Any], depth: int = 0) -> Any:
    """As JSON. Tensors go into the list, and leave their number."""
    kind = type(value)
    if value is None or kind in (bool, int) or (kind is str and len(value) <= _MOST_ITEMS):
        return value
    if isinstance(value, torch.Tensor):
        if value.layout is torch.strided and not getattr(value, "is_nested", False):
            tensors.append(value)
            return {"tensor": len(tensors) - 1}
    elif kind.__module__ == "numpy" and hasattr(value, "ndim"):
        with contextlib.suppress(Exception):
            return _encode_numpy(value, tensors)
    elif isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    elif isinstance(value, (list, tuple, dict)):
        if depth < 4 and len(value) <= _MOST_ITEMS:
            if not isinstance(value, dict):
                items = [_encode(item, tensors, depth + 1) for item in value]
                if isinstance(value, list):
                    return items
                fields = getattr(value, "_fields", None)
                return {"tuple": items, "names": list(fields)} if fields else {"tuple": items}
            if all(map(_is_plain_key, value)):
                return _encode_dict(value, tensors, depth + 1)
    elif kind is torch.dtype:
        return {"dtype": str(value)[6:]}
    elif kind is torch.device:
        return {"device": value.type}
    elif getattr(kind, "__members__", None) and value.name in kind.__members__ and _defined_as(kind, ""):
        return {"enum": f"{_defined_as(kind, '')}.{value.name}"}  # Python's or pybind11's
    elif value is Ellipsis:
        return {"slice": "..."}
    elif kind is slice:
        with contextlib.suppress(TypeError):
            bounds = value.start, value.stop, value.step
            return {"slice": ":".join("" if each is None else str(operator.index(each)) for each in bounds)}
    return {"object": f"{kind.__module__}.{kind.__qualname__}"}


def _is_plain_key(key: Any, nested: bool = False) -> bool:
    if isinstance(key, tuple):
        return not nested and all(_is_plain_key(part, True) for part in key)
    return key is None or type(key) in (bool, int, float, str, torch.dtype) or type(key).__module__ == "numpy"


def _encode_dict(value: dict[Any, Any], tensors: list[Any], depth: int) -> Any:
    """JSON's keys are text, so any others are also listed as they were."""
    items: dict[str, Any] = {}
    for key, item in value.items():
        name = str(key)
        while name in items:
            name += "_"
        items[name] = _encode(item, tensors, depth)
    if all(type(key) is str for key in value):
        return {"dict": items}
    return {"dict": items, "keys": [_encode(key, []) for key in value]}


def _encode_numpy(value: Any, tensors: list[Any]) -> Any:
    """A small array goes in the record, where even a light capture keeps it. A large one is saved as a tensor."""
    numpy, dtype = sys.modules["numpy"], value.dtype
    if dtype.kind in "UO" and value.ndim == 0:
        return _encode(value.item(), tensors, 3)
    if dtype.kind not in "biufU" or dtype.char == "g" or value.ndim > 8:
        raise TypeError(dtype)
    if value.size <= _MOST_ITEMS:
        values = _encode(value.tolist() if value.size else [], tensors, -value.ndim)
    else:
        held = "int64" if dtype.kind == "u" and dtype.itemsize > 1 else dtype.name
        values = _encode(torch.from_numpy(numpy.require(value, held, "CW")), tensors)
    return {"numpy": [dtype.str, list(value.shape) if isinstance(value, numpy.ndarray) else None, values]}


def _autocast_dtype(cuda: bool) -> str | None:
    if hasattr(torch, "get_autocast_dtype"):
        kind = "cuda" if cuda else "cpu"
        return str(torch.get_autocast_dtype(kind))[6:] if torch.is_autocast_enabled(kind) else None
    if cuda:
        return str(torch.get_autocast_gpu_dtype())[6:] if torch.is_autocast_enabled() else None
    return str(torch.get_autocast_cpu_dtype())[6:] if torch.is_autocast_cpu_enabled() else None


def _is_ours(frame: types.FrameType) -> bool:
    return frame.f_code.co_filename in (_is_ours.__code__.co_filename, "<recrash.capture>")


def _is_pytorchs(frame: types.FrameType) -> bool:
    """The code that Inductor writes has such a name too."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "torch" or frame.f_code.co_filename[:1] == "<"


def _stack() -> Iterator[types.FrameType]:
    """Innermost first, without PyTorch's frames and ours."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        if not (_is_ours(frame) or _is_pytorchs(frame)):
            yield frame
        frame = frame.f_back


def _nearest_lines(places: Iterable[tuple[types.FrameType, int]]) -> list[str]:
    """Three; and if those are all in installed packages, the user's own nearest line too."""
    lines: list[str] = []
    has_own = False
    for frame, line in places:
        is_own = not _is_installed(frame.f_code.co_filename)
        if len(lines) < 3 or is_own:
            lines.append(f"{frame.f_code.co_filename}:{line}")
        has_own = has_own or is_own
        if len(lines) >= 3 and has_own:
            break
    return lines


def _callers() -> list[str]:
    return _nearest_lines((frame, frame.f_lineno) for frame in _stack())


@functools.lru_cache(maxsize=None)
def _cuda_driver() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


class _RelaxedCaptureMode:
    """Outside this mode, a thread that asks after an event or a stream spoils any CUDA graph that is being captured."""

    RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED

    def __init__(self, needed: object) -> None:
        self.exchange = getattr(_cuda_driver(), "cuThreadExchangeStreamCaptureMode", None) if needed else None

    def __enter__(self) -> None:
        if self.exchange is not None:
            self.mode = ctypes.pointer(ctypes.c_int(self.RELAXED))
            if self.exchange(self.mode) != 0:
                self.exchange = None

    def __exit__(self, *_error: object) -> None:
        if self.exchange is not None:
            self.exchange(self.mode)


# How a process ends


def _append(folder: str, **facts: Any) -> None:
    with open(os.path.join(folder, "process.jsonl"), "a") as file:
        file.write(json.dumps(facts) + "\n")


def _facts_in(folder: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    with contextlib.suppress(OSError, ValueError, TypeError), open(os.path.join(folder, "process.jsonl")) as file:
        for line in file:
            facts.update(json.loads(line))
    with contextlib.suppress(OSError, IndexError), open(os.path.join(folder, "exit"), "rb") as status:
        facts.setdefault("status", status.read(1)[0])
    return facts


def _open_as(path: str, descriptor: int | None) -> int:
    """With a descriptor, whatever writes to that one now writes to this file."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    if descriptor is None:
        return file
    os.dup2(file, descriptor, inheritable=False)
    os.close(file)
    return descriptor


class _Descriptor:
    def __init__(self, number: int) -> None:
        self.fileno = lambda: number


class _Ending:
    """Has this process's end written down. Python cannot run in a process that crashes, and never learns its own exit
    status, so faulthandler and the C library do the writing."""

    def __init__(self) -> None:
        self.name = os.urandom(8).hex()  # since process ids are used again, and by other machines
        self.parent: str | None = None
        self.started = 0.0  # the capture, in this process or the one that made it
        self.roots: set[str] = set()
        self.exit_files: dict[str, int] = {}  # by folder
        self.traceback_file: int | None = None
        self.faulthandler_is_ours: Callable[[], object] = bool

    def record_in(self, folder: str) -> None:
        worker = multiprocessing.current_process().name != "MainProcess"
        _append(folder, name=self.name, pid=os.getpid(), parent=self.parent, worker=worker, started=self.started)
        _append(folder, capture=_is_ours.__code__.co_filename)
        self._record_exit(folder)
        self._record_signals(folder)

    def _record_exit(self, folder: str) -> None:
        known = self.exit_files.get(folder)
        self.exit_files[folder] = file = _open_as(os.path.join(folder, "exit"), known)
        libc = ctypes.CDLL(None)
        libc.fdopen.restype = ctypes.c_void_p
        stream = libc.fdopen(file, b"w") if known is None and hasattr(libc, "on_exit") else None
        if stream:
            # exit() calls fputc(status, stream), and flushes the stream only if every later handler returns too.
            libc.on_exit(libc.fputc, ctypes.c_void_p(stream))

    def _record_signals(self, folder: str) -> None:
        self.traceback_file = _open_as(os.path.join(folder, "traceback"), self.traceback_file)
        action = (ctypes.c_void_p * 32)()  # a struct sigaction, which starts with the handler
        # A handler that is there already may need to know the sender, as a DataLoader worker's does.
        if ctypes.CDLL(None).sigaction(int(signal.SIGTERM), None, action) == 0 and not action[0]:
            faulthandler.unregister(signal.SIGTERM)
            faulthandler.register(signal.SIGTERM, self.traceback_file, all_threads=False, chain=True)
        with open("/proc/self/maps", "rb") as maps:
            has_java = b"/libjvm.so" in maps.read()  # which handles segmentation faults as it runs
        if not faulthandler.is_enabled() and not has_java:
            file = _Descriptor(self.traceback_file)
            faulthandler.enable(file, all_threads=True)
            self.faulthandler_is_ours = weakref.ref(file)  # it lets go of the file if the script gives it another

    def after_fork(self) -> None:
        self.name, self.parent = os.urandom(8).hex(), self.name
        if self.faulthandler_is_ours():
            faulthandler.disable()  # until the first call, by when a DataLoader worker has set its own handlers
        for file in (self.traceback_file, *self.exit_files.values()):
            if file is not None:
                _open_as(os.devnull, file)

    def child_ended(self, pid: int, status: int) -> None:
        """Only its parent knows how a child ended, if that was by _exit() or SIGKILL."""
        for root in list(self.roots):
            for folder in glob.glob(os.path.join(glob.escape(root), "rank*")):
                facts = _facts_in(folder)
                if facts.get("pid") == pid and facts.get("parent") == self.name and "status" not in facts:
                    _append(folder, status=status)


_ending = _Ending()
os.register_at_fork(after_in_child=_ending.after_fork)


# The ring on disk

_HEADER = struct.Struct("<8sIcxxxQ1000x")  # magic, version, state, the device's state, bytes of JSON, an error
_STATE_AT, _DEVICE_AT, _ERROR_AT = 12, 13, 24
_QUEUED, _FAILED = b"Q", b"F"
_SAVING, _RUNNING, _DONE, _RAISED = b"S", b"R", b"D", b"X"

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def _write(file: int, data: Any, at: int) -> None:
    done = os.pwrite(file, data, at)
    while done < len(data):
        done += os.pwrite(file, memoryview(data)[done:], at + done)


def _is_safe_to_map(folder: str) -> bool:
    """Writing through a mapping is the fastest way. But on a full disk it can kill the process, except on these file
    systems, which never need more room for a block that they have reserved."""
    ext4, xfs, tmpfs, overlay = 0xEF53, 0x58465342, 0x01021994, 0x794C7630
    status = (ctypes.c_long * 32)()
    if ctypes.CDLL(None).statfs(os.fsencode(folder), status) != 0:
        return False
    # A container's overlay passes on the figures of what lies below. Btrfs counts no inodes, and ZFS has large blocks.
    kind, block, inodes = status[0], status[1], status[5]
    return kind in (ext4, xfs, tmpfs) or (kind == overlay and block == 4096 and inodes > 0)


def _map(file: int, size: int) -> Any:
    """Python's own mmap would hold a descriptor for each of a step's many slots."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    length, access = ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_WRITE
    address = libc.mmap(None, length, access, mmap.MAP_SHARED, file, ctypes.c_long(0))
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    mapping = (ctypes.c_char * size).from_address(address)
    weakref.finalize(mapping, libc.munmap, ctypes.c_void_p(address), length).atexit = False  # type: ignore[misc]
    return mapping


class _Slot:
    """One file, which holds one call at a time. Its state is written last, so a death leaves it whole or marked."""

    def __init__(self, path: str, mappable: bool, room: int, stays_open: bool) -> None:
        self.path, self.mappable, self.stays_open = path, mappable, stays_open
        self.room = room  # the bytes that it is made for, or 0 if it is for calls of any size
        self.file: int | None = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
        self.is_closed = False
        self.mapping: Any = None
        self.reserved = 0
        self.state = _DONE
        self.number = self.step = -1  # of its call

    def opened(self) -> int:
        if self.is_closed:
            raise OSError("capture has stopped")
        if self.file is None:
            self.file = os.open(self.path, os.O_RDWR)
        return self.file

    def _release(self) -> None:
        file, self.file = self.file, None
        if file is not None:
            os.close(file)

    def close(self) -> None:
        self.is_closed, self.mapping = True, None
        self._release()

    def mark(self, state: bytes) -> None:
        try:
            os.pwrite(self.opened(), state, _STATE_AT)
            if state is not _RUNNING and not self.stays_open:
                self._release()
        finally:
            self.state = state  # last, since another thread may then take the slot

    def is_free(self, held: set[_Slot]) -> bool:
        return self.state is _DONE or (self.state is _RAISED and self not in held)

    def save(self, record: dict[str, Any], tensors: list[_Tensor], why_not_large: str) -> None:
        try:
            self._save(record, tensors, why_not_large)
        except Exception as error:
            why = _one_line(error)
            _say(f"large tensors are being left out: {why}")
            self.mapping, self.reserved = None, 0
            os.ftruncate(self.opened(), _HEADER.size)
            self._save(record, tensors, why)

    def _save(self, record: dict[str, Any], tensors: list[_Tensor], why_not_large: str) -> None:
        small, large, end = [], [], 0
        places: list[int | None] = [None] * len(tensors)
        for index, tensor in enumerate(tensors):
            if isinstance(tensor.values, bytes):
                small.append(tensor.values)
                places[index] = end
                end += len(tensor.values)
            elif tensor.values is not None and not why_not_large:
                large.append(index)
        for index in large:
            places[index] = end = end + -end % 64
            end += tensors[index].values.numel() * tensors[index].values.element_size()
        record.update(tensors=[tensor.about for tensor in tensors], places=places, missing=why_not_large)
        text = _to_json(record).encode(errors="replace")  # a file's name need not be UTF-8
        text += b" " * (-len(text) % 64)
        _write(self.opened(), b"".join([_HEADER.pack(b"RECRASHC", 1, _SAVING, len(text)), text, *small]), 0)
        start = _HEADER.size + len(text)
        if large and start + end > self.reserved:
            self._reserve(start + end)
        for index in large:
            self._copy(tensors[index].values, start + (places[index] or 0))
        self.mark(_RUNNING)

    def _reserve(self, size: int) -> None:
        size = max(size, self.room) if self.room else size + size // 8  # sizes vary from step to step
        disk = os.fstatvfs(self.opened())
        margin = min(2**30, disk.f_blocks * disk.f_frsize // 20)  # left for the job's own files
        if disk.f_blocks and disk.f_bavail * disk.f_frsize - (size - self.reserved) < margin:
            raise OSError("the disk is nearly full")
        if self.mappable:
            os.posix_fallocate(self.opened(), 0, size)
            self.mapping = _map(self.opened(), size)
        self.reserved = size

    def _copy(self, flat: Any, at: int) -> None:
        if self.mapping is not None:
            torch.frombuffer(self.mapping, dtype=flat.dtype, count=flat.numel(), offset=at).copy_(flat)
        else:
            flat = flat.cpu()
            size = flat.numel() * flat.element_size()
            _write(self.opened(), (ctypes.c_char * size).from_address(flat.data_ptr()), at)


def _rank() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    given = (os.environ.get(name, "") for name in ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"))
    return next((int(text) for text in given if text.isdigit()), 0)


def _holds_a_crash(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(_STATE_AT + 1)[_STATE_AT:] in (_RUNNING, _RAISED)


def _has_unclean_parent(folder: str, parent: str | None) -> bool:
    """A worker that ended cleanly may have made the batch that its parent died of."""
    if parent in (None, _ending.name, _ending.parent):
        return False
    others = glob.glob(os.path.join(glob.escape(os.path.dirname(folder)), "rank*"))
    return any(facts.get("name") == parent and facts.get("status") != 0 for facts in map(_facts_in, others))


def _may_be_reused(folder: str, calls: list[str]) -> bool:
    facts = _facts_in(folder)
    clean = facts.get("name") == _ending.name or (
        facts.get("status") == 0 and not _has_unclean_parent(folder, facts.get("parent"))
    )
    return not calls or (clean and not any(map(_holds_a_crash, calls)))


def _claim_folder(root: str) -> tuple[str, int]:
    """A folder that no other process is using, and that holds no evidence; and the lock on it."""
    name = os.path.join(root, f"rank{_rank()}")
    for attempt in itertools.count():
        folder = f"{name}-{attempt}" if attempt else name
        try:
            os.makedirs(folder)
            new = True
        except FileExistsError:
            new = False
        lock = os.open(os.path.join(folder, "lock"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except OSError as error:
            free = new and not isinstance(error, BlockingIOError)  # some network file systems have no locks
        if free:
            calls = [os.path.join(folder, entry) for entry in os.listdir(folder) if entry.endswith(".call")]
            if _may_be_reused(folder, calls):
                for file in (*calls, *(os.path.join(folder, entry) for entry in ("process.jsonl", "exit"))):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(file)
                return folder, lock
            if _facts_in(folder).get("started") != _ending.started:
                _say(f"{root} holds the calls of an earlier process that did not end cleanly; they are being kept")
        os.close(lock)
    raise AssertionError


class _Ring:
    """One process's slots, for its last `keep` calls. A call keeps its slot until the device has finished it."""

    def __init__(self, root: str, keep: int) -> None:
        self.folder, self.folder_lock = _claim_folder(root)
        try:
            _ending.record_in(self.folder)
        except Exception as error:
            _say(f"how this process ends will not be recorded: {_one_line(error)}")
        self.mappable = _is_safe_to_map(self.folder)
        self.keep = keep
        self.slots: dict[_Slot, None] = {}  # oldest call first
        self.files_made = self.calls = 0
        self.steps = self.step_number = self.step_began = 0  # how many have ended; this one's number and first call
        self.large_results: list[tuple[int, int, Any]] = []  # its call, its bytes, and a weak reference to its storage
        self.last_raised: dict[int, _Slot] = {}  # by thread
        self.lately_raised: list[_Slot] = []
        self.on_device: dict[int, tuple[_Slot, dict[int, Any]]] = {}  # by call: its slot, and an event on each GPU
        self.to_wait_for: queue.SimpleQueue[int | None] | None = None
        self.lock = threading.RLock()

    def begin(self, record: dict[str, Any], tensors: list[_Tensor], slot: _Slot | None = None) -> _Slot:
        room, why_not_large = self._room_for(tensors)
        slot = slot or self._take_slot(room)
        record.update(number=slot.number, time=time.time(), thread=threading.get_ident())
        record.update(step=self.step_number, step_began=self.step_began)
        try:
            slot.save(record, tensors, why_not_large)
        except BaseException:
            slot.state = _DONE
            raise
        self.sweep()  # now, since once this call has failed the device will answer for no other
        return slot

    def next_step(self, number: int) -> None:
        self.steps, self.step_number, self.step_began = self.steps + 1, number, self.calls

    def _room_for(self, tensors: list[_Tensor]) -> tuple[int, str]:
        """The size of slot that they need, and any reason to leave the large ones out."""
        return 0, ""

    def _take_slot(self, room: int) -> _Slot:
        while True:
            with self.lock:
                slot = self._choose_slot(room, {*self.last_raised.values(), *self.lately_raised})
                if slot is not None:
                    slot.state, slot.number, slot.step = _SAVING, self.calls, self.steps
                    self.slots[slot] = self.slots.pop(slot)
                    self.calls += 1
                    return slot
                oldest = next(iter(self.on_device))
            self._settle(oldest, wait=True)

    def _choose_slot(self, room: int, held: set[_Slot]) -> _Slot | None:
        """None if the device must first finish a call."""
        if len(self.slots) < self.keep + max(len(held) - 1, 0):
            return self._new_slot(room)
        free = next((slot for slot in self.slots if slot.is_free(held)), None)
        return free if free or self.on_device else self._new_slot(room)

    def _new_slot(self, room: int) -> _Slot:
        if len(self.slots) >= self.keep + _SPARE_SLOTS:
            raise OSError(f"{len(self.slots)} calls are unfinished")
        path = os.path.join(self.folder, f"{self.files_made}.call")
        slot = _Slot(path, self.mappable, room, stays_open=len(self.slots) < _MOST_OPEN)
        self.files_made += 1
        self.slots[slot] = None
        return slot

    def note_results(self, number: int, results: list[Any]) -> None:
        for result in results:
            size = result.numel() * result.element_size()
            if size >= _LARGE_RESULT:
                storage = sys.modules["torch.multiprocessing.reductions"].StorageWeakRef(_storage_of(result))
                alive = [each for each in self.large_results if not each[2].expired()]
                self.large_results = [*alive[-63:], (number, size, storage)]

    def returned(self, slot: _Slot, gpus: Iterable[int]) -> None:
        events = {}
        for gpu in gpus:
            events[gpu] = torch.cuda.Event(blocking=True)
            events[gpu].record(torch.cuda.current_stream(gpu))
        if not events:
            slot.mark(_DONE)
            return
        os.pwrite(slot.opened(), _QUEUED, _DEVICE_AT)
        with self.lock:
            self.on_device[slot.number] = slot, events
            if self.to_wait_for is None:
                self.to_wait_for = queue.SimpleQueue()
                threading.Thread(target=self._watch_devices, args=(self.to_wait_for,), daemon=True).start()
            self.to_wait_for.put(slot.number)

    def raised(self, slot: _Slot, why: str) -> None:
        with self.lock:
            self.last_raised.pop(threading.get_ident(), None)
            self.last_raised[threading.get_ident()] = slot
            self.lately_raised = [*self.lately_raised, slot][-_MOST_RAISED:]
            if len(self.last_raised) > _MOST_RAISED:
                del self.last_raised[next(iter(self.last_raised))]
            _write(slot.opened(), why.encode(errors="replace")[: _HEADER.size - _ERROR_AT], _ERROR_AT)
            slot.mark(_RAISED)

    def sweep(self) -> None:
        for number in list(self.on_device):
            self._settle(number, wait=False)

    def _watch_devices(self, numbers: queue.SimpleQueue[int | None]) -> None:
        for number in iter(numbers.get, None):
            self._settle(number, wait=True, own_thread=True)

    def _settle(self, number: int, wait: bool, own_thread: bool = False) -> None:
        slot, events = self.on_device.get(number, (None, {}))
        try:
            for gpu, event in events.items():
                if own_thread:
                    torch.cuda.set_device(gpu)  # or this thread would make a context on GPU 0
                with _RelaxedCaptureMode(True):
                    if wait:
                        event.synchronize()
                    elif not event.query():
                        return
            finished = True
        except Exception:
            finished = False  # the device failed first, so the call keeps its slot for good
        with self.lock, contextlib.suppress(OSError):
            if self.on_device.pop(number, None) and slot is not None:
                if finished:
                    slot.mark(_DONE)
                else:
                    os.pwrite(slot.opened(), _FAILED, _DEVICE_AT)

    def close_files(self) -> None:
        slots, self.slots = self.slots, {}
        for slot in slots:
            slot.close()
        os.close(self.folder_lock)

    def close(self) -> None:
        deadline = time.monotonic() + 5  # a kernel may never end
        while self.on_device and time.monotonic() < deadline:
            self.sweep()
            time.sleep(0.001)
        with self.lock:
            if self.to_wait_for is not None:
                self.to_wait_for.put(None)
            with contextlib.suppress(OSError):
                _append(self.folder, stopped_by=threading.get_ident())
            self.close_files()


class _StepRing(_Ring):
    """Keeps this step's calls and the last step's, as far as the budget goes. Each slot is for calls of about one size,
    so that in time every step goes into files that are there already."""

    MOST_CALLS, MOST_WITHOUT_STEPS = 4096, 512
    FEW_CALLS, FEW_BYTES = 64, 2**26  # below both, earlier steps are kept too

    def __init__(self, root: str, budget: int) -> None:
        super().__init__(root, self.MOST_CALLS)
        self.budget, self.bytes = budget, 0
        self.by_room: dict[int, dict[_Slot, None]] = {}  # oldest call first

    def _room_for(self, tensors: list[_Tensor]) -> tuple[int, str]:
        small = 2048 + sum(320 + (len(each.values) if isinstance(each.values, bytes) else 0) for each in tensors)
        flats = [each.values for each in tensors if not isinstance(each.values, (bytes, type(None)))]
        size, why = small + sum(flat.numel() * flat.element_size() for flat in flats), ""
        if size > self.budget:
            size, why = small, "the call is larger than the budget"
            _say(f"a call is larger than the budget of {self.budget} bytes, so its large tensors are left out")
        unit = 1 << max(size.bit_length() - 4, 12)
        return size + -size % unit, why

    def _choose_slot(self, room: int, held: set[_Slot]) -> _Slot | None:
        alike = self.by_room.setdefault(room, {})
        slot = next((each for each in alike if each.is_free(held)), None)
        if slot is not None and not self._is_stale(slot):
            slot = None
        most = self.MOST_CALLS if self.steps else self.MOST_WITHOUT_STEPS
        while slot is None and (self.bytes + room > self.budget or len(self.slots) >= most):
            oldest = next((each for each in self.slots if each.is_free(held)), None)
            if oldest is None:
                if self.on_device:
                    return None
                break
            if oldest.room == room:
                slot = oldest
            else:
                self._drop(oldest)
        if slot is None:
            slot = self._new_slot(room)
            self.bytes += room
        alike[slot] = alike.pop(slot, None)
        return slot

    def _is_stale(self, slot: _Slot) -> bool:
        few = self.calls - slot.number < self.FEW_CALLS and self.bytes < self.FEW_BYTES
        return slot.step < self.steps - 1 and not few

    def _drop(self, slot: _Slot) -> None:
        del self.slots[slot], self.by_room[slot.room][slot]
        self.bytes -= slot.room
        slot.close()
        os.unlink(slot.path)


# Running out of memory

_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED|^MemoryError|bad_alloc")


def _bytes_in(text: str) -> int | None:
    """Of 20.00 MiB, 2GB or 4096."""
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?) ?(?:([KMGT])(i?)B?|B|bytes)?\s*", text, re.IGNORECASE)
    if found is None:
        return None
    power = " KMGT".index((found[2] or " ").upper())
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _causes_of(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _storage_of(tensor: Any) -> Any:
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()


def _kibibytes(file: str, name: str) -> int:
    with open(file) as lines:
        return next(1024 * int(line.split()[1]) for line in lines if line.startswith(name + ":"))


def _spare_ram() -> int:
    """What this process can still take, within its container's limit and its own."""
    spare = [_kibibytes("/proc/meminfo", "MemAvailable")]
    for file in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError), open(file) as limit:
            spare.append(int(limit.read()) - _kibibytes("/proc/self/status", "VmRSS"))
    for kind, taken in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if resource.getrlimit(kind)[0] != resource.RLIM_INFINITY:
            spare.append(resource.getrlimit(kind)[0] - _kibibytes("/proc/self/status", taken))
    return max(min(spare), 0)


class _Holders:
    """Who holds one device's memory. Each storage counts once, for the first that claims it."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self.claimed: dict[int, dict[str, Any]] = {}
        self.found: list[dict[str, Any]] = []

    def claim(self, what: str, values: Iterable[Any]) -> None:
        holder: dict[str, Any] = {"what": what, "bytes": 0}
        for value in values:
            if issubclass(type(value), torch.Tensor):
                with contextlib.suppress(Exception):  # a sparse or fake tensor has no storage
                    storage = _storage_of(value)
                    if value.device == self.device and storage._cdata not in self.claimed:
                        holder["bytes"] += storage.size() * storage.element_size()
                        self.claimed[storage._cdata] = holder
        self.found.append(holder)

    def claim_variables(self, names: dict[str, Any], place: str) -> None:
        for name, value in list(names.items()):
            if issubclass(type(value), torch.Tensor):
                self.claim(f"{name} {list(value.shape)} in {place}".replace(", ", ","), [value])
            elif issubclass(type(value), (list, tuple, dict)):
                items = list(value.values() if isinstance(value, dict) else value)
                inner = (each for item in items if type(item) in (list, tuple) for each in item)
                self.claim(f"{name}, a {type(value).__name__} of {len(items)}, in {place}", [*items, *inner])

    def claim_all(self, frames: list[types.FrameType], ring: _Ring) -> None:
        everything = gc.get_objects()
        weights = [each for each in everything if issubclass(type(each), torch.nn.Parameter)]
        self.claim("weights", weights)
        self.claim("gradients", (each.grad for each in weights))
        states = [vars(each).get("state", {}) for each in everything if issubclass(type(each), torch.optim.Optimizer)]
        self.claim("the optimiser's state", (v for state in states for each in state.values() for v in each.values()))
        for frame in frames:
            self.claim_variables(frame.f_locals, f"{frame.f_code.co_name} of {frame.f_code.co_filename}")
        for number, size, storage in ring.large_results:
            if not storage.expired():
                holder = self.claimed.setdefault(storage.cdata, {"what": "a result", "bytes": size})
                if holder["bytes"] <= size:
                    holder.setdefault("call", number)
                if all(holder is not other for other in self.found):
                    self.found.append(holder)
        self.claim("other tensors", everything)


def _out_of_memory(error: BaseException, frames: list[types.FrameType], ring: _Ring) -> dict[str, Any]:
    text = str(error)
    asked = re.search(r"ried to allocate ([\d.]+ ?\w+)", text)
    on_gpu = re.search(r"cuda|cublas|cudnn", text, re.IGNORECASE) is not None and torch.cuda.is_initialized()
    named = re.search(r"GPU (\d+)", text)
    gpu = (int(named[1]) if named else torch.cuda.current_device()) if on_gpu else None
    holders = _Holders(torch.device("cpu") if gpu is None else torch.device("cuda", gpu))
    holders.claim_all(frames, ring)
    held = sum(holder["bytes"] for holder in holders.found)
    if gpu is None:
        room = _spare_ram()
    else:
        seen, held = held, torch.cuda.memory_allocated(gpu)
        holders.found.append({"what": "what Python cannot see, such as autograd's graphs", "bytes": held - seen})
        if hasattr(torch.cuda, "mem_get_info"):
            room = torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - held
        else:
            room = torch.cuda.get_device_properties(gpu).total_memory - held
    largest = sorted((each for each in holders.found if each["bytes"] > 0), key=lambda each: -each["bytes"])[:8]
    request = _bytes_in(asked[1]) if asked else None
    return {"device": str(holders.device), "request": request, "held": held, "room": room, "holders": largest}


# One call, forward and backward


def _harmless(method: Callable[..., None]) -> Callable[..., None]:
    """Whatever goes wrong in capture, training goes on."""

    def guarded(*arguments: Any) -> None:
        try:
            method(*arguments)
        except Exception as error:
            _say(f"a call was not recorded in full: {_one_line(error)}")

    return guarded


class _Call:
    def __init__(self, settings: Capture, target: _Target) -> None:
        self.settings, self.target = settings, target
        self.slot: _Slot | None = None
        self.ring: _Ring | None = None
        self.record: dict[str, Any] = {}
        self.tensors: list[_Tensor] = []
        self.gradients: dict[int, _Tensor] = {}
        self.gpus: set[int] = set()
        self.earlier_nodes: list[Any] = []
        self.outputs = self.last_nodes = self.nodes_left = 0

    @_harmless
    def begin(self, arguments: Sequence[Any], keywords: dict[str, Any], may_go_backward: bool) -> None:
        given: list[Any] = []
        encoded = [_encode(value, given) for value in arguments]
        by_name = {name: _encode(value, given) for name, value in keywords.items()}
        self.gpus = {tensor.get_device() for tensor in given if tensor.is_cuda}
        if self._is_in_a_graph():
            self.settings.cannot_watch("calls inside a CUDA graph")
            return
        retain = may_go_backward and any(tensor.requires_grad for tensor in given)
        with _RelaxedCaptureMode(self.gpus):
            self.tensors = [_Tensor(tensor, self.settings, retain) for tensor in given]
        if retain and not self.target.is_autograd_function:
            self.earlier_nodes = [tensor.grad_fn for tensor in given if tensor.requires_grad]
        self.record = {
            "function": self.target.name,
            "names": self.target.parameters[: len(encoded)],
            "arguments": encoded,
            "keywords": by_name,
            "autocast": _autocast_dtype(bool(self.gpus)),
            "callers": _callers(),
        }
        try:
            self._save(self.tensors)
        finally:
            if not retain:
                self.tensors, self.record = [], {}

    def _is_in_a_graph(self) -> bool:
        """A copy on the stream that a CUDA graph is capturing would spoil it."""
        return bool(self.gpus) and getattr(torch.cuda, "is_current_stream_capturing", bool)()

    def _save(self, tensors: list[_Tensor]) -> None:
        slot, self.slot = self.slot, None
        self.ring = self.settings.ring()
        if self.ring is not None:
            with _RelaxedCaptureMode(self.gpus):
                self.slot = self.ring.begin(self.record, tensors, slot)

    @_harmless
    def end(self, result: Any = None) -> None:
        slot, self.slot = self.slot, None
        earlier, self.earlier_nodes = self.earlier_nodes, []
        if slot is None or self.ring is None:
            return
        outputs: list[Any] = []
        _encode(result, outputs)
        self.ring.note_results(slot.number, outputs)
        self.ring.returned(slot, self.gpus.union(tensor.get_device() for tensor in outputs if tensor.is_cuda))
        if earlier:
            self._hook_backward(outputs, earlier)

    @_harmless
    def fail(self, why: BaseException | str) -> None:
        slot, self.slot = self.slot, None
        if slot is not None and self.ring is not None:
            self.ring.raised(slot, why if isinstance(why, str) else _one_line(why))
            if not isinstance(why, str) and _NO_MEMORY.search(_one_line(why)):
                self.settings.ran_out_in(slot.number, why)

    def __del__(self) -> None:
        if self.slot is not None and not self.slot.is_closed:
            self.fail("the backward pass was abandoned, most likely for an exception")

    @_harmless
    def begin_backward(self, gradients: dict[int, Any], count: int, more_may_come: bool) -> None:
        if not self.record or self.settings is not _active or self._is_in_a_graph():
            return
        for index, gradient in gradients.items():
            if gradient is not None and gradient.layout is torch.strided:
                with _RelaxedCaptureMode(self.gpus):
                    self.gradients[index] = _Tensor(gradient, self.settings, more_may_come)
        for tensor in self.tensors:
            tensor.forget_if_changed()
        numbers = dict(zip(self.gradients, itertools.count(len(self.tensors))))
        self.record["gradients"] = [numbers.get(index) for index in range(count)]
        try:
            self._save(self.tensors + list(self.gradients.values()))
        finally:
            if not more_may_come:
                self.gradients = {}

    @_harmless
    def end_backward(self) -> None:
        if self.slot is None:
            return
        self.end()
        self.gradients = {}
        # A script may keep every step's loss, and so this call.
        if not getattr(getattr(torch._C, "_autograd", None), "_get_current_graph_task_keep_graph", bool)():
            for tensor in self.tensors:
                tensor.forget("it was let go after the first backward pass")

    def _hook_backward(self, outputs: list[Any], earlier: list[Any]) -> None:
        """A plain function's backward pass starts when a gradient reaches one of its outputs, and ends when the nodes
        nearest to its inputs have run."""
        nodes = []
        for index, output in enumerate(outputs):
            node = output.grad_fn
            if node is not None and node not in earlier:
                output.register_hook(functools.partial(self._gradient_came, index))
                if node not in nodes:
                    nodes.append(node)
        self.outputs, last = len(outputs), []
        for node in nodes:  # which grows
            inner = [
                other
                for other, _ in node.next_functions
                if other is not None and other not in earlier and not hasattr(other, "variable")
            ]
            nodes.extend(other for other in dict.fromkeys(inner) if other not in nodes)
            if not inner:
                last.append(node)
            if len(nodes) > _MOST_NODES:
                return
        self.last_nodes = len(last)
        for node in last:
            node.register_hook(self._node_ran)

    @_harmless
    def _gradient_came(self, index: int, gradient: Any) -> None:
        if self.slot is None:
            self.nodes_left = self.last_nodes
            torch.autograd.Variable._execution_engine.queue_callback(self.end_backward)  # if some node never runs
        self.begin_backward({index: gradient}, self.outputs, self.outputs > 1)

    def _node_ran(self, *_gradients: Any) -> None:
        self.nodes_left -= 1
        if self.nodes_left == 0:
            self.end_backward()


# Watching a function


class _ThisThread(threading.local):
    in_ready_call = False  # one library call often makes another
    awaiting_context: _Call | None = None


_thread = _ThisThread()
_targets: list[_Target] = []  # wrappers hold a number, since torch.compile cannot follow a closure that holds one


class _Target:
    """Something that has been made to report its calls."""

    def __init__(self, name: str, function: Any, is_autograd_function: bool = False, skip: int = 0) -> None:
        self.name, self.is_autograd_function = name, is_autograd_function
        self.number = len(_targets)
        _targets.append(self)
        self.watched_by: Capture | None = None
        self.from_ready_list = True
        try:
            parameters = inspect.signature(function).parameters.values()
            self.parameters = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD][skip:]
        except (TypeError, ValueError):
            declared = (function.__doc__ or "").split("\n")[0].split(", *,")[0]
            self.parameters = re.findall(r"[( ](\w+): ", declared)  # as pybind11 has it

    def new_call(self) -> _Call | None:
        if _active is None or self.watched_by is not _active or (self.from_ready_list and _thread.in_ready_call):
            return None
        if torch is None:
            _find_torch()
        return None if torch._C._get_tracing_state() else _Call(_active, self)

    def record(self, function: Callable[..., Any], arguments: Any, keywords: Any, backward: bool = True) -> Any:
        call = self.new_call()
        if call is None:
            return function(*arguments, **keywords)
        call.begin(arguments, keywords, backward and torch.is_grad_enabled())
        result = self.run(call, function, arguments, keywords)
        call.end(result)
        return result

    def run(self, call: _Call, function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        outer = _thread.in_ready_call
        _thread.in_ready_call = outer or self.from_ready_list
        try:
            return function(*arguments, **keywords)
        except BaseException as error:
            call.fail(error)
            raise
        finally:
            _thread.in_ready_call = outer


def _wrap(target: _Target, function: Callable[..., Any]) -> Callable[..., Any]:
    number = target.number

    def watched(*arguments: Any, **keywords: Any) -> Any:
        if _is_compiling():
            return function(*arguments, **keywords)
        return _targets[number].record(function, arguments, keywords)

    return watched


def _watch_python_function(function: Any, name: str) -> _Target:
    """Changes the function itself, so that every name for it is watched, however long ago it was imported."""
    original = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    for attribute in functools.WRAPPER_ASSIGNMENTS:
        setattr(original, attribute, getattr(function, attribute))
    original.__dict__.update(function.__dict__)
    target = _Target(name, original)
    # New code must have as many free variables as the old.
    free = ", ".join(f"_{index}" for index in range(len(function.__code__.co_freevars)))
    source = (
        f"def outer({free}):\n"
        "  def watched(*arguments, _recrash, **keywords):\n"
        "    if _recrash is not None: return _recrash(*arguments, **keywords)\n"
        f"    return [{free}]\n"
        "  return watched"
    )
    scope: dict[str, Any] = {}
    exec(compile(source, "<recrash.capture>", "exec"), scope)
    function.__kwdefaults__ = {"_recrash": _wrap(target, original)}
    function.__code__ = scope["outer"](*function.__code__.co_freevars).__code__
    function.__defaults__ = None
    function.__signature__ = inspect.signature(original)
    function.__wrapped__ = original
    return target


def _watch_autograd_function(owner: Any, name: str) -> _Target:
    forward, backward = owner.forward, owner.backward
    setup = getattr(owner, "setup_context", None)
    has_context = setup is getattr(torch.autograd.Function, "setup_context", None)
    target = _Target(name, forward, is_autograd_function=True, skip=int(has_context))
    number = target.number

    @functools.wraps(forward)
    def watched_forward(*arguments: Any, **keywords: Any) -> Any:
        call = None if _is_compiling() else _targets[number].new_call()
        if call is None:
            return forward(*arguments, **keywords)
        call.begin(arguments[has_context:], keywords, True)
        result = call.target.run(call, forward, arguments, keywords)
        call.end(result)
        if has_context:
            with contextlib.suppress(AttributeError):  # forward was called by hand, with no context
                arguments[0]._recrash_call = call
        else:
            _thread.awaiting_context = call
        return result

    def watched_setup(context: Any, *rest: Any) -> Any:
        if not _is_compiling():
            context._recrash_call, _thread.awaiting_context = _thread.awaiting_context, None
        return setup(context, *rest) if setup else None

    @functools.wraps(backward)
    def watched_backward(context: Any, *gradients: Any) -> Any:
        call = None if _is_compiling() else getattr(context, "_recrash_call", None)
        if call is None or call.target.number != number:
            return backward(context, *gradients)
        given = {index: each for index, each in enumerate(gradients) if isinstance(each, torch.Tensor)}
        call.begin_backward(given, len(gradients), False)
        result = call.target.run(call, backward, (context, *gradients), {})
        call.end_backward()
        return result

    owner.forward = staticmethod(watched_forward)
    if backward is not torch.autograd.Function.backward:
        owner.backward = staticmethod(watched_backward)
    if not has_context:
        owner.setup_context = staticmethod(watched_setup)
    return target


class _Proxy:
    """Stands in for a callable that cannot be changed."""

    def __init__(self, function: Any, name: str) -> None:
        self._recrash_target = _Target(name, function)
        self._recrash_call = _wrap(self._recrash_target, function)
        self.__wrapped__, self.__doc__ = function, function.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._recrash_call(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> Any:
        module, path = self._recrash_target.name.rsplit(":", 1)
        module = self.__wrapped__.__module__ if os.path.isabs(module) else module
        return operator.attrgetter(path), (_ModuleByName(module),)  # so that a checkpoint loads without this file

    def __deepcopy__(self, _memo: object) -> _Proxy:
        return self


class _CompiledProxy(_Proxy):
    """For an extension's function. torch.compile must break its graph there anyway, so the call can be recorded."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return _eagerly(_call_extension, self._recrash_target, self.__wrapped__, arguments, keywords)


class _ModuleByName(str):
    def __reduce__(self) -> Any:
        return importlib.import_module, (str(self),)


def _is_compiled(thing: Any) -> bool:
    if isinstance(thing, types.BuiltinFunctionType):
        module = sys.modules.get(thing.__module__ or "")
        file = getattr(module, "__file__", "")
        return module is None or not (file == "" or "/lib-dynload/" in file or module.__name__.split(".")[0] == "torch")
    return type(thing).__name__ in ("cython_function_or_method", "nb_func")


def _defined_as(thing: Any, otherwise: str) -> str:
    module, path = getattr(thing, "__module__", None), getattr(thing, "__qualname__", "<")
    if module in ("__main__", "__mp_main__"):
        module = _script_name()
    return f"{module}:{path}" if module and "<" not in path else otherwise


def _script_name() -> str:
    main = sys.modules.get("__main__")
    path = getattr(main, "__file__", None) or "__main__"
    return getattr(getattr(main, "__spec__", None), "name", None) or os.path.splitext(os.path.basename(path))[0]


def _target_for(owner: Any, attribute: str, name: str, proxies: dict[int, _Proxy]) -> _Target:
    thing: Any = getattr(owner, attribute)
    if getattr(thing, "__name__", "") == "apply" and isinstance(getattr(thing, "__self__", None), type):
        thing = thing.__self__
    is_module_class = isinstance(thing, type) and torch is not None and issubclass(thing, torch.nn.Module)
    thing = thing.forward if is_module_class else thing
    thing = thing.__func__ if isinstance(thing, types.MethodType) else thing
    target: _Target | None = getattr(thing, "__dict__", {}).get("_recrash_target")
    if target is not None:
        return target
    if isinstance(thing, types.FunctionType):
        target = _watch_python_function(thing, _defined_as(thing, name))
    elif isinstance(thing, type) and torch is not None and issubclass(thing, torch.autograd.Function):
        target = _watch_autograd_function(thing, _defined_as(thing, name))
    elif callable(thing) and not isinstance(thing, type):
        proxy = proxies.setdefault(id(thing), (_CompiledProxy if _is_compiled(thing) else _Proxy)(thing, name))
        setattr(owner, attribute, proxy)
        return proxy._recrash_target
    else:
        raise TypeError("it is not a function, an autograd Function or a Module")
    setattr(thing, "_recrash_target", target)  # noqa: B010
    return target


def _rebind(proxies: dict[int, _Proxy]) -> None:
    """Follows `from extension import function`."""
    for module in list(sys.modules.values()) if proxies else ():
        names = object.__getattribute__(module, "__dict__") if isinstance(module, types.ModuleType) else {}
        names.update({name: proxies[id(value)] for name, value in list(names.items()) if id(value) in proxies})


# Following extensions, unasked


def _call_under_way(frame: types.FrameType) -> tuple[Any, str, list[Any], dict[str, Any]] | None:
    """The function that a frame is running, its name, and its arguments as they now stand. None unless it takes a
    tensor, and a replay could find it by that name."""
    code, module = frame.f_code, types.SimpleNamespace(**frame.f_globals)
    names = code.co_varnames[: code.co_argcount]
    owner = getattr(module, code.co_name, None)
    function = inspect.unwrap(owner) if isinstance(owner, types.FunctionType) else None
    if code.co_name == "forward" and names:
        owner = getattr(frame.f_locals.get(names[0]), "_forward_cls", None)
        function, names = owner and inspect.unwrap(owner.forward), names[1:]
    if getattr(function, "__code__", None) is not code or code.co_flags & (inspect.CO_VARARGS | inspect.CO_GENERATOR):
        return None
    arguments = [frame.f_locals.get(name) for name in names]
    keywords = {
        name: frame.f_locals.get(name) for name in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    }
    name = _defined_as(owner, "")
    return (owner, name, arguments, keywords) if name and any(_data_in([*arguments, *keywords.values()])) else None


def _data_in(values: Iterable[Any]) -> Iterator[bool]:
    """For each tensor or array: whether it has memory, as those that torch.compile traces with have not."""
    for value in values:
        if isinstance(value, (list, tuple)):
            yield from _data_in(item for item in value[:_MOST_ITEMS] if not isinstance(item, (list, tuple)))
        elif isinstance(value, torch.Tensor):
            yield type(value).__name__ not in ("FakeTensor", "FunctionalTensor") and not value.is_meta
        elif type(value).__name__ == "ndarray":
            yield True


def _holds_data(values: Iterable[Any]) -> bool:
    return set(_data_in(values)) == {True}


def _is_following() -> bool:
    return _active is not None and _active.follows_extensions and torch is not None and not _thread.in_ready_call


def _call_extension(target: _Target, function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    if target.from_ready_list and torch is not None:
        values = (*arguments, *keywords.values())
        has_data = _holds_data(values)
        # Beside tensors, only a number as large as a mapping's address is taken for one.
        if any(type(value) is int and (2**40 if has_data else 2**20) <= value < 2**48 for value in values):
            return _call_with_addresses(target.name, function, arguments, keywords)
        if not has_data:
            return function(*arguments, **keywords)
    return target.record(function, arguments, keywords)


def _call_with_addresses(name: str, function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    """An address means nothing to a replay. So the call is recorded as one of the Python function that was given the
    tensors, which is watched from then on."""
    call = None
    if _active is not None and _is_following():
        with contextlib.suppress(Exception):
            call = _active.adopt(itertools.islice(_stack(), 2))
        if call is None:
            _active.cannot_watch(f"{name}, where neither it nor the function that calls it takes a tensor", aloud=False)
    if call is None:
        return function(*arguments, **keywords)
    result = call.target.run(call, function, arguments, keywords)
    call.end()
    return result


def _contents(file: str) -> mmap.mmap:
    with open(file, "rb") as opened:
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


def _uses_torch_or_cuda(file: str) -> bool:
    """By the names of the symbols and libraries that an ELF file needs."""
    with _contents(file) as data:
        (table,), (entry, count) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<HH", data, 58)
        sections = [struct.unpack_from("<4xI16xQQI", data, table + entry * index) for index in range(count)]
        dynamic_symbols = 11
        names = [sections[link] for kind, _, _, link in sections if kind == dynamic_symbols]
        marks = b"libtorch", b"libc10", b"libcuda", b"_ZN3c10", b"__cudaRegister"
        return any(data.find(mark, start, start + size) >= 0 for _, start, size, _ in names for mark in marks)


def _importable_as(module: Any, file: str) -> str:
    """Its name, or its path if `import` would not find it, as after cpp_extension.load()."""
    name: str = module.__spec__.name
    on_path = os.path.dirname(file) in map(os.path.abspath, sys.path)
    return name if on_path or name.rpartition(".")[0] in sys.modules else file


def _functions_within(module: Any, prefix: str = "") -> Iterator[str]:
    for name, thing in list(vars(module).items()):
        if isinstance(thing, types.ModuleType):
            if thing.__name__ == f"{module.__name__}.{name}":
                yield from _functions_within(thing, f"{prefix}{name}.")
        elif not name.startswith("__") and (isinstance(thing, _Proxy) or _is_compiled(thing)):
            yield prefix + name


def _follow_library(library: Any) -> None:
    """One of the user's own, that ctypes has loaded."""
    file = str(getattr(library, "_name", None))
    if os.sep not in file or _is_installed(os.path.abspath(file)) or file.startswith(("/usr/", "/lib")):
        return
    call = library._FuncPtr.__mro__[1].__call__

    def watched(function: Any, *arguments: Any, **keywords: Any) -> Any:
        return _eagerly(_call_with_addresses, file, call, (function, *arguments), keywords)

    library._FuncPtr.__call__ = _unframed(watched)


@functools.lru_cache(maxsize=None)
def _follow_new_extensions() -> None:
    load_module, load_library = importlib.machinery.ExtensionFileLoader.exec_module, ctypes.CDLL.__init__

    def exec_module(loader: Any, module: Any) -> None:
        load_module(loader, module)
        if _active is not None and _active.follows_extensions:
            _active.follow_extension(module, {})

    @functools.wraps(load_library)
    def open_library(library: Any, *arguments: Any, **keywords: Any) -> None:
        load_library(library, *arguments, **keywords)
        _follow_library(library)

    importlib.machinery.ExtensionFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]
    ctypes.CDLL.__init__ = open_library  # type: ignore[method-assign,assignment]


def _provider_of(namespace: str, name: str, extensions: dict[str, str]) -> str:
    """The module to import, or the library to load, for torch.ops to have that op."""
    definition = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(f"{namespace}::{name}")
    if definition is not None and _defined_as(definition._init_fn, ""):
        return _defined_as(definition._init_fn, "").split(":")[0]
    if namespace in sys.modules:
        return namespace
    for file, provider in {**{file: file for file in torch.ops.loaded_libraries}, **extensions}.items():
        with contextlib.suppress(OSError, ValueError), _contents(file) as data:
            if data.find(name.encode()) >= 0 and data.find(namespace.encode() + b"\0") >= 0:
                return str(provider)
    caller = next(_stack()).f_globals["__name__"]
    return _script_name() if caller in ("__main__", "__mp_main__") else str(caller)


def _call_op(call: Callable[..., Any], op: Any, arguments: Any, keywords: Any) -> Any:
    target = None
    if _active is not None and _is_following() and _holds_data((*arguments, *keywords.values())):
        with contextlib.suppress(Exception):
            target = _active.target_of_op(op)
    if target is None:
        return call(op, *arguments, **keywords)
    return target.record(functools.partial(call, op), arguments, keywords)


def _follow_ops_of(kind: Any) -> None:
    """Inductor's code calls an op that it cannot compile in this way too."""
    call = kind.__call__
    is_pytorchs: dict[int, bool] = {}

    def watched(*arguments: Any, **keywords: Any) -> Any:
        op = arguments[0]
        if id(op) not in is_pytorchs:
            is_pytorchs[id(op)] = _PYTORCHS_NAMESPACES.fullmatch(str(op).split(".")[0]) is not None
        if is_pytorchs[id(op)]:
            return call(*arguments, **keywords)
        return _eagerly(_call_op, call, op, arguments[1:], keywords)

    kind.__call__ = _unframed(watched)


def _look_into_scripts_of(kind: Any) -> None:
    """TorchScript calls its ops from C++, so all that can be done is to say so."""
    call = kind.__call__
    seen: set[int] = set()

    def look_into(script: Any) -> None:
        with contextlib.suppress(Exception):
            for space, name in re.findall(r"= (\w+)::(\w+)", str(script.inlined_graph)):
                if _active is not None and not _PYTORCHS_NAMESPACES.fullmatch(space):
                    _active.cannot_watch(f"{space}::{name} inside TorchScript")

    def watched(*arguments: Any, **keywords: Any) -> Any:
        if id(arguments[0]) not in seen and len(seen) < 1000:
            seen.add(id(arguments[0]))
            _eagerly(look_into, arguments[0])
        return call(*arguments, **keywords)

    kind.__call__ = _unframed(watched)


@functools.lru_cache(maxsize=None)
def _follow_ops() -> bool:
    if not hasattr(torch._ops, "OpOverloadPacket"):
        return False
    _follow_ops_of(torch._ops.OpOverloadPacket)
    _follow_ops_of(torch._ops.OpOverload)
    _look_into_scripts_of(torch._C.ScriptFunction)
    _look_into_scripts_of(torch._C.ScriptMethod)
    return True


_unframed_code = {_CompiledProxy.__call__.__code__}


def _unframed(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch.compile is not to compile this function by itself, when it is called after a break in the graph."""
    _unframed_code.add(function.__code__)
    if "torch._dynamo.eval_frame" in sys.modules:
        _hide_from_dynamo()
    return function


def _hide_from_dynamo(_module: object = None) -> None:
    global _eagerly
    with contextlib.suppress(AttributeError):  # it is still being imported, and this is called again
        dynamo = sys.modules["torch._dynamo"]
        _eagerly = dynamo.disable(lambda function, *arguments: function(*arguments))
        for code in _unframed_code:
            dynamo.eval_frame.skip_code(code)


def _indexing_mode(settings: Capture) -> Any:
    owners = {"torch.nn.functional:": torch.nn.functional, "torch:": torch, "torch:Tensor.": torch.Tensor}
    targets = {}
    for (prefix, owner), name in itertools.product(owners.items(), _INDEXING):
        if hasattr(owner, name):
            targets[getattr(owner, name)] = target = _Target(prefix + name, getattr(owner, name))
            target.watched_by = settings
            if name.startswith("__"):
                target.parameters = ["tensor", "index", "values"]

    def record(function: Any, arguments: Any, keywords: Any) -> Any:
        index = arguments[1] if function.__name__ in ("__getitem__", "__setitem__") else arguments
        by_tensor = any(_data_in(index if isinstance(index, tuple) else [index])) or index is arguments
        if by_tensor and _holds_data((*arguments, *keywords.values())):
            return targets[function].record(function, arguments, keywords, backward=False)
        return function(*arguments, **keywords)

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if _is_compiling() or function not in targets:
                return function(*args, **(kwargs or {}))
            return record(function, args, kwargs or {})

    return Mode()


# Steps


def _optimiser_stepped(optimiser: Any, *_arguments: Any) -> None:
    if not _is_compiling() and _active is not None:
        _active.optimiser_stepped(optimiser)


@functools.lru_cache(maxsize=None)
def _follow_optimisers() -> None:
    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register is not None:
        register(_optimiser_stepped)
        return
    prepare = torch.optim.Optimizer._hook_for_profile  # which PyTorch 1 calls for each new optimiser

    def prepare_and_follow(optimiser: Any) -> None:
        prepare(optimiser)
        step = type(optimiser).step

        @functools.wraps(step)
        def followed(*arguments: Any, **keywords: Any) -> Any:
            result = step(*arguments, **keywords)
            if type(arguments[0]).step is followed:  # and not a subclass's, which has called this
                _optimiser_stepped(arguments[0])
            return result

        if not hasattr(step, "_recrash_followed"):
            vars(followed)["_recrash_followed"] = True
            type(optimiser).step = followed

    torch.optim.Optimizer._hook_for_profile = prepare_and_follow


# A capture


class _Settings(NamedTuple):
    folder: str
    watch: list[str]
    keep: int | None  # or else whole steps, within the budget
    budget: int
    light: bool
    small: int


class _Loader:
    def __init__(self, loader: Any, loaded: Callable[[Any], None]) -> None:
        self._loader, self._loaded = loader, loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._loaded(module)


class Capture:
    """A capture that is under way. It ends with the process, with `stop()`, or with a `with` block."""

    def __init__(self, settings: _Settings) -> None:
        self.settings = settings
        self.folder, watch, self.light, self.small = settings.folder, settings.watch, settings.light, settings.small
        self.follows_extensions = "extensions" in watch
        self._ring: _Ring | None = None
        self._retry_at = self._ran_out_at = 0.0
        self._lock = threading.Lock()
        self._facts: dict[str, Any] = {}  # as they were last written
        self._extensions: dict[str, str] = {}  # by file, the names of those that are followed
        self._other_packages: set[str] = set()  # whose extensions are not
        self._unwatched: list[str] = []
        self._unasked: dict[Any, _Target] = {}  # by op, or by function
        self._steps: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # by optimiser
        self._step_number, self._script_counts = 0, False
        self._mode: Any = None
        self._after_import: dict[str, Callable[[Any], None]] = {
            "torch": self._follow_torch,
            "torch._dynamo": _hide_from_dynamo,
        }
        self._wanted: dict[str, dict[str, bool]] = {}  # module, then name: whether a ready list asked for it
        for entry in watch:
            for name in _READY_LISTS.get(entry, [] if entry == "aten" else [entry]):
                module, path = name.split(":")
                paths = self._wanted.setdefault(module, {})
                paths[path] = paths.get(path, True) and entry in _READY_LISTS

    def step(self, number: int) -> None:
        """Says that this step begins. Without it, a step ends whenever an optimiser has stepped."""
        self._script_counts = True
        self._begin_step(operator.index(number))

    def optimiser_stepped(self, optimiser: Any) -> None:
        self._steps[optimiser] = count = self._steps.get(optimiser, 0) + 1
        if count > self._step_number and not self._script_counts:
            self._begin_step(count)

    def _begin_step(self, number: int) -> None:
        self._step_number = number
        if self._ring is not None:
            self._ring.next_step(number)

    def ring(self) -> _Ring | None:
        """Made at the first call, when the rank is known."""
        if self._ring is None and time.monotonic() >= self._retry_at:
            keep, budget = self.settings.keep, self.settings.budget
            with self._lock:
                try:
                    self._ring = self._ring or (_Ring(self.folder, keep) if keep else _StepRing(self.folder, budget))
                    self._ring.step_number = self._step_number
                except OSError as error:
                    self._retry_at = time.monotonic() + 10
                    _say(f"nothing can be saved in {self.folder} for now: {error.strerror}")
            self._write_facts()
        return self._ring

    @_harmless
    def _write_facts(self) -> None:
        """What a replay needs to know of this process."""
        if self._ring is None:
            return
        facts = {
            "python": sys.executable,
            "path": [each for each in map(os.path.abspath, sys.path) if not _is_installed(each + os.sep)],
            "script": _script_name(),
            "script_is_guarded": _is_script_guarded(),
            "watch": self.settings.watch,
            "unwatched": list(self._unwatched),
            "other_packages": sorted(self._other_packages),
        }
        news = {name: value for name, value in facts.items() if self._facts.get(name) != value}
        if not self._facts:
            news["ram"] = _spare_ram()
        self._facts = facts
        if news:
            with contextlib.suppress(OSError):
                _append(self._ring.folder, **news)

    def cannot_watch(self, what: str, aloud: bool = True) -> None:
        if what not in self._unwatched and len(self._unwatched) < 32:
            self._unwatched.append(what)
            self._write_facts()
            if aloud:
                _say(f"cannot watch {what}")

    def after_fork(self) -> None:
        ring, self._ring, self._lock, self._facts = self._ring, None, threading.Lock(), {}
        if ring is not None:
            ring.close_files()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """As a finder on sys.meta_path, it watches modules that are imported later."""
        for finder in list(sys.meta_path) if name in self._wanted or name in self._after_import else ():
            spec = finder.find_spec(name, path, target) if finder is not self and hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, functools.partial(self._imported, name))  # type: ignore[assignment]
                return spec
        return None

    def _imported(self, name: str, module: Any) -> None:
        if _active is not self:
            return
        if name in self._after_import:
            self._after_import[name](module)
        if name in self._wanted and not (name.startswith("torch.") and torch is None):
            self._watch_in(name, module)

    def watch_what_is_imported(self) -> None:
        for name in {**self._after_import, **self._wanted}:
            if sys.modules.get(name) is not None and name != "__main__":
                self._imported(name, sys.modules[name])
        if self.follows_extensions:
            _follow_new_extensions()
            proxies: dict[int, _Proxy] = {}
            for thing in gc.get_objects():  # since sys.modules lacks what cpp_extension.load() made
                if type(thing) is types.ModuleType:
                    self.follow_extension(thing, proxies)
                elif type(thing) is ctypes.CDLL:
                    _follow_library(thing)
            _rebind(proxies)

    @_harmless
    def _follow_torch(self, _module: Any) -> None:
        _find_torch()
        for name in self._wanted:
            if name.startswith("torch.") and name in sys.modules:
                self._watch_in(name, sys.modules[name])
        _follow_optimisers()
        if self.follows_extensions and not _follow_ops():
            self.cannot_watch("the ops of torch.ops before PyTorch 1.11; name the functions that call them")
        if "aten" in self.settings.watch:
            if not hasattr(torch._C, "_push_on_torch_function_stack"):
                self.cannot_watch("ATen's indexing before PyTorch 1.13; name the functions that index")
                return
            self._mode = _indexing_mode(self)
            self._mode.__enter__()

    @_harmless
    def follow_extension(self, module: Any, proxies: dict[int, _Proxy]) -> None:
        spec = vars(module).get("__spec__")
        file = os.path.abspath(getattr(spec, "origin", None) or ".")
        if spec is None or not file.endswith(".so") or "/lib-dynload/" in file or _NO_EXTENSION.fullmatch(spec.name):
            return
        if _is_installed(file) and not _uses_torch_or_cuda(file):
            self._other_packages.add(spec.name.split(".")[0])
            return
        self._extensions[file] = name = _importable_as(module, file)
        self._watch_paths(name, module, dict.fromkeys(_functions_within(module), True), proxies)

    def target_of_op(self, op: Any) -> _Target:
        if op not in self._unasked:
            namespace, name = str(op).split(".")[:2]
            provider = _provider_of(namespace, name, self._extensions)
            target = self._unasked_target(op, f"{provider}:torch.ops.{op}", op)
            overloads = [op] if hasattr(op, "_schema") else [getattr(op, each) for each in op.overloads()]
            declared = overloads[0]._schema.arguments if len(overloads) == 1 else []
            target.parameters = [each.name for each in declared if not each.kwarg_only]
        return self._unasked[op]

    def _unasked_target(self, key: Any, name: str, function: Any, skip: int = 0) -> _Target:
        if key not in self._unasked:
            self._unasked[key] = _Target(name, function, skip=skip)
            self._unasked[key].watched_by = self
            self._write_facts()
        return self._unasked[key]

    def adopt(self, frames: Iterable[types.FrameType], watch: bool = True) -> _Call | None:
        """Records the call that is under way in the first of these frames that has one to replay."""
        found = next(filter(None, map(_call_under_way, frames)), None)
        if found is None:
            return None
        owner, name, arguments, keywords = found
        is_class = isinstance(owner, type)
        call = _Call(self, self._unasked_target(owner, name, owner.forward if is_class else owner, int(is_class)))
        call.begin(arguments, keywords, False)
        if watch:
            target = _target_for(types.SimpleNamespace(function=owner), "function", name, {})
            target.from_ready_list, target.watched_by = True, self
        return call

    @_harmless
    def ran_out_in(self, number: int, error: BaseException) -> None:
        vars(error).setdefault("_recrash_call", number)
        if time.monotonic() > self._ran_out_at + 10 and self._ring is not None:  # a job may catch it at every step
            facts = _out_of_memory(error, list(_stack()), self._ring)
            _append(self._ring.folder, out_of_memory={**facts, "call": number, "fatal": False})
            self._ran_out_at = time.monotonic()

    @_harmless
    def died_of(self, ending: BaseException | None) -> None:
        causes = [each for each in _causes_of(ending) if isinstance(each, Exception)]
        if not causes or torch is None or _active is not self:
            return
        if self._ring is None and self.settings.keep and not glob.glob(os.path.join(glob.escape(self.folder), "rank*")):
            return  # neither it nor a worker called what was named
        ring = self.ring()
        if ring is None:
            return
        error = next((each for each in causes if _NO_MEMORY.search(_one_line(each))), None)
        places = [each for each in traceback.walk_tb((error or causes[0]).__traceback__) if not _is_ours(each[0])][::-1]
        own = [each for each in places if not _is_pytorchs(each[0])]
        _append(ring.folder, error=_one_line(error or causes[0]), error_at=_nearest_lines(own), step=ring.step_number)
        if error is None:
            return
        frames = [frame for frame, _ in own]
        facts = _out_of_memory(error, [*frames, *_stack()], ring)
        if "_recrash_call" not in vars(error) and self.follows_extensions and own:
            call = self.adopt((frame for frame, _ in places[: places.index(own[0]) + 1]), watch=False)
            if call is not None and call.slot is not None:
                vars(error)["_recrash_call"] = call.slot.number
                call.fail(_one_line(error))
        _append(ring.folder, out_of_memory={**facts, "call": vars(error).get("_recrash_call"), "fatal": True})

    def wants_the_script(self) -> bool:
        return "__main__" in self._wanted or _script_name() in self._wanted

    def watch_the_script(self, whole: bool) -> None:
        for name in {"__main__", _script_name()}.intersection(self._wanted):
            self._watch_in(name, sys.modules["__main__"], whole)

    def _watch_in(self, name: str, module: Any, whole: bool = True) -> None:
        proxies: dict[int, _Proxy] = {}
        for pattern, from_ready_list in self._wanted[name].items():
            paths = dict.fromkeys(_functions_in(module) if pattern == "*" else [pattern], from_ready_list)
            self._watch_paths(name, module, paths, proxies, whole)
        _rebind(proxies)

    def _watch_paths(
        self, name: str, module: Any, paths: dict[str, bool], proxies: dict[int, _Proxy], whole: bool = True
    ) -> None:
        for path, from_ready_list in paths.items():
            *owners, attribute = path.split(".")
            try:
                target = _target_for(functools.reduce(getattr, owners, module), attribute, f"{name}:{path}", proxies)
            except Exception as error:
                if whole and not from_ready_list:
                    _say(f"{name}:{path} is not being watched: {error}")
                continue
            target.from_ready_list = from_ready_list and (target.from_ready_list or target.watched_by is not self)
            target.watched_by = self
        self._write_facts()

    def stop(self) -> None:
        global _active
        if _active is not self:
            return
        self._write_facts()
        _active = None
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)
        if self._mode is not None and torch.overrides._get_current_function_mode() is self._mode:
            self._mode.__exit__(None, None, None)
        if self._ring is not None:
            self._ring.close()
        for name, paths in self._wanted.items() if multiprocessing.current_process().name == "MainProcess" else ():
            if name not in sys.modules and name != _script_name() and not all(paths.values()):
                _say(f"nothing in {name} was watched, because this process never imported it")

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.died_of(error)
        self.stop()


@functools.lru_cache(maxsize=None)
def _is_script_guarded() -> bool:
    """Whether it can be imported without starting the job."""
    with contextlib.suppress(OSError, AttributeError, TypeError), _contents(
        sys.modules["__main__"].__file__ or ""
    ) as text:
        return re.search(rb"""(?m)^if\b.*['"]__main__['"]""", text) is not None
    return False


def _functions_in(module: Any) -> Iterator[str]:
    for name, thing in list(vars(module).items()):
        own = isinstance(thing, types.FunctionType) and thing.__module__ == module.__name__
        if not name.startswith("_") and (own or isinstance(thing, (types.BuiltinFunctionType, _Proxy))):
            yield name


# Starting


class _StartInChild:
    """Sent to each process that multiprocessing spawns, where loading it starts the same capture."""

    def __init__(self, arguments: Any) -> None:
        self.arguments = arguments

    def __reduce__(self) -> Any:
        start = (
            "import importlib.util, sys\n"
            "spec = importlib.util.spec_from_file_location(name, path)\n"
            "module = sys.modules[name] = importlib.util.module_from_spec(spec)\n"
            "spec.loader.exec_module(module)\n"
            "module._start_in_child(arguments)"
        )
        return exec, (start, {"name": _OWN_NAME, "path": _THIS_FILE, "arguments": self.arguments})


def _start_in_child(arguments: Any) -> None:
    settings, parent, time_started = arguments
    started = _start_once(_Settings(*settings), script_is_to_come=True)
    _ending.parent, _ending.started = parent, time_started
    prepare = multiprocessing.spawn.prepare

    def prepare_and_watch(data: Any) -> None:
        prepare(data)  # which imports the script
        started.watch_the_script(whole=False)

    multiprocessing.spawn.prepare = prepare_and_watch


def _record_ends_of_children(kind: Any) -> None:
    poll = kind.poll

    @functools.wraps(poll)
    def poll_and_record(child: Any, *arguments: Any, **keywords: Any) -> Any:
        known = child.returncode is not None
        status = poll(child, *arguments, **keywords)
        if status is not None and not known:
            with contextlib.suppress(Exception):
                _ending.child_ended(child.pid, status)
        return status

    kind.poll = poll_and_record


@functools.lru_cache(maxsize=None)
def _follow_child_processes() -> None:
    describe = multiprocessing.spawn.get_preparation_data

    def describe_with_capture(name: str) -> dict[str, Any]:
        data = describe(name)
        if _active is not None and os.path.isfile(_THIS_FILE):
            data["recrash_capture"] = _StartInChild((tuple(_active.settings), _ending.name, _ending.started))
        return data

    multiprocessing.spawn.get_preparation_data = describe_with_capture
    _record_ends_of_children(multiprocessing.popen_fork.Popen)
    _record_ends_of_children(multiprocessing.popen_forkserver.Popen)
    os.register_at_fork(after_in_child=lambda: _active.after_fork() if _active else None)
    atexit.register(lambda: _active.__exit__(None, getattr(sys, "last_value", None), None) if _active else None)
    run = multiprocessing.process.BaseProcess.run

    @functools.wraps(run)
    def run_and_record(process: Any) -> None:
        try:
            run(process)
        except BaseException as error:
            if _active is not None:
                _active.died_of(error)
            raise

    multiprocessing.process.BaseProcess.run = run_and_record  # type: ignore[method-assign,assignment]


def _start(settings: _Settings, script_is_to_come: bool) -> Capture:
    global _active
    folder = settings.folder
    if _active is not None:
        _active.stop()
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        _say(f"nothing can be saved in {folder} for now: {error.strerror}")
    _active = started = Capture(settings)
    _ending.roots.add(folder)
    _ending.started = _ending.started or time.time()
    _follow_child_processes()
    sys.meta_path.insert(0, started)
    started.watch_what_is_imported()
    if not script_is_to_come:
        started.watch_the_script(whole=True)
    return started


def _start_once(settings: _Settings, script_is_to_come: bool) -> Capture:
    """A process may load this file twice, under two names. The first copy serves both."""
    start: Callable[..., Capture] = vars(sys).setdefault("_recrash_capture", _start)
    return start(settings, script_is_to_come)


def _checked(out: Any, watch: Any, keep: Any, light: bool, small: int, budget: Any, aten: bool) -> _Settings:
    entries = list(_READY_LISTS) if watch is None else [watch] if isinstance(watch, str) else list(watch)
    lists = [*_READY_LISTS, "aten"]
    for entry in entries:
        if not (isinstance(entry, str) and (entry in lists or re.fullmatch(r"[\w.-]+:([\w.]+|\*)", entry))):
            raise ValueError(f"cannot watch {entry!r}: give module:function, or one of {', '.join(lists)}")
    if not entries:
        raise ValueError("watch is empty; leave it out to watch every extension")
    entries += ["aten"] if aten and "aten" not in entries else []
    if keep is not None and (not isinstance(keep, int) or not 1 <= keep <= 512):
        raise ValueError(f"keep is {keep!r}, but must be from 1 to 512")
    if keep is not None and budget is not None:
        raise ValueError("give keep, for that many calls, or budget, for whole steps; not both")
    size = _BUDGET if budget is None else _bytes_in(str(budget))
    if size is None or size < 2**20:
        raise ValueError(f"budget is {budget!r}, but must be a size of 1 MiB or more, such as 4GiB")
    if not isinstance(small, int) or small < 0:
        raise ValueError(f"small is {small!r}, but must be a number of bytes")
    if keep is None and budget is None and not {"extensions", "aten"}.intersection(entries):
        keep = 4
    return _Settings(os.path.abspath(out), entries, keep, size, bool(light), small)


def capture(
    out: str | os.PathLike[str],
    watch: Iterable[str] | None = None,
    keep: int | None = None,
    light: bool = False,
    small: int = _SMALL,
    budget: int | str | None = None,
    aten: bool = False,
) -> Capture:
    """Saves the inputs of each watched call in the folder `out`, in place of any capture that was under way.

    watch: `module:function`, `module:*`, or the lists extensions, mmcv, pytorch3d, spconv and torchvision; by default
        all the lists.
    keep: how many calls each process keeps. By default it keeps whole steps, or 4 calls if `watch` names no extensions.
    light: save only shapes, scalars, and tensors of up to `small` bytes.
    budget: keep whole steps, in at most this many bytes for each process; by default "2GiB".
    aten: also watch ATen's indexing ops.
    """
    return _start_once(_checked(out, watch, keep, light, small, budget, aten), script_is_to_come=False)


def _with_checkpoints(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Looks for watched names after each statement that may define one, since a script is never imported."""
    result = []
    for statement in statements:
        result.append(statement)
        if isinstance(statement, (ast.If, ast.Try, ast.With)):
            statement.body = _with_checkpoints(statement.body)
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.If, ast.Try, ast.With)):
            check = ast.parse("__recrash_checkpoint__(False)").body[0]
            for node in ast.walk(check):
                ast.copy_location(node, statement)
            result.append(check)
    return result


def _run_script(path: str, started: Capture) -> None:
    main = types.ModuleType("__main__")
    main.__file__ = path
    sys.modules["__main__"] = main
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    if started.wants_the_script():
        vars(main)["__recrash_checkpoint__"] = started.watch_the_script
        tree.body = _with_checkpoints(tree.body)
    try:
        exec(compile(tree, path, "exec", dont_inherit=True), vars(main))
    finally:
        started.watch_the_script(whole=True)


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m recrash.capture" if __package__ else "recrash capture",
        epilog="Example: recrash capture [--python PYTHON] --out calls train.py",
        description="Runs a script, and saves the inputs of watched calls so that they outlive a crash.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="where the calls are saved")
    add("--watch", action="append", metavar="NAME,...", help=f"module:function; by default {', '.join(_READY_LISTS)}")
    add("--aten", action="store_true", help="also watch ATen's indexing ops, such as x[i] = y")
    add("--budget", metavar="SIZE", help="keep whole steps, in this much disk for each process; by default 2GiB")
    add("--keep", type=int, metavar="N", help="keep that many calls instead; with --watch, by default 4")
    add("--light", action="store_true", help="save only shapes, scalars and small tensors")
    add("--small", type=int, default=_SMALL, metavar="BYTES", help=f"the largest small tensor; by default {_SMALL}")
    add("-m", dest="is_module", action="store_true", help="SCRIPT is a module's name")
    add("command", nargs=argparse.REMAINDER, metavar="SCRIPT ...", help="the script, and its own arguments")
    # torch.distributed.launch puts this first, for the script.
    for_script = sys.argv[1:2] if sys.argv[1:] and re.match(r"--local[-_]rank=", sys.argv[1]) else []
    options = parser.parse_args(sys.argv[1 + len(for_script) :])
    command = options.command[options.command[:1] == ["--"] :]
    if not command:
        parser.error("name the script to run")
    if not options.is_module and not os.path.isfile(command[0]):
        parser.error(f"{command[0]}: no such script")
    watch = options.watch and [name.strip() for names in options.watch for name in names.split(",")]
    try:
        settings = _checked(
            options.out, watch, options.keep, options.light, options.small, options.budget, options.aten
        )
    except ValueError as error:
        parser.error(str(error))
    started = _start_once(settings, script_is_to_come=True)
    sys.modules[_OWN_NAME], globals()["__name__"] = sys.modules["__main__"], _OWN_NAME
    if __package__:
        sys.modules.pop(__package__, None)  # it was imported without its ops, which the script may want
    sys.argv = command[:1] + for_script + command[1:]
    if options.is_module:
        sys.path[0] = os.getcwd()
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    else:
        _run_script(command[0], started)


class _CallableModule(types.ModuleType):
    """So that recrash.capture is both this module and its function."""

    __call__ = staticmethod(capture)


if __name__ == "__main__":
    _main()
elif getattr(sys.modules.get(__name__), "__dict__", None) is globals():
    sys.modules[__name__].__class__ = _CallableModule
