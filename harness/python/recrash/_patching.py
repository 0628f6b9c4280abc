"""Puts the fixed ops in the place of upstream's functions. Each family's FAMILY_swaps.py says which."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass
class Swap:
    module: str
    op: str
    replacement: Callable[..., Any]
    is_kernel: bool
    restore: Callable[[], object] | None = None  # while it is in place

    @property
    def name(self) -> str:
        return f"{self.module}{'::' if self.is_kernel else '.'}{self.replacement.__name__}"

    def apply(self) -> None:
        """Raises LookupError, with the reason for leaving it."""
        package = self.module.partition(".")[0]
        if package not in sys.modules and importlib.util.find_spec(package) is None:
            raise LookupError(f"{package} is not installed")
        has_cuda = torch._C._dispatch_has_kernel_for_dispatch_key(f"recrash::{self.op}", "CUDA")
        if torch.cuda.is_available() and not has_cuda:
            raise LookupError("there is a GPU, and this build of recrash has no CUDA kernels")
        try:
            module = importlib.import_module(self.module)
            original = getattr(getattr(torch.ops, package) if self.is_kernel else module, self.replacement.__name__)
        except Exception as error:  # An extension that was built for another PyTorch fails in many ways.
            raise LookupError(f"{type(error).__name__}: {error}") from error
        if not self.is_kernel:
            _rebind(original, self.replacement)
            self.restore = functools.partial(_rebind, self.replacement, original)
            return
        library = torch.library.Library(package, "IMPL")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a kernel is overridden
            for key in "CPU", "CUDA":
                library.impl(original.default, self.replacement, key)
        self.restore = library._destroy


_swaps: list[Swap] = []
_advice: dict[str, str] = {}


def stands_in_for(module: str, op: str, is_kernel: bool = False) -> Callable[[Function], Function]:
    """The function calls the fixed `op`. It has the name and parameters of one in `module`, or of a dispatcher op."""

    def register(function: Function) -> Function:
        _swaps.append(Swap(module, op, function, is_kernel))
        return function

    return register


def without_autocast(function: Function) -> Any:
    """A compiled extension computes in the dtype that it is given."""

    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return function(*arguments, **keywords)

    return run


def leave_with_advice(package: str, advice: str) -> None:
    _advice[package] = advice


def _rebind(old: object, new: object) -> None:
    """Under any name, in any module but recrash's own."""
    for module_name, module in list(sys.modules.items()):
        names = {} if module_name.startswith("recrash.") else getattr(module, "__dict__", {})
        for name in [name for name, value in list(names.items()) if value is old]:
            names[name] = new


@dataclasses.dataclass
class Patch:
    """What one call of `patch` did. As a context manager, it is undone on the way out."""

    replaced: list[str] = dataclasses.field(default_factory=list)
    left: dict[str, str] = dataclasses.field(default_factory=dict)  # with the reason
    _own: list[Swap] = dataclasses.field(default_factory=list, repr=False)

    def undo(self) -> None:
        """It leaves what an earlier patch had already replaced."""
        while self._own:
            swap = self._own.pop()
            restore, swap.restore = swap.restore, None
            if restore is not None:
                restore()

    def __enter__(self) -> Patch:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()

    def __str__(self) -> str:
        lines = [f"recrash: replaced {name}" for name in self.replaced]
        lines += [f"recrash: left {name}: {reason}" for name, reason in self.left.items()]
        return "\n".join([*lines, "recrash: every other op is still upstream's"])


def patch(quiet: bool = False) -> Patch:
    """Swaps the fixed ops into mmcv, torchvision and pytorch3d, and says on standard error what it did."""
    done = Patch()
    for swap in _swaps:
        try:
            if swap.restore is None:
                swap.apply()
                done._own.append(swap)
            done.replaced.append(swap.name)
        except LookupError as reason:
            done.left[swap.name] = str(reason)
    done.left |= {package: advice for package, advice in _advice.items() if importlib.util.find_spec(package)}
    if not quiet:
        print(done, file=sys.stderr)
    return done
