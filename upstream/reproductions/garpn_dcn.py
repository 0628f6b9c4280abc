"""GA-RPN's feature adaption on the finest level of six 1920 x 1920 images. It needs mmcv with its CUDA ops."""

import torch
from mmcv.ops import DeformConv2d

torch.manual_seed(0)
to_offsets = torch.nn.Conv2d(2, 4 * 18, 1, bias=False).cuda()
adaption = DeformConv2d(256, 256, 3, padding=1, deform_groups=4).cuda()
# The fault depends only on the shapes. Constant values let the fixture compress, and zero offsets are exact in float16.
torch.nn.init.zeros_(to_offsets.weight)
torch.nn.init.constant_(adaption.weight, 2**-7)
features = torch.ones(6, 256, 480, 480, dtype=torch.float16, device="cuda")
anchor_shapes = torch.ones(6, 2, 480, 480, device="cuda")

with torch.no_grad(), torch.autocast("cuda"):
    adaption(features, to_offsets(anchor_shapes)).relu_()
torch.cuda.synchronize()
