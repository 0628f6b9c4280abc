"""--sanitizer, with stand-ins for the tool and the GPU. test_planted_faults.py tests the real ones."""

import json
import os
from pathlib import Path

import pytest


@pytest.fixture
def sanitize(replay, fake_gpus, fake_sanitizer, tiny):
    def run(*options, env=None, **settings):
        env = fake_gpus() | fake_sanitizer(**settings) | (env or {})
        return replay(tiny, "--sanitizer", *options, device="auto", env=env)

    return run


def test_a_report_fills_the_fault_though_the_tool_exits_with_0(sanitize, tmp_path):
    result = sanitize(stray=True)
    (cell,) = result.cells
    assert (result.code, cell["message"]) == (1, "fill writes just past the end of a buffer of 64 B")
    assert cell["fault"].items() >= {"source": "/src/fill.cu:7", "block": [1, 0, 0], "thread": [3, 0, 0]}.items()
    assert "ERROR SUMMARY: 1 error" in (tmp_path / cell["sanitizer_log"]).read_text()
    assert "--sanitizer" in cell["command"]


def test_an_imprecise_error_is_an_illegal_access_that_yields_to_the_guards(sanitize, fake_gpus):
    outcomes = fake_gpus(outcomes=["ok", "illegal_access"])
    alone, both = (sanitize(exception="Warp illegal address", env=outcomes).cells[0] for _ in range(2))
    assert (alone["outcome"], alone["message"]) == ("illegal_access", "a kernel: Warp illegal address")
    assert (both["outcome"], both["fault"]) == ("illegal_access", None)


def test_racecheck_and_initcheck_run_only_when_they_are_named(sanitize, replay, fake_gpus, fake_sanitizer, tiny):
    assert sanitize(racecheck=True, initcheck=True).code == 0
    env = fake_gpus() | fake_sanitizer(racecheck=True, initcheck=True)
    (cell,) = replay(tiny, "--sanitizer-tools", "initcheck", device="auto", env=env).cells
    assert (cell["outcome"], cell["fault"]["source"]) == ("unwritten_read", "/src/pick.cu:5")
    assert [job["mode"] for job in fake_gpus.jobs[3:]] == ["guarded", "sanitized", "initcheck", "plain"]
    assert cell["command"].endswith("--sanitizer-tools initcheck")
    sanitize("--sanitizer-tools", "race").assert_refused("did you mean 'racecheck'")


def test_racecheck_gives_both_places_unless_a_rule_hides_them(sanitize, tmp_path):
    tools = "--sanitizer-tools", "racecheck,initcheck"
    (cell,) = sanitize(*tools, racecheck=True).cells
    assert (cell["outcome"], cell["fault"]["other"]["source"]) == ("race", "/src/scan.cu:9")
    assert "<kind>Analysis" in (tmp_path / cell["sanitizer_log"]).with_suffix(".xml").read_text()
    (tmp_path / "known").write_text("scan.cu:9\npick\n")
    hidden = sanitize(*tools, "--suppress", "known", racecheck=True, initcheck=True)
    assert (hidden.code, hidden.cells[0]["suppressed"]["count"]) == (0, 2)


def test_no_execution_uses_tf32(sanitize, fake_gpus):
    sanitize(env={"NVIDIA_TF32_OVERRIDE": "1"})
    assert {job["mode"]: job["tf32"] for job in fake_gpus.jobs} == {"guarded": "0", "sanitized": "0", "plain": "0"}


def test_only_the_sanitized_execution_goes_without_pytorchs_cache(sanitize, fake_gpus):
    assert sanitize(env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "0"}).code == 0
    assert {job["mode"]: job["uncached"] for job in fake_gpus.jobs} == {"guarded": "0", "sanitized": "1", "plain": None}


@pytest.mark.parametrize(("options", "code", "status"), [([], 77, "skip"), (["--require-gpu"], 1, "fail")])
@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"env": {"RECRASH_SANITIZER": "/no/such/tool"}}, "/no/such/tool"),
        ({"env": {"RECRASH_SANITIZER": "/bin/true"}}, "no whole report"),
        ({"env": {"CUDA_VISIBLE_DEVICES": ""}}, "no GPU"),
        ({"refuses": True}, "Device not supported"),
    ],
)
def test_nothing_passes_unchecked(sanitize, options, code, status, trouble, reason):
    assert sanitize().code == 0  # which leaves a clean report in the folder
    result = sanitize(*options, **trouble)
    assert (result.code, result.cells[0]["status"]) == (code, status)
    assert reason in result.cells[0]["message"]


def test_the_tool_is_found_on_path_and_saves_in_any_folder(recrash, fake_gpus, fake_sanitizer, tiny, tmp_path):
    env = fake_gpus() | fake_sanitizer() | {"RECRASH_SANITIZER": "", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert recrash("replay", tiny, "--sanitizer", "--out", "100%p of it", env=env).code == 0
    environment = json.loads((tmp_path / "100%p of it/run.json").read_text())["environment"]
    assert environment["sanitizer"] == str(tmp_path / "compute-sanitizer")


def test_a_timeout_leaves_no_worker_on_the_gpu(sanitize, fake_gpus):
    result = sanitize("--timeout", "3", env=fake_gpus(sanitized_seconds=600))
    assert result.cells[0]["outcome"] == "timeout"
    (worker,) = [job["pid"] for job in fake_gpus.jobs if job["mode"] == "sanitized"]
    assert not Path(f"/proc/{worker}").exists()
