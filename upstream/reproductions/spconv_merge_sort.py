"""CenterPoint's submanifold layer at batch 26, with a batch size read from the voxels. It needs spconv for CUDA."""

import spconv.pytorch as spconv
import torch

torch.manual_seed(0)
grid = [41, 1440, 1440]
scattered = torch.stack([torch.randint(most, (2000,)) for most in (26, *grid)], 1)
beside_the_largest_key = torch.tensor([[25, 10, 908, 128]])
voxels = torch.cat([scattered, beside_the_largest_key]).unique(dim=0).int().cuda()
features = torch.randn(len(voxels), 16, device="cuda")

spconv.SubMConv3d(16, 16, 3).cuda()(spconv.SparseConvTensor(features, voxels, grid, voxels[-1, 0] + 1))
torch.cuda.synchronize()
