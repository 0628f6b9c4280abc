"""Finds and loads the compiled ops."""

from pathlib import Path

import torch

_COPY = f"To capture a crash, you need only a copy of {Path(__file__).with_name('capture.py')}."


def path() -> Path:
    """The build that this CPU can run. PyTorch's ATEN_CPU_CAPABILITY, as avx2 or default, picks a plainer one."""
    suffix = {"AVX2": "_avx2", "AVX512": "_avx512"}.get(torch.backends.cpu.get_cpu_capability(), "")
    return Path(__file__).with_name(f"librecrash_ops{suffix}.so")


def load() -> None:
    library = path()
    if not library.exists():
        raise ImportError(
            f"{library} is missing. Install recrash with pip, or import it from a build's python/ folder. {_COPY}"
        )
    built_for = library.with_name("torch_version.txt").read_text().strip()
    if torch.__version__.split(".")[:2] != built_for.split("."):
        raise ImportError(
            f"{library} was built for PyTorch {built_for}, but this is {torch.__version__}. Rebuild it. {_COPY}"
        )
    torch.ops.load_library(str(library))
