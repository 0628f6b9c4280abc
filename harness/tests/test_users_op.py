import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from conftest import ROOT

X = np.arange(5, dtype="f4")


@pytest.fixture(autouse=True)
def my_ops(tmp_path):
    shutil.copy(Path(__file__).with_name("scripts") / "my_ops.py", tmp_path)


@pytest.fixture
def own(write_fixture):
    def write(inputs=None, **more):
        file = write_fixture("mine", inputs or {"x": X}, **more)
        with h5py.File(file, "a") as opened:
            opened.attrs["arguments"] = json.dumps([name for name in inputs or ["x"] if name != "grad_output"])
        return file

    return write


@pytest.fixture(params=["host", "cuda"])
def device(request, without_gpu):
    if request.param == "cuda" and not torch.cuda.is_available():
        without_gpu("PyTorch can use no GPU")
    return request.param


def impls(*names):
    return "--impl", ",".join(f"py:my_ops:{name}" for name in names)


def convolution(groups=1, deform_groups=1, **shapes):
    shapes |= {"input": (2, 4, 7, 6), "offset": (2, 18 * deform_groups, 7, 6), "weight": (6, 4 // groups, 3, 3)}
    random = np.random.default_rng(1)
    return {name: random.normal(size=shape).astype("f4") for name, shape in shapes.items()}


def test_torchvision_is_judged_and_recorded_like_the_fixed_op(replay, write_fixture, device):
    pytest.importorskip("torchvision")
    inputs = convolution(2, 2, mask=(2, 18, 7, 6), bias=(6,))
    forward = write_fixture("deform_conv2d", inputs, {"padding": 1}, name="forward.h5")
    inputs["grad_output"] = np.ones((2, 6, 7, 6), "f4")
    backward = write_fixture("deform_conv2d", inputs, {"padding": 1}, name="backward.h5")
    impl = "py:torchvision.ops:deform_conv2d"
    result = replay(forward, backward, "--impl", impl, "--python", sys.executable, device=device)
    assert (result.code, [cell["outcome"] for cell in result.cells]) == (0, ["ok", "ok"]), result.out
    cell = result.cell(case="backward", impl=impl)
    assert "matches the reference" in cell["message"]
    assert "grad_mask" in cell["message"]
    assert cell["memory"]["peak_allocated"] > sum(array.nbytes for array in inputs.values())
    assert f"--python {sys.executable}" in cell["command"]
    assert result.run["environment"]["python_torch"] == torch.__version__


def test_mmcv_gets_the_groups_that_follow_from_the_shapes(replay, write_fixture):
    pytest.importorskip("mmcv")
    result = replay(
        write_fixture("deform_conv2d", convolution(2, 2), {"padding": 1}), "--impl", "py:mmcv.ops:deform_conv2d"
    )
    assert (result.code, result.cells[0]["outcome"]) == (0, "ok"), result.out


def test_a_wrong_or_missing_result_is_a_mismatch(replay, write_fixture):
    inputs = convolution()
    wrong = write_fixture("deform_conv2d", inputs, {"padding": 1}, name="wrong.h5")
    right = write_fixture("deform_conv2d", inputs | {"offset": 0 * inputs["offset"]}, {"padding": 1}, name="right.h5")
    result = replay(wrong, right, *impls("convolve"))
    assert (result.code, [cell["outcome"] for cell in result.cells]) == (1, ["mismatch", "ok"])
    result = replay("embodiedscan-matcher/published-pair", *impls("only_the_iou"))
    assert "returned no iou" in result.cells[0]["message"]


def test_stray_accesses_are_seen_in_every_supported_python(replay, own, python):
    result = replay(own(), *impls("writes_one_more", "reads_what_was_freed", "double"), "--python", python)
    over, freed, sound = result.cells
    assert [cell["outcome"] for cell in result.cells] == ["illegal_access", "illegal_access", "ok"]
    assert [over["fault"][key] for key in ("access", "buffer_bytes", "byte_offset")] == ["write", 20, 20]
    assert (freed["fault"]["access"], freed["fault"]["cause"]) == ("read", "the buffer had been freed")
    assert Path(freed["fault"]["source"]).name.startswith("my_ops.py:")
    assert sound["memory"]["peak_allocated"] >= 1024


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("leaves_one_unwritten", "mismatch", "output[0] was never written"),
        ("makes_nan", "mismatch", "every input is finite"),
        ("refuses", "rejected", "ValueError: x must be <even>"),
        ("reports_an_illegal_access", "illegal_access", "was encountered"),
        ("aborts", "crashed", "signal 6 (Aborted) during the op; it last said: giving up"),
    ],
)
def test_each_way_to_fail_has_its_outcome(replay, own, name, outcome, words):
    (cell,) = replay(own(), *impls(name)).cells
    assert (cell["outcome"], cell["status"]) == (outcome, "fail")
    assert words in cell["message"]


