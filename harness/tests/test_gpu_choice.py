"""Which GPU a replay takes, and what it does without one."""

import json
import os
import subprocess

import pytest
from conftest import ROOT

GIVEN_SECOND = {"CTEST_RESOURCE_GROUP_COUNT": "1", "CTEST_RESOURCE_GROUP_0_GPUS": "id:1,slots:8"}


@pytest.mark.parametrize(
    ("device", "ctest", "taken"),
    [("auto", {}, "GPU-a"), ("cuda:2", {}, "7"), ("auto", GIVEN_SECOND, "GPU-b"), ("cuda:0", GIVEN_SECOND, "GPU-b")],
)
def test_workers_see_only_the_one_gpu(replay, fake_gpus, tiny, device, ctest, taken):
    result = replay(tiny, device=device, env=fake_gpus("GPU-a,GPU-b,7") | ctest)
    assert [job["visible"] for job in fake_gpus.jobs] == [[taken]] * 2
    assert (result.code, result.cells[0]["gpu"]) == (0, f"Fake {taken}")


def test_a_gpu_that_was_not_given_is_out_of_reach(replay, fake_gpus, tiny):
    result = replay(tiny, device="cuda:1", env=fake_gpus() | GIVEN_SECOND)
    assert (result.code, result.cells[0]["message"]) == (77, "there is no cuda:1; 1 can be seen")
    replay(tiny, device="auto", env=fake_gpus("5") | GIVEN_SECOND).assert_refused("GPU 1", "CUDA_VISIBLE_DEVICES='5'")
    assert fake_gpus.jobs == []


def test_replays_never_share_a_card(build, fake_gpus, tiny, tmp_path):
    command = [build / "bin/recrash", "replay", tiny, "--device", "cuda", "--out"]
    env = os.environ | fake_gpus(seconds=0.3)
    replays = [subprocess.Popen([*command, tmp_path / name], env=env) for name in "abc"]
    assert [replay.wait() for replay in replays] == [0] * 3
    assert [job["mode"] for job in fake_gpus.jobs] == ["guarded", "plain"] * 3


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("missing", "reason"),
    [({"CUDA_VISIBLE_DEVICES": ""}, "no GPU"), ({"RECRASH_CUDA_WORKER": "none"}, "no cuda device")],
)
def test_a_missing_gpu_fails_if_it_is_required(replay, fake_gpus, tiny, device, missing, reason):
    env = fake_gpus() | missing
    required = replay(tiny, "--require-gpu", device=device, env=env)
    (cell,) = required.cells
    assert (required.code, cell["device"], cell["outcome"], cell["status"]) == (1, "cuda", "skipped", "fail")
    assert reason in cell["failure"]
    assert replay(tiny, device=device, env=env).code == {"auto": 0, "cuda": 77}[device]


def test_a_limit_above_the_card_is_still_only_a_skip(replay, fake_gpus, tiny):
    result = replay(tiny, "--require-gpu", "--memory", "8GiB,80GiB", device="auto", env=fake_gpus())
    assert (result.code, [cell["status"] for cell in result.cells]) == (0, ["pass", "skip"])
    assert result.cells[1]["message"] == "this GPU has only 16 GiB"


@pytest.mark.parametrize("device", ["host", "virtual"])
@pytest.mark.parametrize("flag", ["--require-gpu", "--sanitizer"])
def test_no_emulator_can_stand_in_for_a_gpu(replay, tiny, flag, device):
    replay(tiny, flag, device=device).assert_refused(flag)


def test_the_virtual_device_skips_a_built_in_op_without_the_cuda_worker(replay, tiny):
    result = replay(tiny, device="virtual", env={"RECRASH_CUDA_WORKER": "none"})
    (cell,) = result.cells
    assert (result.code, cell["device"], cell["status"]) == (77, "virtual", "skip")
    assert "RECRASH_FLAVOUR=cuda13" in cell["message"]


@pytest.mark.parametrize(
    ("words", "chosen", "flavour"),
    [
        ("replay x --device virtual", "", "cuda13"),
        ("shrink --device=virtual x", "", "cuda13"),
        ("replay x --device virtual", "cpu", "cpu"),
        ("replay virtual", "", "cpu"),
        ("run -- mine --device virtual", "", "cpu"),
    ],
)
def test_only_the_virtual_device_makes_the_launcher_install_cuda(words, chosen, flavour):
    script = f"source ci/setup.bash; nvidia-smi() {{ false; }}; choose_flavour_for {words}; detect_flavour"
    env = os.environ | {"RECRASH_FLAVOUR": chosen}
    assert subprocess.check_output(["bash", "-euc", script], cwd=ROOT, env=env, text=True) == flavour + "\n"


def test_gpus_lists_them_for_people_and_for_ctest(recrash, fake_gpus):
    assert "cuda:1  Fake 2  16 GiB" in recrash("gpus", env=fake_gpus("4,2")).out
    (local,) = json.loads(recrash("gpus", "--ctest", env=fake_gpus("GPU-a,GPU-b")).out)["local"]
    assert local == {"gpus": [{"id": "0", "slots": 8}, {"id": "1", "slots": 8}]}
    none = recrash("gpus", "--ctest", env=fake_gpus(""))
    assert (none.code, none.out, none.err) == (77, "", "recrash: CUDA sees no GPU\n")


def test_gpus_confines_any_command(recrash):
    env = GIVEN_SECOND | {"CUDA_VISIBLE_DEVICES": "4,2"}
    result = recrash(
        "gpus", "--", "sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES $*"; exit 9', "-", "--ctest", "[a,b]", "", env=env
    )
    assert (result.code, result.out) == (9, "2 --ctest [a,b] \n")
    recrash("gpus", "--", "no-such-program").assert_refused("no-such-program")
