"""Fits a fixture's arguments to a function's parameters, calls it, and names its results."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from collections import abc, namedtuple
from typing import Any, Iterator

import torch

Parameter = inspect.Parameter


class MisfitError(Exception):
    """The function cannot take the fixture's arguments."""


def _decode(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_decode(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "keys" in value:
        return dict(zip(_decode(value["keys"], tensors), _decode(list(value["dict"].values()), tensors)))
    if "names" in value:
        return namedtuple("Captured", value["names"], rename=True)(*_decode(value["tuple"], tensors))
    ((tag, inner),) = value.items()
    if tag == "numpy":
        dtype, shape, values = _decode(inner, tensors)
        values = values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else values
        array = __import__("numpy").asarray(values).astype(dtype, copy=False)
        return array[()] if shape is None else array.reshape(shape)
    if tag == "tensor":
        return tensors[inner]
    if tag == "dict":
        return {key: _decode(item, tensors) for key, item in inner.items()}
    if tag == "tuple":
        return tuple(_decode(inner, tensors))
    if tag == "dtype":
        dtype = getattr(torch, inner, None)
        return dtype if isinstance(dtype, torch.dtype) else None
    if tag == "object":
        return None
    if tag == "enum":
        module, path = inner.split(":")
        return functools.reduce(getattr, path.split("."), importlib.import_module(module))
    if tag == "slice":
        return ... if inner == "..." else slice(*(int(bound) if bound else None for bound in inner.split(":")))
    if tag == "device":
        return torch.device(inner if torch.cuda.is_available() else "cpu")
    return float(inner) if tag == "float" else tuple(inner) if tag == "plain_tuple" else inner


def _signature_of(function: Any) -> inspect.Signature | None:
    owner = getattr(function, "__self__", None)
    skip = 0
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        function = owner.forward
        skip = getattr(owner, "setup_context", None) is getattr(torch.autograd.Function, "setup_context", None)
    elif isinstance(function, torch.nn.Module):
        function = function.forward
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return None
    return signature.replace(parameters=list(signature.parameters.values())[skip:])


def _leaves_of(result: Any) -> Iterator[Any]:
    if isinstance(result, (list, tuple, dict)):
        for item in result.values() if isinstance(result, dict) else result:
            yield from _leaves_of(item)
    elif type(result).__module__ != "numpy":
        yield result
    elif hasattr(result, "dtype") and result.dtype.kind in "biufc":
        yield torch.as_tensor(result.copy())


def _fields_of(value: Any) -> list[Any]:
    """Of a dataclass, or any other object that holds data. A module's tensors are no results."""
    if isinstance(value, (str, bytes)) or callable(value) or inspect.ismodule(value):
        return []
    if isinstance(value, (abc.Iterator, abc.Mapping, abc.Sequence, abc.Set)):
        return list(value.values() if isinstance(value, abc.Mapping) else value)
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()) if name[:2] != "__"]
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, name, None) for name in slots)]


def _results_in(result: Any) -> tuple[list[torch.Tensor], list[float]]:
    """The tensors in lists, tuples and dicts come first, and then those in other objects. Numbers are kept apart."""
    tensors, numbers = [], []
    opened = set()
    values = list(_leaves_of(result))
    for value in values:  # which grows
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, (int, float)):
            numbers.append(float(value))
        elif id(value) not in opened:
            opened.add(id(value))
            values.extend(_leaves_of(_fields_of(value)))
    return tensors, numbers


