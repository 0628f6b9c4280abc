"""The gate against results/baseline goes red when a fixed op gets worse. The op is really faulty, and really run."""

import json

import pytest

PAIR = "embodiedscan-matcher/published-pair"


@pytest.mark.parametrize(
    ("defect", "replay_code", "code", "text"),
    [
        ("", 0, 0, "No regression"),
        ("allocate-more", 0, 1, "REGRESSION: more memory (1)"),
        ("write-out-of-bounds", 1, 1, "box_overlap writes just past the end"),
    ],
)
def test_a_faulty_fix_is_a_regression(replay, recrash, build, baseline, save, defect, replay_code, code, text):
    baseline["cells"] = [cell for cell in baseline["cells"] if f"{cell['case']}/{cell['scenario']}" == PAIR]
    env = {"RECRASH_PLUG_INS": str(build / "tests/faulty"), "DEFECT": defect}
    assert replay(PAIR, env=env).code == replay_code
    result = recrash("compare", save(baseline, "baseline.json"), "out")
    assert (result.code, text in result.out) == (code, True), result.out


def test_the_baseline_covers_every_quick_scenario_and_passes(recrash, baseline):
    wanted = {
        (case["name"], scenario["name"], impl, gpu)
        for case in json.loads(recrash("list", "--json").out)["cases"]
        for scenario in case["scenarios"]
        for impl in scenario["expect"]
        for gpu in scenario["gpus"]
        if not (scenario["slow"] or case["on_request"] or impl == "mended")
    }
    assert {(cell["case"], cell["scenario"], cell["impl"], cell["gpu"]) for cell in baseline["cells"]} == wanted
    assert {cell["status"] for cell in baseline["cells"]} == {"pass"}
