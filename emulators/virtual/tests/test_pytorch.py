"""Faults and memory in a user's own Python, with unmodified wheels."""

import os
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PYTHON = os.environ.get("RECRASH_CUDA_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="RECRASH_CUDA_PYTHON names no Python with a CUDA build of PyTorch")
MIB = 2**20


@pytest.mark.parametrize(
    ("case", "buffer", "offset", "cause"),
    [
        ("after", "first [128] float32", 512, "lands in another buffer"),
        ("before", "second [128] float32", -4, "lands in another buffer"),
        ("freed", "the kernel's argument 1", 0, "has been freed"),
    ],
)
def test_a_tensor_has_its_own_bounds_inside_the_pool(run, marked, case, buffer, offset, cause):
    ran = run(PYTHON, HERE / "scripts/pooled_tensors.py", case)
    assert ran.out == "[0.0, 127.0] [127.0, 0.0]\n"  # a tensor's start may serve as the end of the one before
    assert ran.finding["fault"]["buffer"].startswith(buffer)
    assert ran.finding["fault"]["byte_offset"] == offset
    assert cause in ran.finding["fault"]["cause"]
    assert ran.finding["call_site"][0] == marked("scripts/pooled_tensors.py", "launch")
    assert "an illegal memory access was encountered" in ran.err


def test_under_pytest_a_finding_names_its_test_and_is_not_captured(run, marked):
    ran = run(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", HERE / "scripts/overrunning_test.py")
    assert (ran.code, "1 passed" in ran.out) == (1, True)
    assert ran.finding["test"].endswith("overrunning_test.py::test_pooling")
    assert marked("scripts/overrunning_test.py", "call") in ran.finding["call_site"]
    assert "[2,8,32,32] float32" in ran.err


def test_tritons_wrong_mask_is_caught_at_its_python_line(run, marked):
    ran = run(PYTHON, HERE / "wheels/triton_kernels.py")
    fault = ran.finding["fault"]
    assert (fault["source"], fault["byte_offset"]) == (marked("wheels/triton_kernels.py", "load"), 2000)
    assert ran.finding["call_site"][-1] == marked("wheels/triton_kernels.py", "launch")


def test_tritons_spare_threads_race_only_if_they_use_what_they_load(run, marked):
    fault = run(PYTHON, HERE / "scripts/triton_in_place.py").finding["fault"]
    wanted = {marked("scripts/triton_in_place.py", mark) for mark in ("load", "store")}
    assert {fault["source"], fault["other"]["source"]} == wanted


def test_spconvs_wheel_gives_the_error_of_its_issue_645(run):
    ran = run(PYTHON, HERE / "wheels/spconv_rulebook.py")
    assert "merge_sort: failed on 2nd step: cudaErrorIllegalAddress" in ran.err
    stray, read = ran.cell["findings"]
    assert stray["message"].startswith("calc_subm_conv_indices_mask writes 8 GiB past the end")
    assert (read["outcome"], read["fault"]["other"]["access"]) == ("unwritten_read", "address")


def test_streams_and_empty_tensors(run, marked):
    twins, ran = (
        run(PYTHON, HERE / "scripts/tensor_hazards.py", how, options=("--gpus", "2")) for how in ("right", "wrong")
    )
    assert twins.code == 0, twins.err
    found = {finding["call_site"][0]: finding for finding in ran.cell["findings"]}
    wanted = {
        "no wait": ("race", "aten::neg", "wait_stream"),
        "reused": ("race", "aten::fill_", "record_stream"),
        "empty": ("unwritten_read", "aten::sum", "torch.empty"),
        "again": ("unwritten_read", "aten::sum", "torch.empty"),
        "added to": ("unwritten_read", "aten::index_add_", "torch.empty"),
        "moved": ("unwritten_read", "aten::exp", "torch.empty"),
        "product": ("unwritten_read", "aten::addmm", "torch.empty"),
    }
    assert (ran.out, len(ran.cell["findings"])) == ("done\n", len(wanted)), ran.err
    for mark, (outcome, kernel, cure) in wanted.items():
        finding = found[marked("scripts/tensor_hazards.py", mark)]
        assert (finding["outcome"], finding["fault"]["kernel"]) == (outcome, kernel)
        assert cure in finding["fault"]["cause"]


def test_pytorchs_own_allocator_runs_out_of_the_cards_memory(run):
    script = "import torch; held = [torch.empty(1 << 30, dtype=torch.uint8, device='cuda') for _ in range(20)]"
    ran = run(PYTHON, "-c", script, options=("--gpu", "t4-16g"))
    assert (ran.cell["outcome"], ran.cell["memory"]["basis"]) == ("out_of_memory", "simulated")
    assert ran.cell["memory"]["peak_reserved"] == ran.cell["memory"]["peak_allocated"] == 14 * 1024 * MIB
    assert "CUDA out of memory. Tried to allocate 1024.00 MiB" in ran.err
