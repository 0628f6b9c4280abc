"""Trains a small two-stage detector of mmcv's modules. With --fault, one step has a planted fault."""

import argparse
import os
import resource

import torch
from mmcv.cnn import ConvModule
from mmcv.ops import DeformConv2dPack, ModulatedDeformConv2dPack, RoIAlign, nms
from torch import nn
from torch.nn import functional

FAULTS = "wild", "off-by-one", "extension", "compiled", "cdist", "canvas"
BATCH, SIDE, PROPOSALS, FAULTY_STEP = 2, 192, 48, 5


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        widths = (3, 32), (32, 64), (64, 64)
        self.backbone = nn.Sequential(*(ConvModule(*pair, 3, 2, 1, norm_cfg={"type": "BN"}) for pair in widths))
        self.neck = nn.Sequential(DeformConv2dPack(64, 64, 3, padding=1), ModulatedDeformConv2dPack(64, 64, 3, 1, 1))
        self.align = RoIAlign(7, spatial_scale=1 / 8, sampling_ratio=2)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(64 * 49, 256), nn.ReLU(), nn.Linear(256, 4))

    def forward(self, images, rois):
        features = self.neck(self.backbone(images))
        return self.head(self.align(features, rois).relu())  # aligns


def propose():
    rois = []
    for image in range(BATCH):
        corners = torch.rand(4 * PROPOSALS, 2) * SIDE / 2
        boxes = torch.cat([corners, corners + 16 + torch.rand_like(corners) * SIDE / 3], 1)
        kept = nms(boxes, torch.rand(len(boxes)), 0.7, max_num=PROPOSALS)[0][:, :4]
        rois.append(functional.pad(kept, (1, 0), value=image))
    return torch.cat(rois)


def match(boxes, truths):
    distances = torch.cdist(boxes, truths)  # matches
    return truths[distances.argmin(1)]


def scatter(cells, values):
    canvas = torch.zeros(SIDE * SIDE, 4)
    canvas[cells] = values  # scatters
    return canvas


def train_step(model, optimiser, fault=None, count_cells=None):
    rois, truths = propose(), torch.rand(20, 4)
    cells = torch.randint(SIDE * SIDE, (len(rois),))
    if fault in ("wild", "compiled", "off-by-one"):
        rois[17, 0] = BATCH if fault == "off-by-one" else 70_000
    if fault in ("canvas", "extension"):
        cells[23] = SIDE * SIDE if fault == "canvas" else 2**40
    if count_cells:
        count_cells(cells, torch.zeros(SIDE * SIDE))  # counts
    boxes = model(torch.randn(BATCH, 3, SIDE, SIDE), rois)  # detects
    if fault == "cdist":
        resource.setrlimit(resource.RLIMIT_AS, (2**38, 2**38))  # or a Linux that overcommits would try to fill it
        match(torch.rand(400_000, 4), torch.rand(300_000, 4))
    loss = functional.smooth_l1_loss(boxes, match(boxes.detach(), truths)) + scatter(cells, boxes).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--fault", choices=FAULTS)
    parser.add_argument("--backend", default="inductor")
    given = parser.parse_args()
    torch.manual_seed(0)
    model = Detector()
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    if given.fault == "compiled":
        model = torch.compile(model, backend=given.backend)
    count_cells = __import__("cell_counts").count if given.fault == "extension" else None
    for step in range(FAULTY_STEP + 2):
        train_step(model, optimiser, given.fault if step == FAULTY_STEP else None, count_cells)
    if given.fault:
        os.abort()  # as a heap that was damaged does, sooner or later


if __name__ == "__main__":
    main()
