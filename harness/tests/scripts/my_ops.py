"""A user's ops, sound and unsound."""

import ctypes
import os
import time

import torch


def double(x):
    return 2 * x


def mixed(parts, scale, size, *, dtype, options):
    assert (type(size), dtype, options) == (tuple, torch.float64, {"limit": float("inf"), "tensor": 7})
    assert not parts[1].is_contiguous()
    return (parts[0] * scale).to(dtype), parts[1].sum(0) * size[0]


def writes_one_more(x):
    out = torch.zeros_like(x)
    ctypes.c_float.from_address(out.data_ptr() + 4 * len(out)).value = 1
    return out


def reads_what_was_freed(x):
    return ctypes.c_float.from_address((x + 1).data_ptr()).value


def leaves_one_unwritten(x):
    out = torch.empty_like(x)
    out[1:] = x[1:]
    return out


def makes_nan(x):
    return (x - x) / 0


def refuses(x):
    raise ValueError("x must be <even>")


def reports_an_illegal_access(x):
    raise RuntimeError("CUDA error: an illegal memory access was encountered\nCUDA kernel errors might be reported")


def aborts(x):
    os.write(2, b"giving up\n")
    os.abort()


def hangs(x):
    time.sleep(600)


def takes_much(x):
    return torch.zeros(2**24).sum() + x


def takes_a_gibibyte(x):
    return x.new_zeros(2**28)[: len(x)] + x


def convolve(x, offsets, kernel, padding=0, verbose=False):
    """Right only where the offsets are 0."""
    return torch.nn.functional.conv2d(x, kernel, padding=padding)


def convolve_unpadded(x, offsets, kernel):
    return torch.nn.functional.conv2d(x, kernel)


def only_the_iou(a, b):
    return torch.ones(len(a), len(b))


class Dies(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.factor = factor
        return x * factor

    @staticmethod
    def backward(context, gradient):
        if context.factor == 13:
            os.abort()
        return gradient * context.factor, None
