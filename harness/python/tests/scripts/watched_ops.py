"""Functions for capture to watch. Each calls `during`, so that a test can look, or die, in the middle of it."""

import math
from math import hypot  # noqa: F401 - stands for a function of an extension

import torch


def during(phase):
    pass


def scale(x, factor=2.0, *rest, **options):
    during("forward")
    return x * factor


def blend(a, b):
    product = a * b
    product.grad_fn and product.register_hook(lambda _: during("backward"))
    return product.sin(), (a + b).cos()


def _closure(offset):
    def shifted(x, *, by=1):
        return x + offset + by

    return shifted


shifted = _closure(math.e)


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x, label):
        during("forward")
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, gradient):
        during("backward")
        return 2 * context.saved_tensors[0] * gradient, None


square = Square.apply


class Cube(torch.autograd.Function):
    """In the style of PyTorch 2."""

    @staticmethod
    def forward(x):
        return x**3

    @staticmethod
    def setup_context(context, inputs, output):
        context.save_for_backward(*inputs)

    @staticmethod
    def backward(context, gradient):
        during("backward")
        return 3 * context.saved_tensors[0] ** 2 * gradient


class Layer(torch.nn.Module):
    def forward(self, x):
        return x + 1


def scriptable(x: torch.Tensor, n: int = 2) -> torch.Tensor:
    return x * n


def outer(x):
    return x[:, None] * x
