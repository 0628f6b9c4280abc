"""The cuda worker on the virtual GPU: as `--device virtual`, and as `--device cuda` under `recrash run`."""

import json
import os
import subprocess

import pytest
from test_planted_faults import HAZARDS, SITES, assert_hazards_are_located, line_of, write_defects

MIB = 2**20
GIB = 2**30
ATTENTION = ("mmcv-attention-backward/control", "--impl", "fixed")
GRID = ("mmdet3d-spconv-grid/control", "--impl", "original")


@pytest.fixture(autouse=True)
def _every_card(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("RECRASH_REQUIRE_GPU", raising=False)


@pytest.fixture
def as_cuda(recrash, build, tmp_path):
    """By default the card checks no bounds, so that only the cuda device's own guards see a stray access."""

    def run(*arguments, checks="sync", env=None):
        replay = [build / "bin/recrash", "replay", *arguments, "--out", "out"]
        result = recrash("run", "--checks", checks, "--", *replay, env=env)
        result.run = json.loads((tmp_path / "out/run.json").read_text())
        return result

    return run


@pytest.fixture
def planted(build):
    return {"RECRASH_PLUG_INS": str(build / "tests/planted")}


def test_each_profile_and_limit_has_a_simulated_cell(replay):
    result = replay(*ATTENTION, "--gpu", "t4-16g", "--memory", "540MiB,532MiB", device="virtual")
    enough, too_little = result.cells
    assert (result.code, enough["outcome"], too_little["outcome"]) == (0, "ok", "out_of_memory"), result.out
    assert (enough["device"], enough["gpu"], enough["memory"]["basis"]) == ("virtual", "t4-16g", "simulated")
    assert "attention_point_gradients" in enough["kernels"]
    assert enough["memory"]["peak_reserved"] == enough["memory"]["model"]["peak_reserved"] == 28 * MIB
    assert too_little["memory"]["lower_bound"]
    assert enough["command"].endswith("--device virtual --gpu t4-16g --memory 540MiB")
    assert ("virtual t4-16g" in result.out, "measured" in result.out) == (True, False)


def test_the_drivers_local_memory_follows_the_profile(replay):
    large, small = replay(*GRID, "--gpu", "a100-80g,t4-16g", "--memory", "8GiB", device="virtual").cells
    assert (large["outcome"], large["status"]) == ("out_of_memory", "pass")
    assert large["fault"]["kernel"] == "getSubMIndicePairsKernel"
    assert (small["outcome"], small["memory"]["local_bytes_per_thread"] // 1024) == ("ok", 64)
    assert small["memory"]["driver_reserved"] == pytest.approx(2.5 * GIB, rel=0.01)


def test_a_fault_has_its_line_its_thread_and_its_inputs_name(replay, write_fixture, planted):
    files = write_defects(write_fixture, "read-past-end", "misaligned")
    past_end, misaligned = (cell["fault"] for cell in replay(*files, device="virtual", env=planted).cells)
    assert past_end | {"buffer": None} == {
        "kernel": "planted_kernel",
        "source": line_of("here(kReadPastEnd)"),
        "access": "read",
        "buffer": None,
        "buffer_bytes": 4 * SITES,
        "byte_offset": 4 * SITES,
        "block": [1, 0, 0],
        "thread": [31, 0, 0],
        "cause": None,
    }
    assert misaligned["buffer"] == "weight [1,1,1] float32"


def test_a_built_in_ops_race_and_its_read_of_an_empty_tensor_are_found(replay, write_fixture, planted):
    assert_hazards_are_located(replay(*write_defects(write_fixture, *HAZARDS), device="virtual", env=planted).cells)


def test_shrink_and_new_run_there(recrash, tmp_path):
    fault = ["dcn-deform-groups/fault", "--impl", "original", "--device", "virtual"]
    shrunk = recrash("shrink", *fault, "--time-limit", "5", "-o", "small.h5")
    assert (tmp_path / "small.h5").exists(), shrunk.out + shrunk.err
    assert recrash("new", "mine", "small.h5", "--device", "virtual").code == 0
    assert "deformable_im2col_gpu_kernel" in (tmp_path / "cases/mine/case.toml").read_text()


def test_the_cuda_device_there_is_never_measured_or_a_required_gpu(as_cuda, recrash, build):
    result = as_cuda(*ATTENTION, "--memory", "8GiB")
    (cell,) = result.cells
    assert (result.code, cell["outcome"], cell["notes"]) == (0, "ok", [])
    assert (cell["device"], cell["gpu"], cell["memory"]["basis"]) == ("virtual", "a100-80g", "simulated")
    assert ("measured" in result.out, "no findings in" in result.err) == (False, True)
    for flag, code in (("--require-gpu", 1), ("--sanitizer", 77)):
        result = as_cuda(*ATTENTION, "--memory", "8GiB", flag)
        assert (result.code, "the GPU is virtual" in result.cells[0]["message"]) == (code, True)
    listed = recrash("run", "--gpus", "2", "--", build / "bin/recrash", "gpus")
    assert (listed.code, listed.out, "only 2 virtual a100-80g cards" in listed.err) == (77, "", True)


def test_an_expected_fault_is_the_replays_finding_and_not_the_outer_runs(as_cuda):
    result = as_cuda("voxformer-stage2/reproduction", "--impl", "original", "--memory", "8GiB", checks="bounds")
    assert (result.code, result.cells[0]["outcome"]) == (0, "illegal_access"), result.out + result.err
    assert result.cells[0]["fault"]["source"].startswith("mmcv/ops/csrc/common/cuda/ms_deform_attn_cuda_kernel.cuh:")


def test_guard_pages_and_their_slack_see_what_the_pool_hides(as_cuda, write_fixture, planted):
    files = write_defects(write_fixture, "read-past-end", "write-before-start")
    past_end, before = as_cuda(*files, env=planted).cells
    for cell in (past_end, before):
        assert (cell["outcome"], cell["fault"]["kernel"]) == ("illegal_access", "planted_kernel")
        assert cell["notes"][-1].startswith("without guards the outcome was")
    assert (before["fault"]["access"], before["fault"]["byte_offset"]) == ("write", -4)


def test_a_fault_comes_before_a_later_kernel_that_finds_no_memory(as_cuda):
    (cell,) = as_cuda("mmdet3d-spconv-grid/fault", "--impl", "original", "--memory", "8GiB").cells
    assert (cell["outcome"], cell["status"]) == ("illegal_access", "pass")


def test_a_guarded_reconstruction_checks_its_own_arrays(as_cuda):
    (cell,) = as_cuda("embodiedscan-matcher/published-pair", "--impl", "original", "--memory", "8GiB").cells
    assert (cell["status"], cell["fault"]["buffer"]) == ("pass", "a per-thread array")


def test_a_sanitized_worker_poisons_and_names_its_tensors(recrash, build, write_fixture, planted):
    """The tool itself needs a real GPU, so the worker is started without it."""
    (file,) = write_defects(write_fixture, "unwritten-output")
    worker = [build / "bin/recrash-cuda-worker", "sanitized", file, "fixed", "", "0", "may_sample"]
    result = recrash("run", "--", "sh", "-c", '"$@" 3>&1', "-", *worker, env=planted)
    events = [json.loads(line) for line in result.out.splitlines()]
    assert "was never written" in events[-1]["verdict"]["message"]
    named = {event["address"] for event in events if event["event"] == "buffer"}
    assert (len(named), named < {event.get("id") for event in events}) == (3, True)


def test_a_card_that_cannot_be_seen_is_skipped_with_cudas_reason(as_cuda):
    absent = as_cuda(*ATTENTION, "--device", "cuda:1")
    assert (absent.code, absent.cells[0]["message"]) == (77, "there is no cuda:1; 1 can be seen")
    hidden = as_cuda(*ATTENTION, "--require-gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (hidden.code, "no CUDA-capable device is detected" in hidden.cells[0]["failure"]) == (1, True)


def test_the_models_error_shows_when_the_allocator_is_set_otherwise(replay):
    setting = {"PYTORCH_CUDA_ALLOC_CONF": "roundup_power2_divisions:2"}
    result = replay(*GRID, "--gpu", "t4-16g", device="virtual", env=setting)
    assert result.cells[0]["memory"]["model"]["error_scratch_aside"] < -0.02
    assert "the goal is 2%" in result.cells[0]["notes"][0]
    assert setting.items() <= result.run["environment"].items()


@pytest.mark.parametrize(("required", "code"), [("0", 0), ("Off", 0), ("1", 1), ("ON", 1)])
def test_a_gpu_test_with_no_gpu_skips_or_fails(build, required, code):
    text = "a GPU is required" if code else "no GPU can be used"
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "RECRASH_REQUIRE_GPU": required}
    done = subprocess.run([build / "tests/placement_test"], env=env, capture_output=True, text=True)
    assert (done.returncode, text in done.stdout) == (code, True)
