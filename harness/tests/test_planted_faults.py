"""The harness catches what it claims to: each test plants a defect in a kernel, and reads the verdict."""

import numpy as np
import pytest
from conftest import ROOT

SITES = 64
OUTCOMES = {
    "read-past-end": "illegal_access",
    "wrapped-index": "illegal_access",
    "write-before-start": "illegal_access",
    "unwritten-output": "mismatch",
    "wrong-value": "mismatch",
    "empty-grid": "launch_error",
    "abort": "crashed",
    "use-after-free": "illegal_access",
    "misaligned": "illegal_access",
    "none": "ok",
}
HAZARDS = ("shared-race", "unwritten-read", "none")


def write_defects(write_fixture, *defects):
    inputs = {
        "features": np.arange(1, SITES + 1, dtype="f4").reshape(SITES, 1),
        "weight": np.full((1, 1, 1), 3, "f4"),
        "pairs": np.arange(SITES, dtype="i4").reshape(1, SITES),
    }
    return [write_fixture("sparse_conv", inputs, name=f"{defect}.h5") for defect in defects]


@pytest.fixture
def plant(replay, write_fixture, build, without_gpu):
    def run(*defects, options=(), device="host"):
        files = write_defects(write_fixture, *defects)
        result = replay(*files, *options, device=device, env={"RECRASH_PLUG_INS": str(build / "tests/planted")})
        for cell in result.cells:
            if device == "cuda" and cell["status"] == "skip":
                without_gpu(cell["message"])
        return result

    return run


def line_of(text):
    lines = (ROOT / "harness/tests/planted.cu").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"harness/tests/planted.cu:{number}"


@pytest.mark.parametrize("device", ["host", "cuda"])
def test_each_defect_gets_its_outcome_and_the_run_goes_on(plant, device):
    result = plant(*OUTCOMES, device=device)
    assert {cell["case"]: cell["outcome"] for cell in result.cells} == OUTCOMES
    assert [cell["status"] for cell in result.cells] == ["fail"] * (len(OUTCOMES) - 1) + ["pass"]
    assert all(cell["memory"]["peak_allocated"] > 0 for cell in result.cells)
    assert result.code == 1


@pytest.mark.parametrize("device", ["host", "cuda"])
def test_a_hang_times_out_and_the_run_goes_on(plant, device):
    hang, after = plant("hang", "none", options=["--timeout", "10" if device == "host" else "30"], device=device).cells
    assert (hang["outcome"], after["outcome"]) == ("timeout", "ok")
    assert "planted_kernel" in hang["message"]
    assert hang["memory"]["lower_bound"]


def test_a_read_one_past_the_end_is_located(plant):
    first, second = (plant("read-past-end").cells[0]["fault"] for _ in range(2))
    assert first == second
    assert first == {
        "kernel": "planted_kernel",
        "source": line_of("here(kReadPastEnd)"),
        "access": "read",
        "buffer": "[64,1] float32, from aten::clone",
        "buffer_bytes": 4 * SITES,
        "byte_offset": 4 * SITES,
        "block": [1, 0, 0],
        "thread": [31, 0, 0],
        "cause": None,
    }


@pytest.mark.gpu
def test_compute_sanitizer_locates_that_read_as_the_host_does(plant):
    stray, clean = plant("read-past-end", "none", options=["--sanitizer"], device="cuda").cells
    assert (stray["outcome"], clean["outcome"]) == ("illegal_access", "ok"), clean["message"]
    assert stray["fault"]["cause"].startswith("compute-sanitizer")
    assert stray["fault"] | {"cause": None, "buffer": None} == {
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


def assert_hazards_are_located(cells):
    race, unwritten, clean = cells
    assert [cell["outcome"] for cell in cells] == ["race", "unwritten_read", "ok"], clean["message"]
    sources = {race["fault"]["source"], race["fault"]["other"]["source"]}
    assert sources == {line_of("passed[threadIdx.x] = static_cast"), line_of("= passed[")}
    assert unwritten["fault"].items() >= {"kernel": "hazardous_kernel", "source": line_of("float unwritten")}.items()


@pytest.mark.gpu
def test_compute_sanitizer_finds_a_shared_race_and_an_unwritten_read(plant):
    tools = ["--sanitizer-tools", "racecheck,initcheck"]
    assert_hazards_are_located(plant(*HAZARDS, options=tools, device="cuda").cells)


def test_the_host_passes_those_and_says_that_it_cannot_see_them(plant):
    result = plant(*HAZARDS)
    assert (result.code, result.out.count("The host cannot see races or unwritten reads")) == (0, 1)


def test_a_wrapped_index_names_the_overflowing_line(plant):
    fault = plant("wrapped-index").cells[0]["fault"]
    assert (fault["access"], fault["byte_offset"]) == ("write", 4 * (SITES - 1 - 2**31))
    assert fault["source"] == line_of("output[index]")
    assert fault["cause"].startswith(line_of("here(kWrappedIndex)") + ": signed integer overflow")


@pytest.mark.parametrize(
    ("defect", "buffer", "size"),
    [("shared-overrun", "the shared array staged", 128), ("local-overrun", "the per-thread array own", 16)],
)
def test_overruns_of_a_kernels_own_arrays_are_located(plant, defect, buffer, size):
    fault = plant(defect).cells[0]["fault"]
    assert (fault["buffer"], fault["buffer_bytes"], fault["byte_offset"]) == (buffer, size, size)


@pytest.mark.parametrize(
    ("defect", "text"),
    [
        ("unwritten-output", "output[63,0] was never written"),
        ("wrong-value", "output[63,0] is 192.019"),
        ("empty-grid", "the grid (0,1,1) is empty"),
        ("abort", "signal 6"),
        ("use-after-free", "the buffer has been freed"),
        ("misaligned", "not aligned"),
    ],
)
def test_the_report_says_what_went_wrong(plant, defect, text):
    assert text in plant(defect).out


def test_a_buffer_larger_than_the_hosts_ram_exhausts_small_gpus_and_is_judged_on_large_ones(plant):
    small, large = plant("huge-buffer", options=["--gpu", "t4-16g,a100-80g"]).cells
    assert (small["outcome"], large["outcome"]) == ("out_of_memory", "mismatch")
    assert (f"[{10 << 30},1]" in large["message"], "40 GiB" in small["message"]) == (True, True), large["message"]
