"""Rank 1 dies in its backward pass of step 3."""

import my_ops
import torch
import torch.distributed

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
for step in range(9):
    x = torch.full((3000,), 100.0 * rank + step, requires_grad=True)
    my_ops.Dies.apply(x, 10 * rank + step).sum().backward()
    torch.distributed.all_reduce(x.grad)
