"""A user's op with a real race or unwritten read, on the virtual GPU: from replay to a shrunk fixture and a case."""

import os
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

RACY, UNWRITTEN, SOUND = (f"py:hazardous_ops:{name}" for name in ("racy", "unwritten", "sound"))
CUDA_PYTHON = os.environ.get("RECRASH_CUDA_PYTHON")
PYTHON = "--python", CUDA_PYTHON
PLACES = {"/src/slots.cu:3", "/src/slots.cu:5"}
pytestmark = pytest.mark.skipif(not CUDA_PYTHON, reason="RECRASH_CUDA_PYTHON names no Python with PyTorch for CUDA")


@pytest.fixture
def sources(write_fixture, tmp_path):
    """Only the last thread reads a slot that another writes. The rest read one that none does."""
    shutil.copy(Path(__file__).parent / "scripts/hazardous_ops.py", tmp_path)
    return write_fixture("pass_on", {"sources": np.array([127] * 7 + [0], "i4")}, arguments=["sources"])


def places_of(cell):
    return {cell["fault"]["source"], cell["fault"]["other"]["source"]}


def test_each_hazard_is_found_beside_its_clean_twin_and_a_rule_hides_one(replay, sources, tmp_path):
    (tmp_path / "known").write_text("race slots.cu:5\n")
    result = replay(sources, "--impl", f"{RACY},{UNWRITTEN},{SOUND}", *PYTHON, device="virtual")
    assert result.outcomes == {RACY: "race", UNWRITTEN: "unwritten_read", SOUND: "ok"}, result.out
    assert places_of(result.cell(impl=RACY)) == PLACES
    hidden = replay(sources, "--impl", RACY, *PYTHON, "--suppress", "known", device="virtual")
    assert (hidden.code, hidden.cells[0]["suppressed"]["count"]) == (0, 1), hidden.out


def test_a_case_expects_the_race_under_every_schedule(recrash, replay, sources):
    made = recrash("new", "slots", sources, "--expect", f"{RACY}=race")
    (command,) = [line for line in made.out.splitlines() if line.startswith("replay")]
    assert shlex.split(command)[-2:] == ["--device", "virtual"]
    result = replay("slots", "--impl-from-case", *PYTHON, "--repeat", "2", device="virtual")
    assert (result.code, result.cells[0]["repeats"]) == (0, {"race": 2}), result.out


def test_shrink_keeps_the_race_and_its_two_places(recrash, sources, tmp_path):
    shrunk = recrash("shrink", sources, "--impl", RACY, *PYTHON, "--device", "virtual", "-o", "small.h5")
    assert (shrunk.code, "race: " in shrunk.out) == (0, True), shrunk.out + shrunk.err
    assert all(place in shrunk.out for place in PLACES)
    with h5py.File(tmp_path / "small.h5") as file:
        assert list(file["inputs/sources"]) == [127, 0]
