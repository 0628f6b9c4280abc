"""`doctor`, `--version` and completion."""

import os
import re
import subprocess

import pytest


def test_doctor_says_what_is_there_and_what_each_lack_costs(recrash, fake_gpus):
    result = recrash("doctor", env=fake_gpus() | {"RECRASH_SANITIZER": "/nowhere"})
    assert result.code == 0
    assert result.out.startswith(recrash("--version").out.strip() + ", in ")
    assert re.search(r"found +host device +ran a kernel, with LibTorch 2\.", result.out)
    assert re.search(r"found +virtual GPU +.*/libcuda.so.1", result.out)
    assert re.search(r"found +GPUs +3;", result.out)
    assert re.search(r"missing +compute-sanitizer .*/nowhere.*\n +so --sanitizer skips", result.out)


def test_doctor_fails_if_no_replay_could_work(recrash):
    result = recrash("doctor", env={"RECRASH_HOST_WORKER": "/nowhere"})
    assert (result.code, bool(re.search("missing +host device .*/nowhere", result.out))) == (1, True)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["rep"], ["replay", "report"]),
        (["replay", "--re"], ["--repeat", "--require-gpu"]),
        (["replay", "--full", "garpn"], ["garpn-dcn"]),
        (["show", "mmcv-rotated-nms/"], ["mmcv-rotated-nms/fault", "mmcv-rotated-nms/control"]),
        (["fit", "--gpu", "a100-80g,t4"], ["a100-80g,t4-16g"]),
        (["replay", "--cases", "mine", ""], [r"\$\(touch\ ran\)"]),
        (["replay", "--device", "v"], ["virtual"]),
        (["run", "--checks", "bounds,s"], ["bounds,sync"]),
        (["replay", "--out", ""], []),
        (["nonsense", "-"], []),
    ],
)
def test_bash_completes(build, tmp_path, words, offered):
    (tmp_path / "mine/$(touch ran)").mkdir(parents=True)
    (tmp_path / "mine/$(touch ran)/case.toml").touch()
    script = 'source <(recrash completion bash); COMP_WORDS=(recrash "$@") COMP_CWORD=$#; _recrash recrash\n'
    script += 'for word in "${COMPREPLY[@]}"; do echo "$word"; done'
    env = os.environ | {"PATH": f"{build}/bin:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script, "-", *words], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (offered, "")
