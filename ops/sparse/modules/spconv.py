"""spconv 2's convolutions, on the fixed ops. Import this in the place of spconv.pytorch."""

import sys

from recrash._sparse_layer import ConvAlgo, InverseConvolution, SparseConvolution
from recrash._sparse_tensor import SparseConvTensor, SparseModule, SparseSequential, ToDense

__all__ = [
    "ConvAlgo",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvolution",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "ToDense",
]

conv = sys.modules[__name__]  # Projects find their layers by spconv.conv.SparseConvolution.


class SubMConv2d(SparseConvolution):
    ndim, mode = 2, "submanifold"


class SubMConv3d(SparseConvolution):
    ndim, mode = 3, "submanifold"


class SparseConv2d(SparseConvolution):
    ndim, mode = 2, "strided"


class SparseConv3d(SparseConvolution):
    ndim, mode = 3, "strided"


class SparseConvTranspose2d(SparseConvolution):
    ndim, mode = 2, "transposed"


class SparseConvTranspose3d(SparseConvolution):
    ndim, mode = 3, "transposed"


class SparseInverseConv2d(InverseConvolution):
    ndim = 2


class SparseInverseConv3d(InverseConvolution):
    ndim = 3
