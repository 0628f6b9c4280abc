import h5py
import numpy as np
import pytest
from conftest import ROOT


@pytest.fixture
def shrink(recrash, tmp_path):
    def run(*arguments):
        result = recrash("shrink", *arguments, "--device", "host", "-o", "small.h5")
        if result.code == 0:
            with h5py.File(tmp_path / "small.h5") as file:
                result.inputs = {name: np.array(dataset) for name, dataset in file["inputs"].items()}
        return result

    return run


def test_the_matcher_comes_down_to_one_pair_of_boxes(shrink, replay):
    result = shrink(ROOT / "fixtures/embodiedscan-matcher/fault.h5", "--impl", "original", "--passing", "near.h5")
    assert (result.inputs["boxes"].shape, result.inputs["gt_boxes"].shape) == ((1, 9), (1, 9))
    cells = replay("small.h5", "near.h5", "--impl", "original").cells
    assert [cell["outcome"] for cell in cells] == ["illegal_access", "ok"]
    assert cells[0]["fault"]["kernel"] == "box3d_overlap_kernel"


def test_the_rulebook_comes_down_to_one_voxel(shrink):
    result = shrink("spconv-merge-sort")
    assert result.inputs["indices"].tolist() == [[25, 10, 908, 128]]
    assert "with indices[0,3] = 129, not 128" in result.out


def test_a_fault_of_two_rows_keeps_both_and_the_same_message(shrink, write_fixture):
    rows = np.array([[0, 0, i] for i in range(8)], "i4")
    rows[6] = rows[1]
    params = {"batch_size": 1, "spatial_shape": [1, 8], "kernel_size": 3, "mode": "submanifold"}
    result = shrink(write_fixture("sparse_rulebook", {"indices": rows}, params), "--impl", "fixed")
    assert result.inputs["indices"].tolist() == [[0, 0, 1]] * 2
    assert "with N at 1, not 2" in result.out


def test_image_axes_are_cut_together_and_out_of_time_the_best_so_far_is_kept(shrink, write_fixture):
    shapes = {"input": (2, 2, 9, 9), "offset": (2, 18, 5, 5), "weight": (2, 2, 3, 3), "grad_output": (2, 2, 5, 5)}
    inputs = {name: np.ones(shape, "f2" if name == "weight" else "f4") for name, shape in shapes.items()}
    fixture = write_fixture("deform_conv2d", inputs, {"stride": 2, "padding": 1})
    result = shrink(fixture, "--impl", "fixed", "--time-limit", "0.001")
    assert (result.inputs["input"].shape, "--time-limit was reached" in result.out) == (shapes["input"], True)
    result = shrink(fixture, "--impl", "fixed")
    assert {name: array.shape for name, array in result.inputs.items()} == {
        "input": (1, 1, 1, 1),
        "offset": (1, 18, 1, 1),
        "weight": (1, 1, 3, 3),
        "grad_output": (1, 1, 1, 1),
    }


def test_what_cannot_be_shrunk_is_refused(shrink, recrash, tiny, tmp_path):
    shrink(tiny, "--impl", "fixed").assert_refused("passes with fixed")
    shrink(tiny).assert_refused("has no original")
    shrink(tiny, "--impl", "original,fixed").assert_refused("one --impl")
    recrash("shrink", tiny, "--impl", "fixed", "-o", tiny).assert_refused("would write over it")
    assert not (tmp_path / "small.h5").exists()
