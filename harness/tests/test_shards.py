"""--shard, merge, and the Slurm scripts that use them."""

import json
import os
import subprocess

import pytest
from conftest import ROOT

KEY = ("case", "scenario", "impl", "device", "gpu", "memory_limit")


@pytest.fixture
def shard(recrash, fake_gpus):
    def run(part, *options, out=None, env=None):
        out = out or part.replace("/", "of")
        recrash(
            "replay", "embodiedscan-matcher", "--shard", part, "--out", out, *options, env=fake_gpus() | (env or {})
        )
        return out

    return run


@pytest.fixture
def merge(recrash, tmp_path):
    def run(*arguments):
        result = recrash("merge", *arguments, "--out", "merged")
        saved = tmp_path / "merged/run.json"
        result.run = json.loads(saved.read_text()) if saved.exists() else None
        assert (result.run is None) == (result.code == 2)
        return result

    return run


@pytest.fixture
def stored(replay, tiny):
    return replay(tiny).run


def test_merged_shards_are_the_whole_replay(replay, recrash, merge):
    arguments = ["embodiedscan-matcher/published-pair", "--gpu", "t4-16g,a100-80g"]
    whole = replay(*arguments)
    codes = [recrash("replay", *arguments, "--device=host", f"--shard={i}/3", f"--out={i}").code for i in (1, 2, 3)]
    assert codes == [0, 0, 77]
    merged = merge("3", "2/run.json", "1/", "--label", "nightly")
    fields = [*KEY, "outcome", "status", "fault"]
    assert [[cell[f] for f in fields] for cell in merged.cells] == [[cell[f] for f in fields] for cell in whole.cells]
    assert (merged.code, merged.run["label"], "shard" in merged.run) == (0, "nightly", False)
    assert [(part["shard"]["index"], part["cells"]) for part in merged.run["parts"]] == [(1, 2), (2, 2), (3, 0)]
    assert merged.out.count("4 passed, 0 failed") == merged.out.count("box3d_overlap_kernel writes") == 1


def test_a_missing_or_doubled_shard_is_refused(shard, merge):
    first, second, third = shard("1/3"), shard("2/3"), shard("3/3")
    merge(first, third).assert_refused("shard 2/3 is missing")
    merge(second).assert_refused("shards 1/3, 3/3 are missing")
    merge(first, second, third, shard("2/3", out="[a,b]")).assert_refused("2/3 is given twice", second, "[a,b]")
    merge(first, second, "absent").assert_refused("absent: no such file")
    merged = merge(first, second, third)
    assert merged.code == 1  # the stand-in's originals do not fault
    assert [cell["impl"] for cell in merged.cells] == (["original"] * 2 + ["fixed"] * 2) * 3 + ["original", "fixed"]


@pytest.mark.parametrize("other", [["2/3"], ["2/2", "--impl=fixed"], ["2/2", "--memory=1g"], ["2/2", "--require-gpu"]])
def test_shards_of_different_replays_are_refused(shard, merge, other):
    merge(shard("1/2"), shard(*other)).assert_refused("missing", "other targets, options or cases")


def test_a_shard_that_fell_back_on_the_host_is_refused(recrash, fake_gpus, merge):
    for index, visible in [(1, "0"), (2, "")]:
        recrash(
            "replay", "spconv-merge-sort/ecc-report", f"--shard={index}/2", f"--out={index}", env=fake_gpus(visible)
        )
    merge("1", "2").assert_refused("ran on cuda", "on host")


def test_a_shard_does_not_replace_its_sibling(shard, recrash, fake_gpus):
    folder = shard("1/2")
    again = ["replay", "embodiedscan-matcher", "--out", folder, "--shard"]
    recrash(*again, "2/2", env=fake_gpus()).assert_refused("holds shard 1/2")
    assert recrash(*again, "1/2", env=fake_gpus()).code == 1


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "1/2/3", "a/b", "/", "1/-2", "1/99999999999"])
def test_an_impossible_shard_is_refused(replay, tiny, text):
    replay(tiny, f"--shard={text}").assert_refused(text, "I/N")


