"""Calls a user's function on a fixture's tensors, in the user's own Python. recrash-python-worker starts it:

    call REQUEST EVENTS INPUTS RESULTS TRACEBACK    each a file descriptor
    serve SOCKET torch|packages                     to be forked for each of many calls, keeping those imported

It needs only Python 3.7 and PyTorch 1.10, or later. harness/worker/python/request.cpp writes its request.
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import importlib.util
import json
import os
import sys
import traceback
import types
from typing import Any, NoReturn

WRITES_BYTECODE, sys.dont_write_bytecode = sys.dont_write_bytecode, True
import recrash_events as events  # noqa: E402 - and leaves no __pycache__ in the installation

sys.dont_write_bytecode = WRITES_BYTECODE


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".strip().rstrip(":")
    return text.split("\nCUDA kernel errors")[0].split("\nSearch for")[0][:2000].encode(errors="replace").decode()


def source_of(error: BaseException) -> str | None:
    """The innermost line that is neither PyTorch's nor ours."""
    others = (os.path.dirname(__file__), sys.modules["torch"].__path__[0] + os.sep, "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(others)]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None


def refuse(message: str) -> NoReturn:
    events.leave("bad_fixture", message=message)


def owner_of(path: str, module: str) -> Any:
    """`module` may be a library's path. For an op of torch.ops, it is only what registers that."""
    torch = sys.modules["torch"]
    if path.startswith("torch.ops."):
        (torch.ops.load_library if os.path.isabs(module) else importlib.import_module)(module)
        return types.SimpleNamespace(torch=torch)
    if not os.path.isabs(module):
        return importlib.import_module(module)
    spec: Any = importlib.util.spec_from_file_location(os.path.basename(module).split(".")[0], module)
    extension = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(extension)
    return extension


def find_function(name: str) -> Any:
    module, path = name.rsplit(":", 1)
    try:
        function = functools.reduce(getattr, path.split("."), owner_of(path, module))
    except BaseException as error:
        refuse(f"{sys.executable} cannot load {name}: {describe(error)}")
    if not callable(function):
        refuse(f"{name} is a {type(function).__name__}, which cannot be called")
    return function


def import_torch_and_the_rest() -> None:
    try:
        import torch  # noqa: F401
    except Exception as error:
        refuse(f"{sys.executable} cannot import torch ({describe(error)}); name your own with --python")
    sys.dont_write_bytecode = True
    for name in ("calling", "devices", "extensions", "packages", "refusals", "tensors", "warm"):
        importlib.import_module(f"recrash_{name}")
    sys.dont_write_bytecode = WRITES_BYTECODE
    sys.path[0] = os.getcwd()


def call(request_file: int, inputs_file: int, results_file: int, traceback_file: int) -> NoReturn:
    import recrash_calling as calling
    import recrash_devices as devices
    import recrash_extensions as extensions
    import recrash_packages as packages
    import recrash_refusals as refusals
    import recrash_tensors as tensors
    import recrash_warm as warm
    import torch

    request = json.loads(os.pread(request_file, os.fstat(request_file).st_size, 0))
    device = request["device"]
    events.send("device", torch_version=torch.__version__, gpu_name="", memory=0, threads=0, uuid="", cuda_versions="")
    if device == "cuda" and not torch.cuda.is_available():
        events.skip(f"PyTorch {torch.__version__} in {sys.executable} can use no GPU", unavailable=True)
    if device == "cpu":
        devices.has_float64 = any(about["dtype"] == "float64" for about in request["tensors"].values())
        devices.start_guard()  # now, so that the tensors which the user's module holds are guarded and counted
    try:
        bound = calling.Call(find_function(request["function"]), request)
    except calling.MisfitError as error:
        refuse(str(error))
    warm.report_imports()

    faulthandler.enable(traceback_file)
    in_op, built, checked = False, None, False
    errors = refusals.Refusals()
    with contextlib.ExitStack() as watching:
        try:
            built = extensions.find() if device == "cpu" else None
            checked = built is not None and built.checked
            packages.report(checked)  # now, since a fault ends this process; and again for what the call imports
            if not checked:
                watching.enter_context(devices.watch(device, request["available"]))
            else:
                watching.callback(devices.stop_guard)
            if built is not None:
                watching.enter_context(built.watch())

            def name(address: int, text: str) -> None:
                events.send("buffer", address=address, name=text)
                if built is not None:
                    built.name(address, text)

            inputs = tensors.Inputs(request["tensors"], inputs_file, device, name)
            events.send("started")
            in_op = True
            with errors.watch():
                results = bound.run(inputs.tensors)
            devices.synchronize(device)
            watching.close()
            events.send("returned")
            in_op = False
            packages.report(checked)
            warm.report_imports()
            events.leave("results", **tensors.save(results, inputs, results_file))
        except BaseException as error:
            with contextlib.suppress(Exception):
                watching.close()
                packages.report(checked)
            events.leave(
                "raised",
                message=describe(error),
                source=source_of(error),
                deliberate=in_op and errors.is_deliberate(error),
                from_cuda=refusals.is_from_cuda(error, device == "cuda"),
                wants_gpu=device == "cpu" and refusals.wants_a_gpu(error, cuda_is_played=built is not None),
            )


def main() -> None:
    mode, *words = sys.argv[1:]
    del sys.argv[1:]
    guard, _, others = os.environ.get("LD_PRELOAD", "").partition(" ")
    if guard.startswith("/proc/self/fd/"):
        os.environ["LD_PRELOAD"] = others  # the guard is not for its children
    if mode == "serve":
        import_torch_and_the_rest()
        files = sys.modules["recrash_warm"].serve(int(words[0]), keep_packages=words[1] == "packages")
        events.descriptor = files[1]
    else:
        files = [int(word) for word in words]
        events.descriptor = files[1]
        import_torch_and_the_rest()
    call(files[0], *files[2:])


main()
