"""spconv's own rulebook. As a script it shows spconv#645, with the batch size as an int32 tensor."""

import spconv.pytorch as spconv
import torch
from spconv.core import ConvAlgo
from spconv.pytorch import ops


def neighbour_table(voxels, batch_size, grid):
    """For each of 27 taps and each voxel, the voxel that it reads, or -1."""
    ones = [1, 1, 1]
    made = ops.get_indice_pairs_implicit_gemm(
        voxels, batch_size, grid, ConvAlgo.MaskImplicitGemm, [3, 3, 3], ones, ones, ones, [0, 0, 0], subm=True
    )
    return made[2].cpu()


if __name__ == "__main__":
    coordinates = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2], [25, 10, 908, 128]], dtype=torch.int32, device="cuda")
    features = torch.ones(3, 16, device="cuda")
    sparse = spconv.SparseConvTensor(features, coordinates, [41, 1440, 1440], coordinates[-1, 0] + 1)
    spconv.SubMConv3d(16, 16, 3).cuda()(sparse)
