"""Faults planted in a detector of mmcv's modules are found with no word of what to watch."""

import json
import re
import shlex
import shutil
from pathlib import Path

import h5py
import pytest
from triage_jobs import build_cell_counts, rows_of

DETECTOR = Path(__file__).with_name("scripts") / "detector.py"


def line_marked(mark):
    (number,) = [n for n, text in enumerate(DETECTOR.read_text().splitlines(), 1) if text.endswith(f"# {mark}")]
    return f"detector.py:{number}"


@pytest.fixture
def triage(recrash, tmp_path):
    shutil.copy(DETECTOR, tmp_path)

    def run(fault, *options):
        job = recrash("capture", "--out", "calls", *options, "detector.py", *(["--fault", fault] if fault else []))
        assert (job.code != 0) == bool(fault), job.err
        assert "recrash.capture:" not in job.err
        return recrash("triage", "calls", "--out", "found")

    return run


@pytest.mark.parametrize(
    ("fault", "function", "mark", "outcome", "tensor", "value"),
    [
        ("wild", "mmcv._ext:roi_align_forward", "aligns", "illegal_access", "rois", 70_000),
        ("off-by-one", "mmcv._ext:roi_align_forward", "aligns", "illegal_access", "rois", 2),
        ("compiled", "mmcv._ext:roi_align_forward", "aligns", "illegal_access", "rois", 70_000),
        ("extension", "cell_counts:count", "counts", "illegal_access", "cells", 2**40),
        ("canvas", "torch:Tensor.__setitem__", "scatters", "crashed", "index", 192**2),
    ],
)
def test_a_bad_index_is_named_with_its_call_and_its_line(
    triage, tmp_path, fault, function, mark, outcome, tensor, value
):
    build_cell_counts(tmp_path)
    result = triage(fault, *(["--aten"] if fault == "canvas" else []))
    rows = rows_of(result, code=0)
    assert rows["guilty"].endswith(f" {function}, in step 5")
    assert line_marked(mark) in rows["called from"]
    assert re.fullmatch(rf"with {tensor}\[0(,0)?\] = \d+, not {value}", rows["nearest passing"])
    assert ("it finished" in rows["in the job"]) == (fault == "off-by-one")
    with h5py.File(tmp_path / "found/guilty.h5") as file:
        assert (len(file["inputs"][tensor]), file["inputs"][tensor][:].flat[0]) == (1, value)
    (cell,) = json.loads((tmp_path / "found/run.json").read_text())["cells"]
    assert (cell["outcome"], cell["fixture"]) == (outcome, "found/guilty.h5")


def test_a_huge_cdist_is_named_and_its_test_runs_out_of_memory_too(triage, recrash, replay):
    rows = rows_of(triage("cdist"), code=0)
    assert rows["guilty"].endswith(" torch.functional:cdist, in step 5")
    assert line_marked("matches") in rows["called from"]
    assert rows["memory"].startswith("it asked for 447 GiB on cpu")
    assert recrash(*shlex.split(rows["test"])[1:]).code == 0
    assert [cell["outcome"] for cell in replay("cdist", "--impl-from-case").cells] == ["out_of_memory"]


def test_without_aten_it_says_what_was_not_watched(triage, tmp_path):
    rows = rows_of(triage("canvas"), code=1)
    assert re.fullmatch(r"none found: (\d\d) of \1 kept calls replayed cleanly on host", rows["guilty"])
    assert "--aten" in rows["not watched"]
    assert (rows["error"][:10], rows["raised at"].split(",")[0]) == ("IndexError", line_marked("scatters"))
    assert not (tmp_path / "found/guilty.h5").exists()
