"""What the program prints for a person."""

import json
import os
import pty
import re
import shlex
import subprocess

import numpy as np
import pytest
from conftest import ROOT, find

PAIR = ROOT / "fixtures/embodiedscan-matcher/published-pair.h5"


def table_in(out):
    return re.search(r"^  impl +result.*?^\d.* skipped", out, re.MULTILINE | re.DOTALL)[0].splitlines()


def test_the_table_fits_100_columns_and_groups_profiles(recrash, save, baseline):
    long = {"case": "é" * 150, "impl": "py:" + "package." * 20 + "m:f", "repeats": {"ok": 10000}, "sampled": True}
    baseline["cells"].append(find(baseline, "garpn-dcn/control") | long)
    lines = table_in(recrash("merge", save(baseline, "run.json"), "--out", "out").out)
    assert max(len(line.partition("./recrash replay")[0]) for line in lines) <= 100  # a command is never broken
    at = lines.index("garpn-dcn/fault on a100-80g, t4-16g")
    assert [line.split()[:3] for line in lines[at + 1 : at + 5]] == [
        ["original", "reproduced", "illegal_access"],
        ["fixed", "works", "ok"],
        ["garpn-dcn/fault", "on", "rtx2080s-8g"],
        ["original", "reproduced", "out_of_memory"],
    ]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_a_terminal_that_wants_it(recrash, build, tmp_path, no_color, coloured):
    command = ["merge", ROOT / "harness/tests/samples/run-v1.json", "--out", "out"]
    reader, terminal = pty.openpty()
    env = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([build / "bin/recrash", *command], stdout=terminal, cwd=tmp_path, env=env, check=True)
    assert (b"\x1b[32mworks" in os.read(reader, 4096)) == coloured
    assert "\x1b" not in recrash(*command).out


def test_a_fixtures_own_crash_is_reproduced_and_a_refusal_refused(replay, write_fixture):
    result = replay(PAIR)
    assert (result.code, result.cell(impl="original")["status"]) == (1, "fail")
    assert "1 reproduced, 1 passed, 0 failed" in result.out
    refusal = replay(write_fixture("linear_assignment", {"cost": [[np.nan]]}), "--impl", "fixed")
    assert (refusal.code, "rejected, refused" in refusal.out) == (1, True)
    assert "FAIL" not in result.out + result.err + refusal.out + refusal.err


def test_every_commands_help_has_examples_of_its_own_options(recrash):
    for command in set(recrash("__complete", "").out.split()) - {"capture"}:
        options, examples = recrash(command, "--help").out.split("Examples:")
        for example in examples.strip().splitlines():
            words = shlex.split(example.split(" -- ")[0])  # the rest is another program's
            assert words[:2] == ["recrash", command]
            assert all(word in options for word in words if word.startswith("-"))


def test_a_name_is_suggested_only_when_it_is_near(replay):
    far = replay("my-pooling-bug")
    far.assert_refused("unknown case", "the choices are: centerpoint-indice")
    assert "did you mean" not in far.err + replay("garpn-dcn", "--gpu", "mi300x").err


def test_show_gives_ranges_nans_and_small_values(recrash, write_fixture):
    inputs = {
        "big": np.append(np.arange(-3, 97), [np.nan, np.nan, np.inf]).astype("f2"),
        "empty": np.zeros((0, 3), "f4"),
        "ids": np.array([[2**62 + 1, 2**62], [-1, 0]]),
        "lost": np.full(2, np.nan, "f4"),
        "scale": np.float32(0.1),
    }
    lines = [line.strip() for line in recrash("show", write_fixture("mine", inputs)).out.splitlines() if line[0] == " "]
    assert lines == [
        "from -3 to inf, 2 NaNs",
        "no values",
        f"from -1 to {2**62 + 1}",
        f"[[{2**62 + 1}, {2**62}], [-1, 0]]",
        "2 NaNs, and nothing else",
        "[nan, nan]",
        "from 0.1 to 0.1, 0 NaNs",
        "0.1",
    ]


def test_merge_takes_a_folder_of_runs(recrash, tiny, tmp_path):
    for out, gpu in [("a", "t4-16g"), ("a", "b200"), ("deep/b", "l4-24g")]:
        recrash("replay", tiny, "--impl", "fixed", "--device", "host", "--gpu", gpu, "--out", f"runs/{out}")
    for _ in range(2):
        assert recrash("merge", "runs", "--out", "runs/all").code == 0
    assert [cell["gpu"] for cell in json.loads((tmp_path / "runs/all/run.json").read_text())["cells"]] == [
        "b200",
        "l4-24g",
    ]
    (tmp_path / "empty").mkdir()
    recrash("merge", "empty", "--out", "x").assert_refused("no run.json")


def test_merge_warns_of_different_commits_of_the_project(recrash, save, baseline, tmp_path):
    runs = [baseline | {"environment": {"project_commit": str(n)}, "cells": [baseline["cells"][n]]} for n in (0, 1)]
    assert "different commits" in recrash("merge", save(runs[0], "a.json"), save(runs[1], "b.json"), "--out", "x").err
    assert json.loads((tmp_path / "x/run.json").read_text())["environment"] == {"project_commit": "mixed"}


def test_merge_keeps_the_worst_of_a_repeated_cell_if_asked(recrash, save, baseline):
    good = save(baseline, "good.json")
    baseline["cells"][3]["status"] = "fail"
    bad = save(baseline, "bad.json")
    recrash("merge", good, bad, "--out", "x").assert_refused("--allow-repeats")
    for runs in [(good, bad), (bad, good)]:
        assert (
            f"{len(baseline['cells']) - 1} passed, 1 failed"
            in recrash("merge", *runs, "--allow-repeats", "--out", "x").out
        )
