"""Memory at a GPU's widths, from the host's trace: bounded at any batch, and in proportion to the work."""

import numpy as np
import pytest

MIB = 2**20


def normal(*shape, dtype="f4"):
    return np.random.default_rng(shape).standard_normal(shape, "f4").astype(dtype)


def convolution(work):
    return "deform_conv2d", {
        "input": normal(work, 8, 12, 12),
        "offset": normal(work, 18, 10, 10),
        "weight": normal(4, 8, 3, 3),
        "grad_output": normal(work, 4, 10, 10),
    }


def attention(work, rows=100):
    return "ms_deform_attn", {
        "value": np.zeros((work, rows, 2, 16), "f2"),
        "spatial_shapes": [[10, rows // 10]],
        "level_start_index": [0],
        "sampling_locations": normal(work, 5, 2, 1, 4, 2, dtype="f2"),
        "attention_weights": normal(work, 5, 2, 1, 4, dtype="f2"),
        "grad_output": normal(work, 5, 32, dtype="f2"),
    }


def rulebook(work):
    indices = np.argwhere(np.broadcast_to(normal(8, 20, 20) > 1, (work, 8, 20, 20)))
    params = {"batch_size": work, "spatial_shape": [41, 1440, 1440], "kernel_size": 3, "stride": 2, "mode": "strided"}
    return "sparse_rulebook", {"indices": indices}, params


def sparse_convolution(work):
    rows = 200 * work
    pairs = np.stack([np.roll(np.arange(rows) - 1, tap) for tap in range(9)])
    inputs = {"features": normal(rows, 8), "weight": normal(4, 3, 3, 8), "pairs": pairs, "grad_output": normal(rows, 4)}
    return "sparse_conv", inputs


def boxes(work):
    inputs = {"logits": normal(40 * work, 6), "boxes": normal(40 * work, 9), "gt_boxes": normal(3, 9)}
    return "match_boxes", inputs | {"positive_map": normal(3, 6) > 0, "token_mask": np.ones(6, bool)}


@pytest.fixture
def memory(replay, write_fixture):
    def run(*fixture):
        (cell,) = replay(write_fixture(*fixture), "--impl", "fixed").cells
        assert cell["outcome"] == "ok", cell["message"]
        return cell["memory"]

    return run


@pytest.mark.parametrize("fixture", [convolution, attention, rulebook, sparse_convolution, boxes])
def test_ten_times_the_work_takes_at_most_12_times_the_memory(memory, fixture):
    assert memory(*fixture(10))["peak_allocated"] <= 12 * memory(*fixture(1))["peak_allocated"]


def test_attention_sums_a_large_half_gradient_in_bounded_workspace(memory):
    # Summed whole in float32, it would take 293 MiB.
    assert 0 < memory(*attention(24, rows=100_000))["workspace"] <= 256 * MIB


def test_convolution_workspace_stays_bounded_when_the_columns_would_not(memory):
    # The whole column buffer would be 337 MiB.
    inputs = {"input": np.ones((1, 32, 2, 2)), "offset": np.zeros((1, 18, 392, 392)), "weight": np.ones((1, 32, 3, 3))}
    for extra in ({}, {"grad_output": np.ones((1, 1, 392, 392))}):
        assert 0 < memory("deform_conv2d", inputs | extra, {"padding": 196})["workspace"] <= 256 * MIB
