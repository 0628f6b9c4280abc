"""The tests in this folder start programs under `recrash run`. Those in its subfolders already run on a CUDA device."""

import dataclasses
import functools
import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
harness = runpy.run_path(str(HERE.parents[2] / "harness" / "conftest.py"))
without_gpu = harness["without_gpu"]
pytest_sessionfinish = harness["pytest_sessionfinish"]


@dataclasses.dataclass
class Ran:
    code: int
    out: str
    err: str
    cell: dict

    @property
    def finding(self):
        (only,) = self.cell["findings"]
        return only

    @property
    def notes(self):
        return self.cell["notes"]


@pytest.fixture
def run(tmp_path_factory):
    inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    # Triton keys its cache by a kernel's text, so an entry from another checkout would name that checkout's file.
    inherited["TRITON_CACHE_DIR"] = str(Path(os.environ["RECRASH_BUILD"], "triton"))

    def under_recrash(*command, options=(), before=(), env=None):
        out = tmp_path_factory.mktemp("run")
        recrash = Path(os.environ["RECRASH_BUILD"], "bin", "recrash")
        words = [*before, recrash, "run", "--out", out, *options, "--", *command]
        done = subprocess.run(words, capture_output=True, text=True, cwd=out, env=inherited | (env or {}), timeout=500)
        assert (out / "run.json").exists(), done.stderr
        return Ran(done.returncode, done.stdout, done.stderr, json.loads((out / "run.json").read_text())["cells"][0])

    return under_recrash


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    nvcc = shutil.which("nvcc", path=f"{os.environ.get('CUDA_HOME', '')}/bin") or shutil.which("nvcc")
    if not nvcc:
        pytest.skip("nvcc is neither in $CUDA_HOME/bin nor on PATH")

    @functools.cache
    def program(source, *flags):
        made = tmp_path_factory.mktemp("nvcc") / "program"
        subprocess.run(
            [nvcc, *(flags or ("-arch=sm_80", "-lineinfo", "-cudart=shared")), HERE / source, "-o", made], check=True
        )
        return made

    return program


@pytest.fixture
def marked():
    """The file:line that has a comment such as [fetch]."""

    def line(source, mark):
        (number,) = [
            n for n, text in enumerate((HERE / source).read_text().splitlines(), 1) if text.endswith(f" [{mark}]")
        ]
        return f"{HERE / source}:{number}"

    return line
