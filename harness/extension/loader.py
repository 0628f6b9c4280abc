"""Loads a CUDA extension that `recrash build` compiled for the host device. Do not edit: each build replaces this."""

import ctypes
import importlib.util
import json
import os
from typing import Any

import torch


def _load() -> "dict[str, Any]":
    folder = os.path.splitext(os.path.abspath(__file__))[0] + ".recrash"
    try:
        with open(os.path.join(folder, "module.json"), encoding="utf-8") as text:
            about = json.load(text)
        if about["torch"] != os.path.realpath(torch.__path__[0]):
            raise ImportError(f"{__name__} was built for the PyTorch in {about['torch']}; use {about['python']}")
        device = ctypes.CDLL(about["runtime"])
    except (OSError, ValueError) as error:
        raise ImportError(f"{__name__} needs `recrash build` again: {error}") from None
    if about["checked"]:
        device.recrash_host_start()
        for source in about["sources"]:
            device.recrash_host_add_source(os.fsencode(source))

    library = os.path.join(folder, "extension.so")
    earlier = set(torch._C._dispatch_get_all_op_names())
    torch.ops.load_library(library)
    names: dict[str, Any] = {"__recrash__": about}
    for op in sorted(set(torch._C._dispatch_get_all_op_names()) - earlier):
        namespace, name = op.split(".")[0].split("::")
        names[name] = getattr(getattr(torch.ops, namespace), name)
    spec = importlib.util.spec_from_file_location(about["binding"], library) if about["binding"] else None
    if spec is not None and spec.loader is not None:
        bound = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(bound)
        names.update({name: value for name, value in vars(bound).items() if not name.startswith("__")})
    return names


globals().update(_load())