class Call:
    def __init__(self, function: Any, request: dict[str, Any]) -> None:
        is_class = isinstance(function, type) and issubclass(function, torch.autograd.Function)
        self.function = function.apply if is_class else function
        self.request = request
        self.gradients = request["gradients"]
        self.positional: list[Any] = []
        self.keywords: dict[str, Any] = {}
        signature = _signature_of(self.function)
        arguments = request["arguments"]
        if signature is None or not request["by_name"] or self._takes_any_number(signature):
            self._in_order(arguments)
        else:
            self._by_name(arguments, list(signature.parameters.values()))
        if signature is not None:
            try:
                bound = signature.bind(*self.positional, **self.keywords)
            except TypeError as error:
                raise self._misfit(str(error)) from None
            self._use_defaults_for_objects(signature, bound)

    def _use_defaults_for_objects(self, signature: inspect.Signature, bound: inspect.BoundArguments) -> None:
        """What could not be saved, such as spconv's timer, is more likely to work so than as None."""
        for place, (name, value) in enumerate(bound.arguments.items()):
            default = signature.parameters[name].default
            if isinstance(value, dict) and list(value) == ["object"] and default is not Parameter.empty:
                if name in self.keywords:
                    self.keywords[name] = {"plain": default}
                else:
                    self.positional[place] = {"plain": default}

    @staticmethod
    def _takes_any_number(signature: inspect.Signature) -> bool:
        return any(each.kind is Parameter.VAR_POSITIONAL for each in signature.parameters.values())

    def _misfit(self, why: str) -> MisfitError:
        takes = getattr(_signature_of(self.function), "parameters", ())
        given = ", ".join(argument["name"] for argument in self.request["arguments"])
        return MisfitError(f"{self.request['function']}({', '.join(takes)}) cannot be called with ({given}): {why}")

    def _in_order(self, arguments: list[dict[str, Any]]) -> None:
        self.keywords = {each["name"]: each["value"] for each in arguments if each["name"] in self.request["keywords"]}
        rest = [each for each in arguments if each["name"] not in self.keywords]
        while rest and rest[-1]["spare"] and rest[-1]["value"] is None:
            rest.pop()
        self.positional = [each["value"] for each in rest]

    def _by_name(self, arguments: list[dict[str, Any]], parameters: list[Parameter]) -> None:
        """What has no namesake is paired off in order."""
        named = [each for each in parameters if each.kind is not Parameter.VAR_KEYWORD]
        values, left = {}, list(arguments)
        if self.gradients == ["grad_output"] and any(each.name == "grad_output" for each in named):
            values["grad_output"], self.gradients = {"tensor": "grad_output"}, []  # it is the backward pass itself
        for parameter in named:
            found = [each for each in left if parameter.name in (each["name"], *each["other_names"])]
            if found:
                left.remove(found[0])
                values[parameter.name] = found[0]["value"]
            elif parameter.name in self.request["offers"]:
                values[parameter.name] = self.request["offers"][parameter.name]
        left = [each for each in left if each.get("replaced_by") not in values]
        unnamed = [each for each in named if each.name not in values and each.kind is not Parameter.KEYWORD_ONLY]
        for parameter, argument in zip(unnamed, left.copy()):
            if parameter.default is Parameter.empty or not argument["spare"]:
                left.remove(argument)
                values[parameter.name] = argument["value"]
        self.keywords = {each["name"]: each["value"] for each in left if not each["spare"]}
        for parameter in named:
            value = values.get(parameter.name)
            if value is None and parameter.default is not Parameter.empty:
                value = {"plain": parameter.default}
            elif parameter.name not in values:
                raise self._misfit(f"nothing stands for {parameter.name}")
            if parameter.kind is Parameter.KEYWORD_ONLY:
                self.keywords[parameter.name] = value
            else:
                self.positional.append(value)  # an autograd Function takes no keywords

    def run(self, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        varied = self.request["requires_grad"] if self.gradients else []
        for name in varied:
            inputs[name].requires_grad_()
        with contextlib.ExitStack() as settings:
            if self.request["autocast"] in ("float16", "bfloat16"):
                settings.enter_context(
                    torch.autocast(self.request["device"], dtype=getattr(torch, self.request["autocast"]))
                )
            keywords = {name: _decode(value, inputs) for name, value in self.keywords.items()}
            result = self.function(*_decode(self.positional, inputs), **keywords)
        outputs, numbers = _results_in(result)
        gradients = self._backward(outputs, inputs, varied) if self.gradients else {}
        names = self.request["results"]
        if names is None:
            names = ["output"] if len(outputs) == 1 else [f"output{index}" for index in range(len(outputs))]
            if numbers:
                names.append("numbers")
                outputs.append(torch.tensor(numbers, dtype=torch.float64))
        elif self.gradients:
            names = ["output"]
        elif isinstance(result, dict) and set(names) <= set(result):
            outputs = _results_in([result[name] for name in names])[0]
        return {**dict(zip(names, outputs)), **gradients}

    def _backward(
        self, outputs: list[torch.Tensor], inputs: dict[str, torch.Tensor], varied: list[str]
    ) -> dict[str, torch.Tensor]:
        pairs = [
            (output, inputs[name]) for output, name in zip(outputs, self.gradients) if name and output.requires_grad
        ]
        if not pairs:
            raise RuntimeError("the fixture is of a backward pass, but no result of the function has a gradient")
        torch.autograd.backward([output for output, _ in pairs], [gradient for _, gradient in pairs])
        found = {f"grad_{name}": inputs[name].grad for name in varied}
        gradients = {name: gradient for name, gradient in found.items() if gradient is not None}
        if not gradients:
            raise RuntimeError("the fixture is of a backward pass, but no gradient reached any of its inputs")
        return gradients