def test_whole_runs_merge_unless_they_overlap_or_their_builds_differ(stored, merge, tmp_path):
    other = json.loads(json.dumps(stored))
    other["cells"][0] |= {"case": "other", "from_the_future": [1, {"é": None}]}
    (tmp_path / "other.json").write_text(json.dumps(other | {"commit": "f" * 40}))
    merge("out", "other.json").assert_refused("f" * 40)
    merge("out", "out").assert_refused("tiny/fixture fixed on host", "twice")
    (tmp_path / "other.json").write_text(json.dumps(other, indent=4), encoding="utf-8-sig", newline="\r\n")
    assert merge("out", "other.json").cells == other["cells"] + stored["cells"]


def test_merge_never_writes_over_what_it_reads(stored, recrash, tmp_path):
    recrash("merge", "out", "--out", "./out/").assert_refused("write over")
    recrash("merge", "out", "--out", "new", "--junit", "out/run.json").assert_refused("write over")
    assert json.loads((tmp_path / "out/run.json").read_text()) == stored


def with_cell(**fields):
    return lambda run: json.dumps(run | {"cells": [run["cells"][0] | fields]})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda run: "", "cut short"),
        (lambda run: json.dumps(run)[:-40], "cut short"),
        (lambda run: "\n<html>", "not JSON, from line 2"),
        (lambda run: "[" * 100_000, "nested"),
        (lambda run: '{"name": "package"}', "not a run"),
        (lambda run: json.dumps(run | {"format_version": 2}), "format_version 2"),
        (lambda run: json.dumps(run | {"cells": run["cells"] * 2}), "twice"),
        (lambda run: json.dumps(run | {"shard": {"index": 3, "count": 2, "plan": ""}}), "no shard 3/2"),
        (with_cell(outcome="fine"), 'cell 1 cannot have "fine" as its outcome'),
        (with_cell(status=None), "cell 1 has no status"),
        (with_cell(memory_limit=1e30), "memory_limit"),
        (with_cell(memory={"curve": [[0]]}), "curve"),
    ],
)
def test_a_damaged_run_is_refused_by_its_cause(stored, merge, tmp_path, spoil, cause):
    (tmp_path / "bad.json").write_text(spoil(stored))
    merge("bad.json").assert_refused("bad.json", cause)


def test_a_run_of_the_first_release_merges_whole(merge):
    sample = ROOT / "harness/tests/samples/run-v1.json"
    assert merge(sample).cells == json.loads(sample.read_text())["cells"]


# Runs each job at once, from a copy of its script as Slurm does, and leaves out the array task that LOSE names.
SBATCH = """#!/bin/bash
last=1
while [[ $1 == -* ]]; do
  echo "$1" >>sbatch.log
  [[ $1 == --array=* ]] && last=${1#--array=1-}
  shift
done
cp "$1" spooled
for task in $(seq "$last"); do
  [[ $last != 1 && $task == "${LOSE:-}" ]] || SLURM_ARRAY_TASK_ID=$task bash spooled "${@:2}" >&2
  code=$?
done
echo "41;cluster"
grep -qx -- --wait sbatch.log && exit $code || exit 0
"""


@pytest.mark.parametrize(("lose", "code"), [("", 0), ("2", 2)])
def test_the_slurm_script_merges_an_array_or_says_what_was_lost(build, fake_gpus, tiny, tmp_path, lose, code):
    (tmp_path / "sbatch").write_text(SBATCH)
    (tmp_path / "sbatch").chmod(0o755)
    env = fake_gpus() | {"PATH": f"{tmp_path}:{build / 'bin'}:{os.environ['PATH']}", "LOSE": lose}
    command = [ROOT / "ci/slurm", "--shards", "3", "--out", "it's $here", "--wait", "--gres=gpu:1"]
    command += ["--", tiny, "--require-gpu", "--memory", "8 GiB"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
    assert "--dependency=afterany:41" in (tmp_path / "sbatch.log").read_text().split()
    assert done.returncode == code, done.stderr
    assert (tmp_path / "it's $here/junit.xml").exists() == (not lose)
    assert ("shard 2/3 is missing" in done.stderr) == bool(lose)