def test_a_hang_is_stopped_and_leaves_no_process(replay, own, tmp_path):
    assert replay(own(), *impls("hangs"), "--timeout", "1").cells[0]["outcome"] == "timeout"
    assert not [link for link in Path("/proc").glob("[0-9]*/cwd") if link.exists() and link.resolve() == tmp_path]


def test_memory_is_modelled_for_each_limit(replay, own):
    result = replay(own(), *impls("takes_much"), "--memory", "560MiB,600MiB")
    assert [cell["outcome"] for cell in result.cells] == ["out_of_memory", "ok"]


def test_a_limit_holds_on_each_device(replay, own, device):
    options = *impls("takes_a_gibibyte"), "--memory", "1GiB,3GiB", "--python", sys.executable
    result = replay(own(), *options, device=device)
    assert [cell["outcome"] for cell in result.cells] == ["out_of_memory", "ok"], result.out
    assert 2**30 <= result.cells[1]["memory"]["peak_allocated"] < 2**30 + 2**20


def test_known_results_judge_a_users_op_forward_and_backward(replay, own, device):
    files = [
        own(expected={"output": 2 * X}, name="a.h5"),
        own(expected={"output": 2 * X + 0.01}, name="b.h5"),
        own({"x": X, "grad_output": X}, expected={"grad_x": 2 * X}, name="c.h5"),
    ]
    result = replay(*files, *impls("double"), "--python", sys.executable, device=device)
    assert [cell["outcome"] for cell in result.cells] == ["ok", "mismatch", "ok"], result.out


def test_what_cannot_be_called_is_bad_input(replay, own, write_fixture):
    replay(own()).assert_refused("unknown op 'mine'", "--impl py:module:function")
    replay(own(), "--impl", "py:my_ops.double").assert_refused("must be py:module:function")
    replay(own(), *impls("double"), "--python", "absent").assert_refused("no Python 'absent'")
    replay(own(), "--impl", "fixed", "--python", "python").assert_refused("--python is for")
    padded = write_fixture("deform_conv2d", convolution(), {"padding": 1}, name="padded.h5")
    for arguments, words in (
        ((own(), *impls("absent")), "has no attribute 'absent'"),
        ((own(), *impls("double"), "--python", "true"), "ended before it had loaded"),
        ((padded, *impls("convolve_unpadded")), "unexpected keyword argument 'padding'"),
    ):
        result = replay(*arguments)
        assert (result.code, words in result.err) == (2, True), result.err


def test_a_case_file_alone_never_runs_what_it_names(replay, own, tmp_path):
    (tmp_path / "cases/c").mkdir(parents=True)
    (tmp_path / "marks.py").write_text("open('ran', 'w').close()\ndef f(x): raise ValueError")
    own(name="cases/c/f.h5")
    scenario = '[scenario.s]\nfixture = "f.h5"\nexpect."py:marks:f".outcome = "rejected"'
    (tmp_path / "cases/c/case.toml").write_text(f'format_version = 1\ntitle = "t"\n{scenario}')
    replay("c", "--cases", "cases").assert_refused("--impl py:marks:f")
    assert replay("--all", "--cases", "cases").code == 77
    assert not (tmp_path / "ran").exists()
    assert replay("c", "--cases", "cases", "--impl", "py:marks:f").code == 0
    assert (tmp_path / "ran").exists()


def test_a_python_that_cannot_use_the_gpu_skips(replay, own, fake_gpus):
    if torch.version.cuda:
        pytest.skip("this PyTorch is built for CUDA")
    result = replay(own(), *impls("double"), device="cuda", env=fake_gpus())
    assert (result.code, "can use no GPU" in result.cells[0]["message"]) == (77, True)


def test_on_a_gpu_the_surplus_is_held_and_no_peak_falls_between_samples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "harness/python/worker")
    import recrash_devices

    class Driver:
        free = 100 << 21

        def free_bytes(self):
            return Driver.free

        def hold(self, count):
            Driver.free -= count

    figures = {f"{kind}_bytes.all.{when}": 0 for kind in ("allocated", "reserved") for when in ("current", "peak")}
    monkeypatch.setattr(recrash_devices, "_Driver", Driver)
    monkeypatch.setattr(torch.cuda, "memory_stats", figures.copy)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: figures["reserved_bytes.all.current"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA A100")
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda: None)
    sent = []
    monkeypatch.setattr(recrash_devices.events, "send", lambda event, **fields: sent.append((event, fields)))
    with recrash_devices.watch("cuda", 10 << 21):
        assert Driver.free == 10 << 21
        figures.update({"allocated_bytes.all.peak": 7, "reserved_bytes.all.peak": 2 << 21})
        figures["reserved_bytes.all.current"] = 2 << 21
        Driver.free -= 5 << 21
    curve = [list(fields.values()) for event, fields in sent if event == "measurement"]
    assert (max(point[0] for point in curve), curve[-1]) == (7, [0, 2 << 21, 3 << 21])
