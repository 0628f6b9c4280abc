"""list, show and replay: what they print, what they save, and how they exit."""

import json
import os
import pty
import subprocess

import pytest
from conftest import ROOT

PAIR = "embodiedscan-matcher/published-pair"
GIB = 2**30


def test_list_names_every_case_with_a_fault_and_a_control(recrash):
    listed = json.loads(recrash("list", "--json").out)
    assert len(listed["cases"]) >= 5
    for case in listed["cases"]:
        scenarios = {scenario["name"]: scenario for scenario in case["scenarios"]}
        assert case["on_request"] or len(scenarios["fault"]["gpus"]) >= 3
        assert scenarios["control"]["expect"] == dict.fromkeys(scenarios["fault"]["expect"], "ok")
        assert case["report"].split("#")[0] in (ROOT / "cases" / case["name"] / "README.md").read_text()
        assert f"{case['name']}/control" in recrash("list").out


def test_show_describes_a_case_and_a_fixture(recrash):
    assert "illegal_access (write) in deformable_im2col_gpu_kernel" in recrash("show", "garpn-dcn").out
    shown = recrash("show", ROOT / "fixtures/garpn-dcn/fault.h5").out
    assert "[6,256,480,480] float16, 675 MiB, from a normal recipe" in shown
    assert "(reconstructed)" in shown


def test_run_json_has_the_documented_fields(replay):
    result = replay(
        PAIR, PAIR, "--gpu", "t4-16g,T4-16G,h100-80g", "--memory", "4GiB,4g", "--memory", "1MiB", "--label", "x"
    )
    assert result.code == 0
    assert result.run.keys() == {"format_version", "label", "version", "commit", "environment", "complete", "cells"}
    assert (result.run["format_version"], result.run["label"]) == (1, "x")
    key = ("case", "scenario", "impl", "device", "gpu", "memory_limit")
    assert len({tuple(cell[field] for field in key) for cell in result.cells}) == len(result.cells) == 8
    manual = (ROOT / "docs/formats.md").read_text()
    for cell in result.cells:
        memory = cell["memory"]
        assert all(f'"{field}"' in manual for field in [*cell, *memory, *(cell["fault"] or {})])
        assert (cell["outcome"] == "out_of_memory") == (cell["memory_limit"] < GIB)
        assert memory["basis"] == "modelled"
        assert memory["peak_reserved"] == max(reserved for _, _, reserved in memory["curve"])
        assert memory["curve"] == sorted(memory["curve"], key=lambda point: point[0])


def test_the_printed_command_replays_that_cell_alone(replay, tmp_path):
    odd = tmp_path / "it's $(a) pair.h5"
    odd.write_bytes((ROOT / f"fixtures/{PAIR}.h5").read_bytes())
    result = replay(odd, "--gpu", "t4-16g", "--memory", "3.3GiB")
    cell = result.cell(impl="original")
    for label in ("kernel", "source", "thread", "buffer", "offset", "replay"):
        assert f"\n  {label} " in result.out
    assert cell["command"] in result.out
    assert subprocess.run(cell["command"] + " --out again", shell=True, cwd=tmp_path).returncode == result.code == 1
    (again,) = json.loads((tmp_path / "again/run.json").read_text())["cells"]
    assert [again[field] for field in ("gpu", "memory_limit", "fault")] == [
        cell["gpu"],
        cell["memory_limit"],
        cell["fault"],
    ]


def test_fixtures_that_share_a_stem_keep_distinct_keys(replay, write_fixture):
    files = [write_fixture("linear_assignment", {"cost": [[1.0]]}, name=f"{folder}/m.h5") for folder in "ab"]
    assert len({cell["scenario"] for cell in replay(*files).cells}) == 2


def test_slow_scenarios_run_only_when_named_or_under_full(replay, write_fixture, tmp_path):
    fixture = write_fixture("linear_assignment", {"cost": [[1.0]]}, name="cases/c/f.h5")
    fixture.with_name("case.toml").write_text(
        'format_version = 1\ntitle = "t"\n[scenario.s]\nfixture = "f.h5"\nslow = true\nexpect.fixed.outcome = "ok"\n'
    )
    (tmp_path / "cases/gpus.toml").write_text(
        'format_version = 1\ngpu.mine = { memory = "2g", sms = 1, threads_per_sm = 32 }'
    )
    assert replay("--all", "--cases", "cases").code == 77
    assert len(replay("c/s", "--cases", "cases").cells) == 1
    assert {"mine", "t4-16g", "titan-v-12g"} < {cell["gpu"] for cell in replay("c", "--full", "--cases", "cases").cells}


def test_a_gpu_that_is_not_there_is_a_skip_with_a_reason(replay):
    result = replay(PAIR, device="cuda:99")
    assert result.code == 77
    assert all(
        cell["status"] == "skip" and cell["device"] == "cuda" and cell["message"] in result.out for cell in result.cells
    )


def test_progress_is_redrawn_only_on_a_terminal(replay, build, tmp_path):
    assert "\r" not in replay(PAIR).err
    screen, terminal = pty.openpty()
    command = [build / "bin/recrash", "replay", PAIR, "--device", "host", "--out", tmp_path]
    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"})
    assert f"\r\x1b[K[2/2] {PAIR} fixed ... 0 s".encode() in os.read(screen, 65536)


def test_the_parent_loads_no_libtorch_or_cuda(build):
    libraries = subprocess.check_output(["ldd", build / "bin/recrash"], text=True)
    names = [line.split()[0] for line in libraries.splitlines()]
    assert any("hdf5" in name for name in names)
    assert not any(part in name for name in names for part in ("torch", "c10", "cuda", "asan"))


def test_the_garpn_original_is_caught_early_in_little_memory(replay):
    cell = replay("garpn-dcn/fault", "--impl", "original").cell(gpu="a100-80g")
    assert -4 * GIB <= cell["fault"]["byte_offset"] <= -2 * GIB
    assert cell["fault"]["buffer_bytes"] == 2 * 3_185_049_600
    assert cell["fault"]["cause"].startswith(
        "mmcv/ops/csrc/common/cuda/deform_conv_cuda_kernel.cuh:214: signed integer overflow"
    )
    assert cell["worker_peak_rss"] < 3 * GIB
    assert cell["memory"]["peak_allocated"] == pytest.approx(8.10 * GIB, rel=0.002)


@pytest.mark.parametrize("with_ptxas", [True, False])
def test_two_12_gb_cards_differ_by_local_memory(replay, build, tmp_path, with_ptxas):
    if with_ptxas and not any("65536 bytes stack" in report.read_text() for report in build.glob("ptxas/*.txt")):
        pytest.skip("nvcc made no report in this build")
    env = {} if with_ptxas else {"RECRASH_PTXAS_REPORTS": str(tmp_path)}
    result = replay("centerpoint-indice/fault", "--impl", "original", env=env)
    volta, pascal = result.cell(gpu="titan-v-12g"), result.cell(gpu="titan-xp-12g")
    assert (volta["outcome"], volta["fault"]["kernel"], pascal["outcome"]) == (
        "out_of_memory",
        "getSubMIndicePairsKernel",
        "ok",
    )
    assert volta["memory"]["peak_reserved"] == pascal["memory"]["peak_reserved"] == 1470 * 2**20
    assert volta["memory"]["local_bytes_basis"] == ("ptxas" if with_ptxas else "estimate")
    assert volta["memory"]["driver_reserved"] == pytest.approx(10 * GIB, rel=0 if with_ptxas else 0.05)
