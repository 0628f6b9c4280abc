import itertools

import pytest
import torch
from spconv_rulebook import neighbour_table


@pytest.mark.parametrize("grid", [[8, 20, 20], [41, 1440, 1440]], ids=["int32 keys", "int64 keys"])
def test_the_rulebook_is_right(grid):
    torch.manual_seed(0)
    voxels = torch.stack([torch.randint(0, most, (3000,)) for most in (2, 8, 20, 20)], 1).unique(dim=0).int()
    voxels[:, 0] *= 25
    places = {tuple(voxel): place for place, voxel in enumerate(voxels.tolist())}
    wanted = [
        [places.get((batch, z + dz, y + dy, x + dx), -1) for batch, z, y, x in places]
        for dz, dy, dx in itertools.product((-1, 0, 1), repeat=3)
    ]
    assert neighbour_table(voxels.cuda(), 26, grid).tolist() == wanted
