"""CenterPoint's first sparse layer at batch 4, beside 1 GiB of other tensors. It needs mmcv with its CUDA ops."""

import torch
from mmcv.ops import SparseConvTensor, SubMConv3d

torch.manual_seed(0)
grid = [41, 1440, 1440]
rest_of_the_job = torch.empty(2**30, dtype=torch.uint8, device="cuda")
voxels = torch.stack([torch.randint(most, (120_000,)) for most in (4, *grid)], 1).unique(dim=0).int().cuda()
features = torch.randn(len(voxels), 5, device="cuda")

SubMConv3d(5, 16, 3, padding=1, bias=False).cuda()(SparseConvTensor(features, voxels, grid, 4))
torch.cuda.synchronize()
