"""Races between streams, and unwritten tensors. usage: ... right|wrong"""

import sys

import torch

side = torch.cuda.Stream()


def ones(*shape):
    return torch.ones(*shape, device="cuda")


def hand_over(waits):
    made = ones(64)
    if waits:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        made.neg()  # [no wait]
    torch.cuda.synchronize()


def free_early(records):
    made = ones(64)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        made.sin()
    if records:
        made.record_stream(side)
    del made
    torch.empty(64, device="cuda").fill_(2)  # [reused]
    torch.cuda.synchronize()


def use_columns(count):
    partly = torch.empty(4, 8, device="cuda")
    partly[:, :5] = 1
    partly[:, :count].sum()  # [empty]
    partly.t().contiguous().double()[:count].exp()  # [moved]
    torch.addmm(partly, ones(4, 2), ones(2, 8), beta=count - 5)  # [product]
    partly[:, :count].sum()  # [again]
    partly.cpu()
    partly[:, :count].index_add_(0, torch.tensor([1], device="cuda"), ones(1, count))  # [added to]


def share_without_a_race():
    both = ones(8, 8)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        both[:, :4].mul_(2)
    both[:, 4:].add_(1)
    torch.cuda.current_stream().wait_stream(side)
    assert (both.to("cuda:1") + 1).to("cuda:0").sum().item() == 192


def train_on_a_side_stream():
    layer = torch.nn.Linear(8, 8).cuda()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        loss = layer(ones(2, 8)).sum()
    torch.cuda.current_stream().wait_stream(side)
    loss.backward()
    torch.optim.SGD(layer.parameters(), 0.1).step()
    torch.cuda.synchronize()


hand_over(waits=True)
free_early(records=True)
use_columns(5)
share_without_a_race()
train_on_a_side_stream()
if sys.argv[1] == "wrong":
    hand_over(waits=False)
    free_early(records=False)
    use_columns(6)
print("done")
