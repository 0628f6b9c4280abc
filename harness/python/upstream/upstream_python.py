"""Finds a Python that has PyTorch: this one for the host device, and one with a CUDA build for a GPU."""

import dataclasses
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from upstream_request import FailedError, LackingError, Request, digest_of, made_once, run_quietly

# Importing PyTorch would take seconds.
_DESCRIBE = """import importlib.util, sysconfig
print(importlib.util.find_spec("torch").submodule_search_locations[0], sysconfig.get_path("include"), sep="\\n")"""


@dataclasses.dataclass
class CudaPython:
    program: Path
    torch: Path
    headers: Path


def torch_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise LackingError(f"upstream's source is called from Python, and {sys.executable} has no PyTorch")
    return Path(spec.origin).parent


def if_for_cuda(program: Path) -> CudaPython | None:
    lines = subprocess.run([program, "-c", _DESCRIBE], capture_output=True, text=True).stdout.splitlines()
    if len(lines) != 2 or not Path(lines[0], "lib/libtorch_cuda.so").exists():
        return None
    return CudaPython(program, Path(lines[0]), Path(lines[1]))


def cuda_python(request: Request) -> CudaPython:
    """RECRASH_CUDA_PYTHON; or else this Python, if it will do; or else an environment that is installed for it."""
    if named := os.environ.get("RECRASH_CUDA_PYTHON"):
        if (program := shutil.which(named)) is None or (found := if_for_cuda(Path(program).absolute())) is None:
            raise FailedError(f"RECRASH_CUDA_PYTHON is {named}, which is no Python with a CUDA build of PyTorch")
        return found
    if (own := if_for_cuda(Path(sys.executable))) is not None:
        return own

    def install(folder: Path) -> None:
        request.say(f"installing PyTorch for CUDA, about 5 GB, into {folder} (once)")
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
        failure = run_quietly([sys.executable, "-m", "venv", folder]) or run_quietly([*pip, *request.cuda_python])
        if failure is not None:
            raise LackingError(
                f"{request.package} {request.version} needs a Python with PyTorch for CUDA. RECRASH_CUDA_PYTHON names "
                f"none, and none can be downloaded: {failure}"
            )

    folder = made_once(request.cache / f"python-{digest_of(request.cuda_python, sys.executable)}", install)
    if (installed := if_for_cuda(folder / "bin/python")) is None:
        raise LackingError(f"the PyTorch that pip chose for {folder} is not for CUDA; set RECRASH_CUDA_PYTHON")
    return installed
