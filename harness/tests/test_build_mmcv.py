"""All of the installed mmcv's CUDA sources, built as one extension. The first build is slow; later ones are cached."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import mmcv
import pytest
import torch
from mmcv_calls import CALLS, results

SOURCES = Path(mmcv.__file__).parent / "ops/csrc"
ON_THE_HOST = """
import sys, mmcv_host
sys.modules["mmcv._ext"] = mmcv_host
import mmcv_calls

def run(name, *inputs):
    return mmcv_calls.results(name, getattr(mmcv_calls, name), *inputs)
"""


@pytest.fixture(scope="module")
def folder(build):
    folder = build / "tests/mmcv"
    patterns = ("cuda/*.cu", "cuda/*.cpp", "*.cpp", "cpu/*.cpp")
    files = [file for pattern in patterns for file in sorted((SOURCES / "pytorch").glob(pattern))]
    options = [f"-I{SOURCES / each}" for each in ("common", "common/cuda", "pytorch")]
    command = ["build", *files, *options, "-DMMCV_WITH_CUDA", "--name", "mmcv_host", "--out", folder]
    subprocess.run([build / "bin/recrash", *command], check=True)
    (folder / "on_the_host.py").write_text(ON_THE_HOST)
    return folder


def test_every_cuda_file_is_in_the_module(folder):
    sources = json.loads((folder / "mmcv_host.recrash/module.json").read_text())["sources"]
    assert sum(source.endswith(".cu") for source in sources) == 58


@pytest.mark.parametrize("name", CALLS)
def test_an_op_matches_its_cpu_peer_with_no_alarm(folder, replay, write_fixture, name):
    torch.manual_seed(7)
    inputs = {f"input{index}": each for index, each in enumerate(CALLS[name].inputs())}
    wanted = results(name, CALLS[name].peer, *inputs.values())
    expected = {"output" if len(wanted) == 1 else f"output{index}": each for index, each in enumerate(wanted)}
    file = write_fixture("mmcv", inputs, {"name": name}, expected, arguments=["name", *inputs])
    with h5py.File(file, "r+") as saved:
        for key, each in expected.items():
            assert each.any()
            saved["expected"][key].attrs["tolerance"] = 1e-4 * each.abs().max().item() * each.is_floating_point()
    env = {"PYTHONPATH": f"{folder}:{Path(__file__).parent}", "PYTHONDONTWRITEBYTECODE": "1"}
    result = replay(file, "--impl", "py:on_the_host:run", "--python", sys.executable, env=env)
    assert result.run, result.err
    (cell,) = result.cells
    assert (cell["outcome"], cell["notes"]) == ("ok", []), (cell["message"], cell["fault"])
    assert cell["kernels"]
