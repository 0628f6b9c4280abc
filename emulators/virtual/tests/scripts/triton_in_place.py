"""Two kernels that update a tensor with fewer elements than they have threads. Only the second has a race."""

import torch
import triton
import triton.language as tl


@triton.jit
def increment(values, size: tl.constexpr):
    places = values + tl.arange(0, size)
    tl.store(places, tl.load(places) + 1)


@triton.jit
def count_and_spread(counter, out):
    count = tl.load(counter)  # [load]
    tl.store(counter, count + 1)  # [store]
    tl.store(out + tl.arange(0, 128), count)


values = torch.zeros(128, device="cuda")
increment[(1,)](values, 16)
increment[(1,)](values, 64)
count_and_spread[(1,)](torch.zeros(1, device="cuda"), values)
