"""`recrash fit -- COMMAND` puts this on PYTHONPATH. It counts what a training job keeps on its GPU from step to step,
and ends the job after RECRASH_STEPS steps. Each count is a line of JSON in the file RECRASH_STEPS_FILE."""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any

_steps: Counter[int] = Counter()  # by optimiser


def _count() -> None:
    torch = sys.modules["torch"]
    if not torch.cuda.is_initialized():
        return
    counted: set[int] = set()

    def bytes_in(values: Iterable[Any]) -> int:
        """On the fullest GPU."""
        by_gpu: Counter[int] = Counter()
        for value in values:
            if isinstance(value, torch.Tensor) and value.is_cuda:
                with contextlib.suppress(RuntimeError):  # a sparse or fake tensor has no memory of its own
                    storage = value.untyped_storage()
                    if storage.data_ptr() not in counted:
                        counted.add(storage.data_ptr())
                        by_gpu[value.get_device()] += storage.nbytes()
        return max(by_gpu.values(), default=0)

    everything = gc.get_objects()
    modules = [each for each in everything if issubclass(type(each), torch.nn.Module)]
    optimisers = [each for each in everything if issubclass(type(each), torch.optim.Optimizer)]
    weights = [
        value for each in modules for kind in ("_parameters", "_buffers") for value in vars(each).get(kind, {}).values()
    ]
    weights += [
        value for each in optimisers for group in vars(each).get("param_groups", ()) for value in group["params"]
    ]
    states = [state for each in optimisers for state in vars(each).get("state", {}).values() if isinstance(state, dict)]
    line = {
        "steps": max(_steps.values(), default=0),
        "weights": bytes_in(weights),
        "gradients": bytes_in(each.grad for each in weights if each is not None and each.is_leaf),
        "optimiser": bytes_in(value for state in states for value in state.values()),
    }
    with open(os.environ["RECRASH_STEPS_FILE"], "a") as file:
        print(json.dumps(line), file=file)


def _others_have_stepped(count: int) -> bool:
    """Twice is enough for an optimiser that steps less often, as a GAN's generator's does."""
    kind = sys.modules["torch"].optim.Optimizer
    return all(_steps[id(each)] >= min(count, 2) for each in gc.get_objects() if issubclass(type(each), kind))


def _stepped(optimiser: Any, *_arguments: Any) -> None:
    _steps[id(optimiser)] += 1
    count, wanted = _steps[id(optimiser)], int(os.environ["RECRASH_STEPS"])
    is_last = 0 < wanted <= count and (count >= 10 * wanted or _others_have_stepped(wanted))
    if count <= 3 or is_last:
        _count()
    if is_last:
        sys.modules["torch"].cuda.synchronize()
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(0)  # and not by SystemExit, on which a job may save its checkpoint over a real one


class _AfterTorch:
    def find_spec(self, name: str, *_others: Any) -> Any:
        if name != "torch" or self not in sys.meta_path:
            return None
        place = sys.meta_path.index(self)
        sys.meta_path.remove(self)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(place, self)
        if spec is None or spec.loader is None:
            return spec
        run = spec.loader.exec_module

        def run_and_follow(module: Any) -> None:
            run(module)
            sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(module._disable_dynamo(_stepped))
            atexit.register(_count)

        spec.loader.exec_module = run_and_follow
        return spec


def _run_the_users_own() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _AfterTorch())
_run_the_users_own()
