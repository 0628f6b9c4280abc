"""The IoU cost of a matcher whose 256 queries have nearly converged. It needs pytorch3d, built from source for CUDA."""

import torch
from pytorch3d.ops import box3d_overlap
from pytorch3d.transforms import euler_angles_to_matrix

SIGNS = [(-1, -1, -1), (1, -1, -1), (1, 1, -1), (-1, 1, -1), (-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)]


def corners_of(boxes: torch.Tensor) -> torch.Tensor:
    """From a centre, a size and three angles each."""
    unturned = torch.tensor(SIGNS) * boxes[:, None, 3:6] / 2
    turns: torch.Tensor = euler_angles_to_matrix(boxes[:, 6:], "ZXY")
    return (unturned @ turns.mT + boxes[:, None, :3]).cuda()


torch.manual_seed(0)
truths = torch.rand(4, 9) + 0.5
queries = truths.repeat(64, 1) + 0.02 * torch.randn(256, 9)

cost = -box3d_overlap(corners_of(queries), corners_of(truths))[1]
cost.detach().cpu()
