"""An original gets its inputs as they are, and is compiled as `recrash build` compiles a user's extension."""

import h5py
import numpy as np
import pytest

GRID = {"batch_size": 1, "spatial_shape": [4, 4, 4], "kernel_size": 3, "mode": "submanifold"}


@pytest.fixture
def original(replay, write_fixture):
    def run(op, name, inputs, params=None):
        file = write_fixture(op, inputs, params)
        with h5py.File(file, "r+") as saved:
            saved.attrs["original"] = name
        (cell,) = replay(file, "--impl", "original").cells
        return cell

    return run


@pytest.mark.parametrize("name", ["spconv1", "spconv2"])
@pytest.mark.parametrize(
    ("indices", "outcome"),
    [(np.zeros((1, 4), "i4"), "ok"), (np.zeros((1, 4), "i8"), "rejected")],
    ids=["int32", "int64"],
)
def test_spconv_takes_only_int32(original, name, indices, outcome):
    cell = original("sparse_rulebook", name, {"indices": indices}, GRID)
    assert cell["outcome"] == outcome, cell["message"]


def test_spconv2_refuses_no_indices(original):
    cell = original("sparse_rulebook", "spconv2", {"indices": np.zeros((0, 4), "i4")}, GRID)
    assert (cell["outcome"], "0 rows" in cell["message"]) == ("rejected", True)


def test_spconv2_refuses_an_output_with_no_cells(original):
    params = GRID | {"spatial_shape": [2, 4, 4], "stride": 2, "mode": "strided"}
    cell = original("sparse_rulebook", "spconv2", {"indices": np.zeros((1, 4), "i4")}, params)
    assert (cell["outcome"], "reaches zero" in cell["message"]) == ("rejected", True), cell["message"]


@pytest.mark.parametrize(("name", "backward"), [("mmcv", False), ("mmcv", True), ("mmcv1.4", True)])
def test_attention_refuses_int32_shapes(original, name, backward):
    inputs = {
        "value": np.ones((1, 4, 1, 2), "f4"),
        "spatial_shapes": np.array([[2, 2]], "i4"),
        "level_start_index": np.array([0], "i8"),
        "sampling_locations": np.full((1, 1, 1, 1, 1, 2), 0.4, "f4"),
        "attention_weights": np.ones((1, 1, 1, 1, 1), "f4"),
    }
    cell = original("ms_deform_attn", name, inputs | ({"grad_output": np.ones((1, 1, 2), "f4")} if backward else {}))
    assert (cell["outcome"], "Long" in cell["message"]) == ("rejected", True), cell["message"]


def test_rotated_nms_takes_float64(original):
    inputs = {"dets": np.ones((2, 5)), "scores": np.array([1.0, 2.0]), "labels": np.zeros(2, "i8")}
    cell = original("mmcv_nms_rotated", "mmcv1.4", inputs, {"iou_threshold": 0.5})
    assert (cell["outcome"], cell["message"]) == ("ok", "matches the reference: 1 of 2 boxes are rightly kept")


def test_nan_becomes_the_index_0_in_an_original(original):
    """mmcv drops a point whose cell is negative, as NaN's is on x86. On a GPU it lands in the first cell."""
    params = {"voxel_size": [1, 1, 1], "coors_range": [0, 0, 0, 4, 4, 4]}
    cell = original("mmcv_dynamic_voxelize", "mmcv", {"points": np.array([[np.nan, 1.5, 2.5]], "f4")}, params)
    assert (cell["outcome"], "(2, 1, 0)" in cell["message"]) == ("mismatch", True), cell["message"]
    assert cell["notes"][0].startswith("mmcv/ops/csrc/common/cuda/voxelization_cuda_kernel.cuh:")
