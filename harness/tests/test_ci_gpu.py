"""ci/gpu with the real ctest and recrash, in a checkout that has nothing to compile, on a stand-in for the GPU."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from test_ctest import case_file

# The last is one of the five reported crashes.
CASES = ["a-first", "b-second", "voxformer-stage2"]
PROJECT = """cmake_minimum_required(VERSION 3.24)
project(stand_in NONE)
enable_testing()
add_custom_target(gpu_programs COMMAND echo built >> "${PROJECT_SOURCE_DIR}/builds.log")
file(COPY bin DESTINATION .)
file(WRITE "${PROJECT_BINARY_DIR}/python/recrash/torch_version.txt" 2.11)
file(WRITE "${PROJECT_BINARY_DIR}/tests.cmake" "cmake_policy(VERSION 3.24)
set(build [[${PROJECT_BINARY_DIR}]])
include([[${PROJECT_SOURCE_DIR}/cmake/ListTests.cmake]])")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/tests.cmake")
"""


def write_script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


@pytest.fixture
def checkout(build, tiny, tmp_path):
    root = tmp_path / "a checkout"
    for folder in ("ci", "cmake"):
        shutil.copytree(ROOT / folder, root / folder)
    for folder in ("bin", "bundle", "harness", "hostcuda", "ops"):
        (root / folder).mkdir()
    shutil.copy(ROOT / "CMakePresets.json", root)
    (root / "CMakeLists.txt").write_text(PROJECT)
    (root / "bundle/CONTENTS.txt").touch()
    for case in CASES:
        (root / "cases" / case).mkdir(parents=True)
        (root / "cases" / case / "case.toml").write_text(case_file(shutil.copy(tiny, root / f"{case}.h5")))
    program, cases = (shlex.quote(str(path)) for path in (build / "bin/recrash", root / "cases"))
    write_script(
        root / "bin/recrash", f'case $1 in list | replay) set -- "$@" --cases {cases};; esac; exec {program} "$@"'
    )
    write_script(root / "bin/recrash-benchmark", "true")
    write_script(root / "bin/python", f'exec {shlex.quote(sys.executable)} -IS "$@"')  # with no PyTorch to check
    return root


@pytest.fixture
def start(checkout, fake_gpus, fake_sanitizer, tmp_path):
    def run(*arguments, **settings):
        env = os.environ | fake_gpus("0", **settings) | fake_sanitizer()
        env |= {"RECRASH_PYTHON": str(checkout / "bin/python"), "RECRASH_BUNDLE": ""}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            [checkout / "ci/gpu", *arguments], cwd=tmp_path, env=env, start_new_session=True, **pipes
        )

    return run


def finish(process, code):
    said = process.communicate()[0]
    assert process.returncode == code, said
    return said


def archived(archive, name):
    with tarfile.open(archive) as files:
        return files.extractfile(name).read().decode()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_one_build_serves_every_shard_until_a_source_changes(start, checkout, recrash, tmp_path):
    assert "no finished build" in finish(start("--no-build", "--out", "early"), 2)
    finish(start("--build-only", "--out=build"), 0)
    said = [finish(start("--no-build", "--shard", f"{index}/2", "--out", f"part{index}"), 0) for index in (1, 2)]
    assert ["benchmark  ok" in text for text in said] == [False, True]
    assert (checkout / "builds.log").read_text() == "built\n"
    assert recrash("merge", "part1", "part2", "--out", "whole").code == 0
    assert [cell["case"] for cell in json.loads((tmp_path / "whole/run.json").read_text())["cells"]] == CASES
    (checkout / "ops/new.cu").touch()
    assert "the sources have changed" in finish(start("--no-build", "--out", "late"), 2)


def test_a_failure_is_in_the_exit_code_and_the_archive(start, tmp_path):
    finish(start("--out", "out", "--archive", "out/all.tar.gz", outcomes=["ok", "mismatch", "ok", "ok"]), 1)
    summary = archived(tmp_path / "out/all.tar.gz", "out/summary.txt")
    assert "failed a-first/fault/cuda\nshard 1/1 has 4 tests: 3 passed, 1 failed" in summary
    assert summary.splitlines()[-1].startswith("FAILED: tests replays")
    with tarfile.open(tmp_path / "out/all.tar.gz") as files:
        assert [name for name in files.getnames() if name.endswith((".html", ".gz", ".next"))] == [
            name for name in files.getnames() if name in ("out/report.html", "out/sanitizer/report.html")
        ]
        assert {"out/report.html", "out/sanitizer/run.json", "out/logs/tests.log"} <= set(files.getnames())
    assert "expected ok, but got mismatch" in archived(tmp_path / "out/all.tar.gz", "out/ctest.xml")


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_what_finished_is_kept_and_the_rest_is_not_green(start, fake_gpus, recrash, tmp_path, how):
    archive, hanging = tmp_path / "all.tar.gz", Path(f"{fake_gpus.log}.hanging")
    process = start("--out", "out", "--archive", archive, hangs_on="a-first")
    wait_until(lambda: hanging.exists() and "1 passed" in archived(archive, "out/summary.txt"))
    if how == "SIGKILL":
        os.killpg(process.pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)
    else:
        process.terminate()
        finish(process, 1)
    worker = Path(f"/proc/{hanging.read_text()}/cmdline")
    wait_until(lambda: not worker.exists() or not worker.read_bytes())

    last_line = archived(archive, "out/summary.txt").splitlines()[-1]
    assert last_line.startswith("UNFINISHED") if how == "SIGKILL" else "stopped by SIGTERM" in last_line
    run = json.loads(archived(archive, "out/run.json"))
    assert [(cell["case"], cell["status"]) for cell in run["cells"]] == [("voxformer-stage2", "pass")]
    assert (run["complete"], "b-second/fault" in run["unfinished"]) == (False, True)
    suite = ElementTree.fromstring(archived(archive, "out/ctest.xml"))
    assert (suite.get("tests"), suite.get("errors")) == ("4", "3")
    assert recrash("merge", "out", "--out", "again").code == 1


def test_on_the_virtual_gpu_every_result_says_so_and_a_test_that_never_used_it_fails(start, tmp_path):
    said = finish(start("--virtual", "--out", "out"), 1)
    assert said.count("no process used the virtual GPU") > 0
    assert re.search(
        r"^FAILED: tests, in \d+ s on the virtual GPU\n\Z", (tmp_path / "out/summary.txt").read_text(), re.M
    )
    suite = ElementTree.parse(tmp_path / "out/ctest.xml").getroot()
    assert sorted(test.get("name") for test in suite) == [f"{case}/fault/cuda@virtual" for case in CASES]
    assert (suite.get("failures"), (tmp_path / "out/benchmark.json").exists()) == ("3", False)


def test_the_time_limit_stops_a_hang(start):
    said = finish(start("--out", "out", "--time-limit", "2", hangs_on="voxformer"), 1)
    assert "stopped by the time limit of 2 s" in said


@pytest.mark.parametrize(
    "arguments",
    [["--shard", "3/2"], ["--shard=0/1"], ["--time-limit", "9m"], ["--build-only", "--no-build"], ["--archive", "."]],
)
def test_bad_usage_starts_nothing(start, tmp_path, arguments):
    assert finish(start("--out", "out", *arguments), 2).count("\n") == 1
    assert not (tmp_path / "out").exists()
