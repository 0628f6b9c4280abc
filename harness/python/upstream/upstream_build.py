"""Compiles one of upstream's source files, unedited, as the Python module recrash_upstream."""

import subprocess
from pathlib import Path

from upstream_python import CudaPython
from upstream_request import FailedError, Request, run_quietly

_TORCH_LIBRARIES = ("c10", "c10_cuda", "torch_cpu", "torch_cuda", "torch_python")
# As torch.utils.cpp_extension has them, and so as upstream's own setup.py does.
_HALF_MACROS = ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")


def write_source(request: Request, release: Path, binding: Path, folder: Path) -> Path:
    if not (release / request.source).is_file():
        raise FailedError(f"this release has no {request.source}")
    bound = "".join(f'  recrash::upstream::bind(module, "{name}", &{name});\n' for name in request.functions)
    text = (
        f"#include <{request.source}>\n{binding.read_text()}\nPYBIND11_MODULE(recrash_upstream, module) {{\n{bound}}}\n"
    )
    source = folder / "entry.cu"
    source.write_text(text.replace("#pragma once\n", ""))
    return source


def options_for(request: Request, release: Path) -> list[str]:
    folders = [release, *(release / folder for folder in request.includes)]
    return [*(f"-I{folder}" for folder in folders), *(f"-D{macro}" for macro in request.defines)]


def compile_with(command: list[str | Path], source: Path) -> None:
    log = source.with_suffix(".log")
    if (failure := run_quietly(command, log)) is not None:
        raise FailedError(f"it cannot be built: {failure}; see {log}")


def build_for_host(request: Request, release: Path, source: Path) -> None:
    build: list[str | Path] = [Path(request.programs, "recrash"), "build", source, "--name", "recrash_upstream"]
    compile_with([*build, "--out", source.parent, *options_for(request, release)], source)


def build_for_gpu(request: Request, release: Path, source: Path, python: CudaPython) -> None:
    """As PTX for the oldest GPU that this nvcc knows, which the virtual GPU and every later card can run."""
    known = subprocess.run([request.nvcc(), "--list-gpu-arch"], capture_output=True, text=True).stdout.split()
    oldest = min((int(name.removeprefix("compute_")) for name in known), default=75)
    oldest = max(oldest, 60)  # PyTorch's own headers need that
    headers = [python.torch / "include", python.torch / "include/torch/csrc/api/include", python.headers]
    headers += python.torch.parent.glob("nvidia/*/include")  # pip's own cuBLAS and the like, which ATen's include
    command: list[str | Path] = [request.nvcc(), "-ccbin", request.compiler, "-std=c++17", "-w", "-shared", "-lineinfo"]
    command += ["-Xcompiler=-fPIC,-fvisibility=hidden", "--expt-relaxed-constexpr", "-cudart=shared"]
    command += [f"-gencode=arch=compute_{oldest},code=compute_{oldest}", *options_for(request, release)]
    command += [f"-D__CUDA_NO_{macro}__" for macro in _HALF_MACROS]
    command += [f"-Xcompiler=-idirafter{folder}" for folder in headers]
    command += [f"-L{python.torch}/lib", *(f"-l{library}" for library in _TORCH_LIBRARIES)]
    compile_with([*command, source, "-o", source.with_name("recrash_upstream.so")], source)
