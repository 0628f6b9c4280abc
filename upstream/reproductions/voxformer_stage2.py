"""An attention built for one feature level is given four. It needs mmcv with its CUDA ops."""

import torch
from mmcv.ops import MultiScaleDeformableAttention

torch.manual_seed(0)
attention = MultiScaleDeformableAttention(128, num_heads=8, num_levels=1, num_points=8, batch_first=True).cuda()
shapes = torch.tensor([[24, 77], [12, 39], [6, 20], [3, 10]], device="cuda")
sizes = shapes.prod(1)
queries = torch.randn(1, 3000, 128, device="cuda")
image = torch.randn(1, int(sizes.sum()), 128, device="cuda")
references = torch.rand(1, 3000, 4, 2, device="cuda")

attention(
    queries, value=image, reference_points=references, spatial_shapes=shapes, level_start_index=sizes.cumsum(0) - sizes
)
torch.cuda.synchronize()
