"""Kernels from mmcv's package, built as a user builds an extension: by PyTorch, with real nvcc."""

import os
import sys
from pathlib import Path

import pytest
import torch
import torchvision

SOURCE = """
#include <torch/library.h>
#include "pytorch/cuda/correlation_cuda.cu"
#include "pytorch/cuda/knn_cuda.cu"
#include "pytorch/cuda/roi_align_cuda.cu"
using T = at::Tensor;
TORCH_LIBRARY(mmcv_sample, m) {
  m.def("correlate", [](T a, T b, T out) {
    CorrelationForwardCUDAKernelLauncher(a, b, out, 1, 1, 3, 3, 0, 0, 1, 1, 1, 1, 1, 1);
  });
  m.def("nearest", [](T points, T centres, T indices, T distances) {
    const int k = indices.size(2);
    KNNForwardCUDAKernelLauncher(1, points.size(1), centres.size(1), k, points, centres, indices, distances);
  });
  m.def("align", [](T image, T rois, T out) {
    ROIAlignForwardCUDAKernelLauncher(image, rois, out, out, out, 3, 3, 1, 2, 1, true);
  });
}
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    from torch.utils import cpp_extension

    if cpp_extension.CUDA_HOME is None:
        pytest.skip("nvcc is neither in $CUDA_HOME/bin nor on PATH")
    os.environ["PATH"] += f":{Path(sys.executable).parent}"  # for its Ninja
    sources = os.environ["RECRASH_MMCV_SOURCES"]
    cpp_extension.load_inline(
        "mmcv_sample",
        cpp_sources="",
        cuda_sources=SOURCE,
        extra_include_paths=[sources, f"{sources}/common", f"{sources}/common/cuda"],
        build_directory=str(tmp_path_factory.mktemp("extension")),
        is_python_module=False,
        no_implicit_headers=True,
    )
    torch.manual_seed(0)
    return torch.ops.mmcv_sample


def test_correlation_which_shuffles(ops):
    a, b = torch.randn(2, 2, 40, 9, 9)
    out = torch.zeros(2, 3, 3, 9, 9, device="cuda")
    ops.correlate(a.cuda(), b.cuda(), out)
    shifted = torch.nn.functional.unfold(b, 3, padding=1).view(2, 40, 3, 3, 9, 9)
    torch.testing.assert_close(out.cpu(), (a[:, :, None, None] * shifted).sum(1))


def test_nearest_neighbours_which_keeps_a_heap_in_each_thread(ops):
    points, centres = torch.rand(1, 300, 3), torch.rand(1, 70, 3)
    indices = torch.zeros(1, 70, 5, dtype=torch.int32, device="cuda")
    ops.nearest(points.cuda(), centres.cuda(), indices, torch.zeros(1, 70, 5, device="cuda"))
    assert indices.tolist() == torch.cdist(centres.double(), points.double()).topk(5, largest=False).indices.tolist()


def test_roi_align(ops):
    image, rois = torch.randn(2, 4, 16, 16), torch.tensor([[0, 1.3, 0.6, 11.2, 9.7], [1, -2.0, 6.5, 7.3, 19.0]])
    out = torch.zeros(2, 4, 3, 3, device="cuda")
    ops.align(image.cuda(), rois.cuda(), out)
    torch.testing.assert_close(out.cpu(), torchvision.ops.roi_align(image, rois, 3, sampling_ratio=2, aligned=True))
