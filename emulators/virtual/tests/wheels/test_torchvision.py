"""torchvision's six CUDA ops, from its wheel, against its own CPU code."""

import pytest
import torch
from torchvision import ops

BOXES = torch.tensor([[0, 1.3, 0.6, 11.2, 9.7], [1, 4.1, 3.2, 15.4, 13.8], [1, -2.0, 6.5, 7.3, 19.0]])


def deform_conv2d(image):
    def drawn(*shape):
        return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(image).requires_grad_()

    others = drawn(2, 36, 16, 16), drawn(4, 9, 3, 3), drawn(4), drawn(2, 18, 16, 16)
    offset, weight, bias, mask = others
    return ops.deform_conv2d(image, offset, weight, bias, padding=1, mask=mask), others


CALLS = {
    "roi_align": lambda image: (ops.roi_align(image, BOXES.to(image), 3, sampling_ratio=-1, aligned=True), ()),
    "roi_pool": lambda image: (ops.roi_pool(image, BOXES.to(image), 3), ()),
    "ps_roi_align": lambda image: (ops.ps_roi_align(image, BOXES.to(image), 3, sampling_ratio=2), ()),
    "ps_roi_pool": lambda image: (ops.ps_roi_pool(image, BOXES[:2].to(image), 3), ()),
    "deform_conv2d": deform_conv2d,
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("op", CALLS)
def test_values_and_gradients(op, dtype):
    torch.manual_seed(0)
    values = torch.randn(2, 18, 16, 16, dtype=dtype)

    def on(device):
        image = values.to(device).requires_grad_()
        result, others = CALLS[op](image)
        weights = torch.linspace(-1, 1, result.numel()).view_as(result).to(result)
        return [each.cpu() for each in (result, *torch.autograd.grad(result, (image, *others), weights))]

    tolerance = {"atol": 1e-4, "rtol": 1e-4} if dtype == torch.float32 else {}
    torch.testing.assert_close(on("cuda"), on("cpu"), **tolerance)


def test_nms():
    torch.manual_seed(0)
    corners, scores = torch.rand(700, 2), torch.rand(700)
    boxes = torch.cat([corners, corners + torch.rand(700, 2) / 2], 1)
    kept = ops.nms(boxes, scores, 0.4)
    assert 10 < len(kept) < 600
    assert torch.equal(ops.nms(boxes.cuda(), scores.cuda(), 0.4).cpu(), kept)
