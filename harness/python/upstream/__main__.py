"""Makes one of upstream's entry points ready to call: downloads it, builds it, and writes a module that calls it.

    REQUEST ANSWER    a JSON object from harness/runner/upstream/builds.cpp, and the file to answer in

The answer has `python` and `function`; or `skip`, if this machine lacks something; or `error`.
"""

import json
import os
import sys
from pathlib import Path

from upstream_build import build_for_gpu, build_for_host, write_source
from upstream_download import install_wheel, unpack
from upstream_python import CudaPython, cuda_python, torch_folder
from upstream_request import FailedError, LackingError, Request, digest_of, made_once


def write_caller(request: Request, folder: Path, path: list[Path]) -> str:
    lines = ["import functools, sys", "sys.dont_write_bytecode = True", f"sys.path[:0] = {list(map(str, path))!r}"]
    if request.source:
        lines.append("import recrash_upstream as native")
    if request.call:
        module, name = request.call.split(":")
        lines += [f"sys.path.insert(0, {request.root + '/upstream/calls'!r})", f"from {module} import {name}"]
        lines.append(f"call = functools.partial({name}, native)" if request.source else f"call = {name}")
    else:
        lines.append(f"call = native.{request.functions[0]}")
    text = "\n".join(lines) + "\n"
    caller = folder / f"call_{digest_of(text)}.py"
    if not caller.exists():
        partial = caller.with_suffix(f".{os.getpid()}")
        partial.write_text(text, encoding="utf-8")
        partial.replace(caller)
    return f"py:{caller}:call"


def prepare_source(request: Request) -> tuple[CudaPython | None, str]:
    if request.on_gpu:
        request.nvcc()
    release = unpack(request)  # first, since a Python for CUDA is a far larger download
    gpu = cuda_python(request) if request.on_gpu else None
    binding = Path(__file__).with_name("binding.hpp")
    if gpu is None:
        made_by = [
            torch_folder(),
            *(Path(request.programs, name) for name in ("hostcuda-compile", "librecrash_host.so")),
        ]
    else:
        made_by = [gpu.torch, request.nvcc()]
    tools = [(str(tool), tool.exists() and tool.stat().st_mtime_ns) for tool in made_by]
    recipe = request.sha256, request.source, request.includes, request.defines, request.functions, binding.read_text()
    # A newer build of the same tools replaces the module. Other tools get a folder of their own.
    name = f"{request.release}-{request.entry}-{digest_of([path for path, _ in tools])}"

    def build(folder: Path) -> None:
        source = write_source(request, release, binding, folder)
        request.say(f"building {request.entry} for {'the GPU' if gpu else 'the host device'} (once)")
        if gpu is None:
            build_for_host(request, release, source)
        else:
            build_for_gpu(request, release, source, gpu)

    folder = made_once(request.cache / "modules" / name, build, digest_of(tools, recipe))
    return gpu, write_caller(request, folder, [folder])


def prepare(request: Request) -> dict[str, str]:
    if not request.sources:
        raise LackingError("there is no home folder to keep upstream's packages in; set RECRASH_CACHE")
    if request.source:
        gpu, function = prepare_source(request)
    else:
        gpu = cuda_python(request)
        function = write_caller(request, request.cache, install_wheel(request, gpu.program))
    return {"python": str(gpu.program) if gpu else sys.executable, "function": function}


def main() -> None:
    request = Request(**json.loads(sys.argv[1]))
    try:
        answer = prepare(request)
    except LackingError as error:
        answer = {"skip": str(error)}
    except (FailedError, OSError) as error:
        answer = {"error": f"{request.package} {request.version}: {error}"}
    Path(sys.argv[2]).write_text(json.dumps(answer), encoding="utf-8")


main()
