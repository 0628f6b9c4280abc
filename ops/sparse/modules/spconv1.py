"""spconv 1's convolutions, on the fixed ops. Their weights are [taps..., Cin, Cout], as in its checkpoints."""

import sys

from recrash import spconv
from recrash._sparse_layer import ConvAlgo, SparseConvolution
from recrash._sparse_tensor import SparseConvTensor, SparseModule, ToDense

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


class SubMConv2d(spconv.SubMConv2d):
    is_spconv1 = True


class SubMConv3d(spconv.SubMConv3d):
    is_spconv1 = True


class SparseConv2d(spconv.SparseConv2d):
    is_spconv1 = True


class SparseConv3d(spconv.SparseConv3d):
    is_spconv1 = True


class SparseConvTranspose2d(spconv.SparseConvTranspose2d):
    is_spconv1 = True


class SparseConvTranspose3d(spconv.SparseConvTranspose3d):
    is_spconv1 = True


class SparseInverseConv2d(spconv.SparseInverseConv2d):
    is_spconv1 = True


class SparseInverseConv3d(spconv.SparseInverseConv3d):
    is_spconv1 = True


class SparseSequential(spconv.SparseSequential):
    is_spconv1 = True
