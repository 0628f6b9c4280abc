"""A LiDAR sweep as voxels, and CenterPoint's sparse backbone in recrash and in spconv."""

import dataclasses
from pathlib import Path

import torch
from torch import Tensor

GRID = [41, 1440, 1440]


def read_points(path: Path) -> Tensor:
    """The x, y and z of a PLY file's vertices."""
    header, _, body = path.read_bytes().partition(b"end_header")
    lines = [line.split() for line in header[:65536].decode(errors="replace").splitlines()]
    counts = [int(line[2]) for line in lines if line[:2] == ["element", "vertex"]]
    columns = [line[1:] for line in lines if line[:1] == ["property"]]
    if ["format", "binary_little_endian", "1.0"] not in lines or not counts or not counts[0]:
        raise ValueError(f"{path} is not a little-endian binary PLY file with vertices")
    if [column[-1] for column in columns[:3]] != ["x", "y", "z"] or any(
        c[0] not in ("float", "float32") for c in columns
    ):
        raise ValueError(f"{path} must have only float properties, starting with x, y and z")
    body = body.partition(b"\n")[2]
    if len(body) < 4 * counts[0] * len(columns):
        raise ValueError(f"{path} is cut short of its {counts[0]} vertices")
    values = torch.frombuffer(bytearray(body), dtype=torch.float32, count=counts[0] * len(columns))
    return values.view(counts[0], -1)[:, :3]


def voxels(points: Tensor) -> Tensor:
    """Rows of (0, z, y, x), shuffled as a training pipeline leaves them. A point at the origin is a missed return."""
    points = points[points.any(1)].double()
    cells = ((points - torch.tensor([-54, -54, -5])) / torch.tensor([0.075, 0.075, 0.2], dtype=torch.float64)).floor()
    cells = cells[((cells >= 0) & (cells < torch.tensor([1440, 1440, 40]))).all(1)]
    rows = torch.nn.functional.pad(torch.unique(cells.flip(1).int(), dim=0), (1, 0))
    return rows[torch.randperm(len(rows))]


@dataclasses.dataclass
class Stage:
    """Consecutive convolutions that share one rulebook."""

    mode: str
    kernel: list[int]
    stride: list[int]
    padding: list[int]
    channels: list[int]


def _stages() -> list[Stage]:
    threes, twos, ones = [3] * 3, [2] * 3, [1] * 3
    stages = [Stage("submanifold", threes, ones, ones, [16] * 5)]
    for channels, padding in ((32, ones), (64, ones), (128, [0, 1, 1])):
        stages.append(Stage("strided", threes, twos, padding, [channels]))
        stages.append(Stage("submanifold", threes, ones, ones, [channels] * 4))
    return [*stages, Stage("strided", [3, 1, 1], [2, 1, 1], [0] * 3, [128])]


class Backbone:
    """The 21 convolutions, with nothing between them. Both ways use the same weights, and return sites and features."""

    def __init__(self, device: str) -> None:
        import spconv.pytorch as spconv

        self.spconv = spconv
        self.stages = _stages()
        layers = []
        before = 5
        for key, stage in enumerate(self.stages):
            kind = spconv.SubMConv3d if stage.mode == "submanifold" else spconv.SparseConv3d
            for after in stage.channels:
                layers.append(
                    kind(before, after, stage.kernel, stage.stride, stage.padding, bias=False, indice_key=str(key))
                )
                before = after
        self.layers = spconv.SparseSequential(*layers).to(device).eval().requires_grad_(False)

    def with_spconv(self, indices: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        output = self.layers(self.spconv.SparseConvTensor(features, indices, GRID, 1))
        return output.indices, output.features

    def with_recrash(self, indices: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        layers = self.layers.children()
        grid = GRID
        for stage in self.stages:
            window = (stage.kernel, stage.stride, stage.padding)
            indices, pairs = torch.ops.recrash.sparse_rulebook(indices, 1, grid, *window, [1], stage.mode)
            grid = [(n + 2 * p - k) // s + 1 for n, k, s, p in zip(grid, *window, strict=True)]
            for _ in stage.channels:
                features = torch.ops.recrash.sparse_conv(features, next(layers).weight, pairs)
        return indices, features
