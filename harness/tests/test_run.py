"""`recrash run` itself: what it gives a command, what it says, how it ends and what it saves."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, cached

SOURCE = ROOT / "harness/tests/samples/steps.cu"
MIB = 2**20


def line_of(text):
    (number,) = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line]
    return f"{SOURCE}:{number}"


@pytest.fixture(autouse=True)
def _every_card(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture(scope="module")
def compile_steps(build, tmp_path_factory):
    nvcc = Path(cached(build, "RECRASH_NVCC"))
    if not nvcc.is_file():
        pytest.skip("this build found no nvcc")

    def run(*options):
        program = tmp_path_factory.mktemp("nvcc") / "steps"
        folders = ":".join(str(nvcc.resolve().parents[1] / name) for name in ("lib", "lib64"))
        options += "-ccbin", cached(build, "CMAKE_CXX_COMPILER"), "-cudart", "shared", f"-Xlinker=-rpath={folders}"
        subprocess.run([nvcc, *options, SOURCE, "-o", program], check=True)
        return program

    return run


@pytest.fixture(scope="module")
def steps(compile_steps):
    return compile_steps("-arch=sm_80", "-lineinfo")


@pytest.fixture(scope="module")
def without_ptx(compile_steps):
    return compile_steps("-gencode=arch=compute_80,code=sm_80")


@pytest.fixture
def run(recrash, tmp_path):
    def start(*command, options=(), out="out", env=None):
        result = recrash("run", *options, "--out", out, "--", *command, env=env)
        result.run = json.loads((tmp_path / out / "run.json").read_text())
        return result

    return start


@pytest.fixture
def in_background(build, tmp_path):
    def start(*command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [build / "bin/recrash", "run", "--out", "out", "--", *command]
        return subprocess.Popen(words, cwd=tmp_path, text=True, **pipes)

    return start


def test_a_sound_program_passes_with_its_kernels_and_its_curve(run, steps):
    result = run(steps, "fill", "want-1g", "total")
    (cell,) = result.cells
    assert (result.code, result.out) == (0, "56\n")
    assert "no findings in 2 kernels (virtual a100-80g, simulated peak 1 GiB)" in result.err
    assert (cell["device"], cell["gpu"], cell["outcome"], cell["status"]) == ("virtual", "a100-80g", "ok", "pass")
    assert (cell["kernels"], cell["findings"], cell["memory"]["basis"]) == (["fill", "total"], [], "simulated")
    assert cell["memory"]["curve"][-1][1] < MIB < 1024 * MIB < cell["memory"]["peak_allocated"] < 1025 * MIB


def test_the_options_choose_the_cards(recrash, steps, tmp_path):
    result = recrash("run", "--gpu", "T4-16g", "--memory", "2GiB", "--gpus", "3", "--", steps, "describe")
    assert result.out == "3 x recrash virtual t4-16g, 2048 MiB, sm_75\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("setting", "claimed"), [('"8.9"', "sm_89"), (None, "sm_80"), ('"86"', None), ("8.6", None)])
def test_a_profile_of_your_own_may_give_its_compute_capability(recrash, steps, tmp_path, setting, claimed):
    (tmp_path / "cases").mkdir()
    text = 'format_version = 1\n[gpu.mine]\nmemory = "2g"\nsms = 4\nthreads_per_sm = 1024\n'
    (tmp_path / "cases/gpus.toml").write_text(text + (f"compute_capability = {setting}" if setting else ""))
    result = recrash("run", "--gpu", "mine", "--", steps, "describe")
    if claimed:
        assert result.out == f"1 x recrash virtual mine, 2048 MiB, {claimed}\n"
    else:
        result.assert_refused("gpus.toml:6", "compute_capability")


def test_a_finding_fails_a_command_that_exits_with_0(run, steps):
    result = run(steps, "overfill")
    (cell,) = result.cells
    (finding,) = cell["findings"]
    assert (result.code, cell["outcome"], cell["status"]) == (1, "illegal_access", "fail")
    assert (finding["outcome"], finding["message"], finding["fault"]) == (
        "illegal_access",
        cell["message"],
        cell["fault"],
    )
    assert cell["fault"]["source"] == cell["excerpts"][0]["source"] == line_of("] = 7")
    for row in ("kernel +fill", r"thread +\(8,0,0\) of block \(0,0,0\)", "offset +write at byte 32"):
        assert re.search(f"^  {row}$", result.err, re.MULTILINE), result.err
    assert "1 finding, and the command exited with 0" in result.err


def test_a_check_can_be_left_out_and_the_cell_says_so(run, steps):
    result = run(steps, "overfill", options=["--checks", "sync"])
    assert (result.code, result.cells[0]["checks"], result.run["environment"]["checks"]) == (0, "sync", "sync")


def test_each_place_is_reported_once_however_many_processes_meet_it(run, steps):
    result = run("sh", "-c", '"$0" overfill & "$0" overfill; wait; "$0" overread; "$0" overfill', steps)
    assert [finding["fault"]["kernel"] for finding in result.cells[0]["findings"]] == ["fill", "total"]
    assert result.err.count("recrash: illegal_access") == 2


def test_a_finding_is_printed_while_the_command_still_runs_and_hides_its_output(in_background, steps):
    process = in_background("sh", "-c", '"$0" overfill >/dev/null 2>&1; read -r line; echo "$line"', steps)
    assert line_of("] = 7") in process.stderr.readline()
    assert (process.communicate("from stdin\n")[0], process.returncode) == ("from stdin\n", 1)


def test_under_pytest_a_finding_names_its_test(run, steps, tmp_path):
    test = f"import subprocess\ndef test_it():\n    subprocess.run([{str(steps)!r}, 'overfill'])\n"
    (tmp_path / "test_mine.py").write_text(test)
    result = run(sys.executable, "-m", "pytest", "-q", "test_mine.py")
    assert (result.code, "1 passed" in result.out) == (1, True)
    assert result.cells[0]["findings"][0]["test"].startswith("test_mine.py::test_it")
    assert re.search("^  test +test_mine.py::test_it", result.err, re.MULTILINE)


def test_what_comes_first_of_a_refusal_and_a_finding_decides(run, steps, without_ptx):
    refused = run("sh", "-c", '"$1" fill; "$0" overfill', steps, without_ptx)
    (cell,) = refused.cells
    assert (refused.code, cell["outcome"], cell["status"], cell["error"]) == (2, "skipped", "fail", True)
    assert ("PTX" in cell["message"], cell["message"] in refused.err, len(cell["findings"])) == (True, True, 1)
    found = run("sh", "-c", '"$0" overfill; "$1" fill', steps, without_ptx)
    assert (found.code, found.cells[0]["outcome"]) == (1, "illegal_access")
    assert (cell["message"] in found.cells[0]["notes"][0], cell["message"] in found.err) == (True, True)


def test_running_out_of_memory_is_the_outcome_only_if_the_command_then_fails(run, steps):
    fatal, survived = (run(steps, step, options=["--memory", "1GiB"]) for step in ("need-1g", "want-1g"))
    assert (fatal.code, fatal.cells[0]["outcome"], fatal.cells[0]["memory"]["request"]) == (3, "out_of_memory", 2**30)
    assert (survived.code, survived.cells[0]["outcome"]) == (0, "ok")
    assert survived.cells[0]["notes"] == ["GPU 0 had no room for 1 GiB"]


def test_a_command_that_never_uses_the_gpu_is_no_pass(run):
    result = run("true")
    assert (result.code, result.cells[0]["outcome"], result.cells[0]["status"]) == (0, "skipped", "skip")
    assert "nothing was checked" in result.err


@pytest.mark.parametrize(("script", "code"), [("exit 5", 5), ("exit 127", 127), ("kill -ABRT $$", -signal.SIGABRT)])
def test_with_no_finding_it_ends_as_the_command_did(run, script, code):
    result = run("sh", "-c", script)
    assert (result.code, result.cells[0]["outcome"], result.run["complete"]) == (code, "crashed", True)


@pytest.mark.parametrize("text", [None, "#!/no/such/shell\n"])
def test_a_command_that_cannot_start_is_refused(run, tmp_path, text):
    if text:
        (tmp_path / "mine").write_text(text)
        (tmp_path / "mine").chmod(0o755)
    result = run("./mine")
    assert (result.code, result.cells[0]["error"], "cannot be started" in result.err) == (2, True, True)


def test_signals_are_passed_on_and_a_stopped_run_is_incomplete(in_background, tmp_path):
    script = "trap 'echo poked' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    process = in_background("sh", "-c", script)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "poked\n"
    process.terminate()
    process.communicate()
    assert (process.returncode, json.loads((tmp_path / "out/run.json").read_text())["complete"]) == (9, False)


def test_the_words_and_the_environment_are_the_users(recrash):
    words = ["[a,b]", "--gpu", "", "--", "x,y", "-h"]
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    launcher = {"PATH": "/ours", "PYTHONPATH": "/ours", "CCACHE_DIR": "/ours", "RECRASH_COMMAND": "./recrash"}
    path = str(Path(sys.executable).parent)
    users = {"RECRASH_USERS_PATH": path, "RECRASH_USERS_CCACHE_DIR": "/theirs", "LD_PRELOAD": "libm.so.6"}
    result = recrash("run", "--", Path(sys.executable).name, "-c", show, *words, env=launcher | users)
    given, variables = json.loads(result.out)
    assert (given, variables["PATH"], variables["CCACHE_DIR"]) == (words, path, "/theirs")
    assert not {"PYTHONPATH", "RECRASH_USERS_PATH", "RECRASH_COMMAND"} & set(variables)
    assert variables["LD_PRELOAD"] == f"libm.so.6 {variables['TRITON_LIBCUDA_PATH']}/libcuda.so.1"


def test_it_works_from_a_folder_that_ld_preload_cannot_name(build, steps, tmp_path):
    programs = tmp_path / "a b:c" / "bin"
    shutil.copytree(build / "bin/virtual", programs / "virtual")
    command = [shutil.copy(build / "bin/recrash", programs), "run", "--", steps, "fill", "total"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "56\n"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(programs)})
    assert (done.returncode, done.stdout, "set TMPDIR" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--checks", "bounds,unwritten_read"], "did you mean 'unwritten'"),
        (["--checks", "bound"], "did you mean 'bounds'"),
        (["--suppress", "absent.supp"], "absent.supp"),
        (["--repeat", "0"], "--repeat"),
        (["--gpu", "a100"], "unknown profile"),
        (["--gpus", "0"], "--gpus"),
        (["--memory", "100MiB"], "the context's 512 MiB"),
    ],
)
def test_bad_usage_starts_nothing(recrash, options, words):
    recrash("run", *options, "--", "echo", "started").assert_refused(words)


def test_the_other_commands_read_its_run(run, recrash, steps, tmp_path):
    script = tmp_path / "job"
    for out, text in [("clean", "$1 fill"), ("one", "$1 overfill"), ("two", "$1 overfill; $1 overread")]:
        script.write_text(text)
        run("sh", "job", steps, out=out)
    for base, new, code, words in [
        ("clean", "one", 1, "newly failing"),
        ("one", "two", 1, "a new finding: total reads"),
        ("two", "one", 0, "No regression"),
    ]:
        compared = recrash("compare", base, new)
        assert (compared.code, words in compared.out) == (code, True), compared.out
    run(steps, "fill", out="other")
    merged = recrash("merge", "two", "other", "--out", "both", "--junit", "both.xml")
    assert (merged.code, "finding 2 of 2" in merged.out, "measured" in merged.out) == (1, True, False)
    assert "total reads" in ElementTree.parse(tmp_path / "both.xml").find(".//failure").text
    assert recrash("report", "clean", "two", "-o", "page.html").code == 0
