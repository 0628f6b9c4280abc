"""Files as released versions wrote them still open, whole. The tests of `import` do the same for a capture."""

import json

from conftest import ROOT

SAMPLES = ROOT / "harness/tests/samples"


def test_a_case_its_profiles_and_its_fixture(replay):
    result = replay("--all", "--cases", SAMPLES / "cases-v1")
    assert (result.code, result.outcomes) == (0, {"original": "illegal_access", "fixed": "ok"})
    assert {(cell["gpu"], cell["memory_limit"]) for cell in result.cells} == {("l4-24g", 12 << 30)}
    assert {cell["memory"]["resident"] for cell in result.cells} == {1 << 30}


def test_a_fixture_with_recipes(replay):
    assert replay(SAMPLES / "recipes-v1.h5", "--impl", "fixed").outcomes == {"fixed": "ok"}


def test_a_run(recrash, tmp_path):
    assert recrash("merge", SAMPLES / "run-v1.json", "--out", "out").code == 0
    released, read = (json.loads(file.read_text()) for file in (SAMPLES / "run-v1.json", tmp_path / "out/run.json"))
    assert sorted(map(json.dumps, released["cells"])) == sorted(map(json.dumps, read["cells"]))
    assert read["complete"] is True
