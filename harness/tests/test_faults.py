"""A replay is killed, interrupted, and left without a disk. RECRASH_KILLS sets how many random kills are tried."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import in_own_mounts

NAMES = ["a", "b", "c"]


@pytest.fixture
def command(build, tiny, tmp_path):
    for name in NAMES:
        shutil.copy(tiny, tmp_path / f"{name}.h5")
    files = [f"{name}.h5" for name in NAMES]
    return [build / "bin/recrash", "replay", *files, "--device", "host", "--out", "out", "--junit", "junit.xml"]


@pytest.fixture
def earlier(command, tmp_path):
    """The bytes of a whole run, which is in out/ and in base.json."""
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    return shutil.copy(tmp_path / "out/run.json", tmp_path / "base.json").read_bytes()


@pytest.fixture
def start(tmp_path):
    started = []

    def run(command, **env):
        def as_in_a_terminal():
            for each in (signal.SIGINT, signal.SIGHUP):
                signal.signal(each, signal.SIG_DFL)

        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": os.environ | env}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, start_new_session=True, preexec_fn=as_in_a_terminal, **pipes)
        )
        return started[-1]

    yield run
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def stall(build, tmp_path):
    """The environment in which the worker for b.h5 waits for a file `go`."""
    (tmp_path / "worker").write_text(
        "#!/bin/bash\nif [[ $2 == *b.h5 ]]; then touch stalled; until [[ -e go ]]; do sleep 0.05; done; fi\n"
        'exec "$REAL_WORKER" "$@"\n'
    )
    (tmp_path / "worker").chmod(0o755)
    return {"RECRASH_HOST_WORKER": str(tmp_path / "worker"), "REAL_WORKER": str(build / "bin/recrash-host-worker")}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def living(parent):
    """The processes of its session."""
    found = set()
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, session = file.read_text().rpartition(") ")[2].split()[:4]
            if int(session) == parent.pid and state not in "ZX":
                found.add(int(file.parent.name))
    return found


def saved(folder):
    return json.loads((folder / "run.json").read_text())


def test_after_a_kill_at_any_moment_nothing_is_lost_or_taken_for_green(command, earlier, start, recrash, tmp_path):
    draw = random.Random(8)
    duration = sum(cell["worker_seconds"] for cell in json.loads(earlier)["cells"]) * 1.1
    runs = {earlier}
    for trial in range(int(os.environ.get("RECRASH_KILLS", 12))):
        parent = start([*command, "--label", str(trial)])
        time.sleep(draw.uniform(0, duration))
        victims = living(parent) - {parent.pid} if trial % 2 else {parent.pid}
        for victim in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        _, progress = parent.communicate()
        wait_until(lambda parent=parent: not living(parent))

        assert runs <= {file.read_bytes() for file in (tmp_path / "out").rglob("run*.json")}
        runs.add((tmp_path / "out/run.json").read_bytes())
        run = saved(tmp_path / "out")
        if run["label"] != str(trial):
            assert (parent.returncode, progress) == (-signal.SIGKILL, "")
            continue
        done = [cell["case"] for cell in run["cells"]]
        assert done + [task.split("/")[0] for task in run.get("unfinished", [])] == NAMES
        assert len(done) >= progress.count("[") - 1  # every task before the last that began
        assert run["complete"] == (done == NAMES)
        green = run["complete"] and all(cell["outcome"] == "ok" for cell in run["cells"])
        assert recrash("compare", "base.json", "out").code == (0 if green else 1)
        assert parent.returncode in (0 if green else 1, -signal.SIGKILL)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_run_keeps_its_cells_and_says_so_everywhere(command, start, stall, recrash, tmp_path, sent):
    parent = start(command, **stall)
    wait_until((tmp_path / "stalled").exists)
    (os.killpg if sent == signal.SIGINT else os.kill)(parent.pid, sent)  # as a terminal sends Ctrl-C
    table, _ = parent.communicate()
    wait_until(lambda: not living(parent))
    run = saved(tmp_path / "out")
    assert (parent.returncode, [cell["status"] for cell in run["cells"]]) == (-sent, ["pass"])
    assert (run["complete"], run["unfinished"]) == (False, ["b/fixture fixed", "c/fixture fixed"])
    assert ("INCOMPLETE" in table) == (tmp_path / "out/report.html").exists() == (sent != signal.SIGKILL)
    assert "b/fixture fixed and 1 more" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message")
    compared = recrash("compare", "out", "out")
    assert (compared.code, "INCOMPLETE" in compared.out) == (1, True)
    assert recrash("merge", "out", "--out", "merged").code == 1
    assert saved(tmp_path / "merged")["complete"] is False


def test_a_users_python_does_not_outlive_the_parent(command, start, tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef run(cost):\n    open('stalled', 'w')\n    time.sleep(99)")
    pytest.importorskip("torch")
    parent = start([*command, "--impl", "py:slow:run", "--python", sys.executable])
    wait_until((tmp_path / "stalled").exists)
    assert len(living(parent)) == 3
    parent.kill()
    wait_until(lambda: not living(parent))


def test_an_interrupted_fit_leaves_no_scratch_files(build, command, start, stall, tmp_path):
    (tmp_path / "scratch").mkdir()
    parent = start([build / "bin/recrash", "fit", "b.h5"], **stall, TMPDIR=str(tmp_path / "scratch"))
    wait_until((tmp_path / "stalled").exists)
    assert os.listdir(tmp_path / "scratch")
    os.killpg(parent.pid, signal.SIGINT)
    assert (parent.wait(), os.listdir(tmp_path / "scratch")) == (-signal.SIGINT, [])


def test_a_second_run_on_one_folder_is_refused_and_the_first_ends_well(command, start, stall, recrash, tmp_path):
    first = start(command, **stall)
    wait_until((tmp_path / "stalled").exists)
    recrash(*command[1:]).assert_refused("out: another run is being saved there")
    (tmp_path / "go").touch()
    assert (first.wait(), len(saved(tmp_path / "out")["cells"])) == (0, 3)
    assert sorted(os.listdir(tmp_path / "out")) == ["report.html", "run.json"]


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize(
    ("spoil", "cause"), [("cat /dev/zero >out/filler", "No space left"), ("mount -o remount,ro out", "Read-only")]
)
def test_a_disk_that_fills_or_turns_read_only(command, earlier, stall, tmp_path, spoil, cause, when):
    replay = '"$@" >table 2>errors'
    steps = f"{spoil}; touch go; {replay}"
    if when == "during":
        steps = f"{replay} & until [ -e stalled ]; do sleep 0.05; done; {spoil}; touch go; wait $!"
    script = (
        f"mount -t tmpfs -o size=8m disk out; cp base.json out/run.json; {steps}; code=$?; cp -r out after; exit $code"
    )
    (tmp_path / "spare").mkdir()
    done = in_own_mounts(script, *command, cwd=tmp_path, env=stall | {"TMPDIR": str(tmp_path / "spare")})
    errors = (tmp_path / "errors").read_text()
    assert (done.returncode, cause in errors) == (2, True), errors
    assert not list(tmp_path.glob("after/**/*.partial"))
    assert (tmp_path / ("after/run.json" if when == "before" else "after/earlier/run.json")).read_bytes() == earlier
    if when == "during":
        assert (saved(tmp_path / "after")["complete"], len(saved(tmp_path / "after")["cells"])) == (False, 1)
        (spare,) = (tmp_path / "spare").iterdir()
        assert (str(spare) in errors, saved(spare)["complete"], len(saved(spare)["cells"])) == (True, True, 3)
