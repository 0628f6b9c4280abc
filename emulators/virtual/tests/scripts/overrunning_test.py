"""A user's test, which swallows the error that its RoI causes."""

import contextlib

import torch
import torchvision


def test_pooling():
    image = torch.ones(2, 8, 32, 32, device="cuda")
    with contextlib.suppress(RuntimeError):
        torchvision.ops.roi_align(image, torch.tensor([[2.0, 1, 1, 20, 20]], device="cuda"), 7).cpu()  # [call]
