"""Upstream's releases are fetched by name, checked by hash and run. The tests that run one need pip's index."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import h5py
import numpy as np
import pytest
from conftest import ROOT

NMS = ("mmcv-rotated-nms/fault", "--gpu", "t4-16g")
FILTER = "mmcv-rotated-filter"
needs_cuda_python = pytest.mark.skipif(
    not os.environ.get("RECRASH_CUDA_PYTHON"), reason="RECRASH_CUDA_PYTHON is not set"
)


@pytest.fixture
def offline(tmp_path):
    return {"RECRASH_CACHE": str(tmp_path / "cache"), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}


@pytest.fixture
def strangers_case(tmp_path):
    def write(old="", new=""):
        file = shutil.copytree(ROOT / "cases" / FILTER, tmp_path / "cases/theirs") / "case.toml"
        file.write_text(file.read_text().replace(old, new))
        return "theirs/fault"

    return write


def test_a_fault_names_the_release_and_its_own_line(replay):
    result = replay(*NMS)
    original, mended = result.cell(impl="original"), result.cell(impl="mended")
    assert (result.code, original["outcome"], mended["outcome"]) == (0, "illegal_access", "ok"), result.out
    assert (original["provenance"], mended["provenance"]) == (
        "mmcv-full 1.4.7's own source",
        "mmcv-full 1.5.1's own source",
    )
    assert original["fault"]["source"].startswith("mmcv-full-1.4.7/mmcv/ops/csrc/common/cuda/nms_rotated_cuda.cuh:")
    assert any("block_boxes[threadIdx.x * 6" in line for line in original["excerpts"][0]["lines"])


def test_another_release_takes_the_originals_place(replay):
    result = replay(*NMS, "--upstream", "mmcv-full==1.5.1")
    (cell,) = result.cells
    assert (result.code, cell["impl"], cell["outcome"]) == (0, "original", "ok")
    assert result.run["environment"]["upstream"] == "mmcv-full==1.5.1"
    assert "--upstream 'mmcv-full==1.5.1'" in cell["command"]


@pytest.mark.parametrize(
    ("release", "words"),
    [
        ("mmcv-full", ["PACKAGE==VERSION"]),
        ("mmcv-full==0.1", ["packages.toml", "0.1"]),
        ("requests==2.0", ["packages.toml", "requests"]),
        ("mmcv==2.2.0", ["no such original"]),
    ],
)
def test_a_release_that_cannot_apply_is_refused(replay, release, words):
    replay(*NMS, "--upstream", release).assert_refused(*words)


def test_offline_a_case_that_needs_a_download_is_skipped_with_the_reason(replay, offline):
    result = replay("mmcv-attention-backward/control", "--gpu", "t4-16g", env=offline)
    assert (result.code, result.outcomes) == (77, {"original": "skipped", "mended": "skipped", "fixed": "ok"})
    assert "mmcv-full 1.4.7 is needed, and cannot be downloaded" in result.out


def test_a_download_with_another_hash_is_an_error_and_is_not_unpacked(replay, offline, tmp_path):
    with tarfile.open(tmp_path / "mmcv-full-1.4.7.tar.gz", "w:gz") as archive:
        archive.add(__file__, "mmcv-full-1.4.7/setup.py")
    result = replay(*NMS, "--impl", "original", env=offline)
    assert (result.code, result.cells[0]["error"], "SHA-256" in result.cells[0]["message"]) == (1, True, True)
    assert [*(tmp_path / "cache").rglob("*.py"), *(tmp_path / "cache").rglob("*.gz")] == []


def test_a_wrong_archive_that_was_put_there_by_hand_is_named_and_kept(replay, offline, tmp_path):
    archive = tmp_path / "cache/upstream/downloads/mmcv-full-1.4.7.tar.gz"
    archive.parent.mkdir(parents=True)
    archive.write_text("cut short")
    result = replay(*NMS, "--impl", "original", env=offline)
    assert (result.code, str(archive) in result.cells[0]["message"], archive.exists()) == (1, True, True)


def test_edited_source_is_not_run_as_upstreams_own(replay, tmp_path):
    cache = {"RECRASH_CACHE": str(tmp_path / "cache")}
    unpacked = replay(*NMS, "--impl", "original", device="virtual", env=cache | {"RECRASH_CUDA_PYTHON": "/absent"})
    if unpacked.code == 77:
        pytest.skip(unpacked.cells[0]["message"])
    assert "RECRASH_CUDA_PYTHON is /absent" in unpacked.cells[0]["message"]
    (header,) = (tmp_path / "cache").rglob("nms_rotated_cuda.cuh")
    header.write_text(header.read_text() + "// patched\n")
    result = replay(*NMS, "--impl", "original", env=cache)
    assert (result.code, "has been edited" in result.cells[0]["message"]) == (1, True)


def test_compare_calls_upstreams_fix_a_fix_and_going_back_a_regression(recrash, replay, save):
    old, new = (save(replay(*NMS, "--upstream", f"mmcv-full=={v}").run, f"{v}.json") for v in ("1.4.7", "1.5.1"))
    upgrade, downgrade = recrash("compare", old, new), recrash("compare", new, old)
    assert (upgrade.code, "is now ok in mmcv-full 1.5.1" in upgrade.out, downgrade.code) == (0, True, 1), upgrade.out


def test_an_implementation_that_is_named_runs_or_is_said_to_be_missing(replay):
    result = replay(*NMS, "--upstream", "mmcv-full==1.4.7", "--impl", "original,mended,fixed")
    assert result.outcomes == {"original": "illegal_access", "mended": "ok"}
    assert "no scenario here has the implementation fixed" in result.err


def test_a_fix_cannot_come_before_its_fault(replay, strangers_case):
    replay(strangers_case('mended_in = "1.4.4"', 'mended_in = "1.4.3"')).assert_refused("case.toml", "later release")


def test_a_strangers_case_fetches_and_runs_nothing_unasked(recrash, replay, strangers_case, tmp_path):
    address = strangers_case()
    for options in [(), ("--upstream", "mmcv-full==1.4.4")]:
        result = replay(address, *options, env={"RECRASH_CACHE": str(tmp_path / "cache")})
        assert (result.code, "--impl-from-case" in result.out, (tmp_path / "cache").exists()) == (77, True, False)
    shrunk = recrash("shrink", address, "--impl-from-case", "--device", "host", "--time-limit", "2", "-o", "small.h5")
    assert "active_rotated_filter_forward_cuda_kernel reads" in shrunk.out + shrunk.err
    asked = replay(address, "--impl", "original", "--impl-from-case")
    assert (asked.code, asked.outcomes) == (0, {"original": "illegal_access"}), asked.out


@pytest.mark.parametrize("old", ["mmcv-full", "1.4.3", "1.4.4", 'active_rotated_filter"'])
def test_a_case_can_name_only_what_the_table_lists(replay, strangers_case, old):
    address = strangers_case(old, "other" + old)
    replay(address, "--impl-from-case").assert_refused("case.toml", "packages.toml", "other")


def test_all_builds_no_case_on_request_and_no_second_release(recrash, replay):
    def planned(*options):
        cells = replay("--all", *options, "--gpu", "t4-16g", device="cuda", env={"CUDA_VISIBLE_DEVICES": ""}).cells
        return {cell["case"] for cell in cells}, "mended" in {cell["impl"] for cell in cells}

    cases = json.loads(recrash("list", "--json").out)["cases"]
    assert planned() == ({case["name"] for case in cases if not case["on_request"]}, False)
    assert planned("--full") == ({case["name"] for case in cases}, True)


def test_a_fault_that_the_host_misses_is_skipped_and_names_the_device_that_sees_it(replay, offline):
    result = replay("mmcv-min-area-polygons/fault", env=offline)
    assert (result.code, "does not fuse" in result.cells[0]["message"]) == (77, True)
    assert "--device virtual" in result.cells[0]["virtual_command"]


def test_the_committed_fixtures_are_what_their_makers_write(tmp_path):
    def contents(path):
        with h5py.File(path) as file:
            tensors = {f"{group}/{name}": file[group][name][()] for group in file for name in file[group]}
            return dict(file.attrs), tensors

    subprocess.run([sys.executable, "-B", ROOT / "upstream/fixtures", tmp_path], check=True)
    made = {path.relative_to(tmp_path) for path in tmp_path.glob("*/*.h5")}
    committed = {path.relative_to(ROOT / "cases") for path in ROOT.glob("cases/*/*.h5") if path.stem != "reproduction"}
    assert made == committed
    for name in made:
        (attributes, tensors), (kept_attributes, kept) = contents(tmp_path / name), contents(ROOT / "cases" / name)
        assert (attributes, tensors.keys()) == (kept_attributes, kept.keys()), name
        for key, tensor in tensors.items():
            np.testing.assert_allclose(tensor, kept[key], rtol=1e-9, atol=1e-12, err_msg=f"{name} {key}")


@needs_cuda_python
def test_source_is_built_by_nvcc_for_the_virtual_gpu(replay):
    result = replay("mmcv-chamfer-unwritten", device="virtual")
    assert (result.code, [cell["outcome"] for cell in result.cells]) == (0, ["unwritten_read", "ok"]), result.out
    assert result.cells[0]["fault"]["source"].startswith("mmcv-2.2.0/mmcv/ops/csrc/common/cuda/chamfer_distance")


@needs_cuda_python
def test_spconvs_own_wheel_gives_the_reports_error(replay):
    result = replay("spconv-merge-sort/reproduction", "--impl", "original", device="virtual")
    (cell,) = result.cells
    assert (result.code, cell["provenance"]) == (0, "spconv-cu126 2.3.8's own wheel"), result.out
    assert "merge_sort: failed on 2nd step: cudaErrorIllegalAddress" in result.out


@pytest.mark.parametrize("device", ["host", pytest.param("virtual", marks=needs_cuda_python)])
def test_spconv_gets_the_batch_size_as_it_was_captured(replay, tmp_path, device):
    fixture = shutil.copy(ROOT / "cases/spconv-merge-sort/reproduction.h5", tmp_path)
    with h5py.File(fixture, "r+") as file:
        file.attrs["call"] = file.attrs["call"].replace('"int32"', '"int"')
    (cell,) = replay(fixture, "--impl", "original", device=device).cells
    assert (cell["outcome"], "wheel" in cell["provenance"]) == ("ok", device == "virtual"), cell["message"]


def test_no_reconstruction_stands_in_for_a_wheel_that_was_named(replay):
    result = replay("spconv-merge-sort/reproduction", "--impl", "original", "--upstream", "spconv-cu126==2.3.8")
    assert (result.code, "is a CUDA wheel" in result.cells[0]["message"]) == (77, True)


@needs_cuda_python
@pytest.mark.parametrize(
    ("function", "mode", "stride"),
    [("get_indice_pairs", "submanifold", 1), ("get_indice_pairs_implicit_gemm", "transposed", 2)],
)
def test_spconvs_own_pairs_match_the_reference(replay, tmp_path, function, mode, stride):
    params = {"batch_size": 2, "spatial_shape": [9] * 3, "kernel_size": [3] * 3, "stride": [stride] * 3, "mode": mode}
    with h5py.File(tmp_path / "captured.h5", "w") as file:
        file.attrs.update(format_version=1, op="sparse_rulebook", origin="reconstructed", params=json.dumps(params))
        file.attrs["call"] = json.dumps({"function": f"spconv.pytorch.ops:{function}"})
        file["inputs/indices"] = np.argwhere(np.random.default_rng(0).random((2, 9, 9, 9)) < 0.2).astype("i4")
    (cell,) = replay(tmp_path / "captured.h5", "--impl", "original", device="virtual").cells
    assert (cell["outcome"], cell["provenance"]) == ("ok", "spconv-cu126 2.3.8's own wheel"), cell["message"]
    assert "all 27 taps" in cell["message"]
