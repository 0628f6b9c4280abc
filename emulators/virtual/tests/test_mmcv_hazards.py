"""Real defects in mmcv 2.2.0's own kernels, which a run on a card does not report."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def case(run, compiled):
    kernels = Path(os.environ["RECRASH_MMCV_SOURCES"], "common/cuda")
    includes = f"-I{Path(__file__).parent}/programs/without_pytorch", f"-I{kernels}"
    program = compiled("programs/mmcv.cu", "-arch=sm_80", "-lineinfo", "-cudart=shared", "-w", *includes)
    return lambda name: run(program, name)


def text_at(place):
    path, number = place["source"].rsplit(":", 1)
    return Path(path).read_text().splitlines()[int(number) - 1].strip()


def test_furthest_point_sampling_has_no_barrier_after_it_reads_the_winner(case):
    ran = case("furthest")
    fault = ran.finding["fault"]
    assert (ran.out.split()[:3], ran.finding["outcome"]) == (["0", "3", "2"], "race")
    assert (fault["access"], fault["buffer"], fault["byte_offset"]) == ("write", "the shared array dists_i", 0)
    assert "dists_i[0]" in text_at(fault["other"])


def test_chamfer_distance_compares_four_points_where_there_is_one(case):
    finding = case("chamfer").finding
    assert (finding["outcome"], finding["fault"]["buffer"]) == ("unwritten_read", "the shared array buf")
    assert 8 <= finding["fault"]["byte_offset"] < 32
    assert case("chamfer_right").code == 0


def test_the_hull_of_points_nearly_in_line_overruns_its_stack(case):
    finding = case("polygon").finding
    fault = finding["fault"]
    assert (finding["outcome"], fault["access"], fault["buffer"]) == ("illegal_access", "write", "a per-thread array")
    assert "Stack[" in text_at(fault)
    assert case("polygon_right").code == 0
