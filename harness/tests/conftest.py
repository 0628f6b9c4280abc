"""End-to-end tests drive the built program, with fixtures that h5py writes."""

import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import h5py
import pytest

ROOT = Path(__file__).parents[2]


@dataclasses.dataclass
class Result:
    code: int
    out: str
    err: str
    run: dict | None

    @property
    def cells(self):
        return self.run["cells"]

    @property
    def outcomes(self):
        return {cell["impl"]: cell["outcome"] for cell in self.cells}

    def cell(self, **key):
        (cell,) = [cell for cell in self.cells if key.items() <= cell.items()]
        return cell

    def assert_refused(self, *words):
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self.err
        for word in words:
            assert str(word) in self.err


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["RECRASH_BUILD"])


def cached(build, name):
    return re.search(f"^{name}:[A-Z]+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


@pytest.fixture
def recrash(build, tmp_path):
    def run(*arguments, env=None):
        command = [build / "bin" / "recrash", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | (env or {}))
        return Result(done.returncode, done.stdout, done.stderr, None)

    return run


@pytest.fixture
def replay(recrash, tmp_path):
    def run(*arguments, device="host", env=None):
        saved = tmp_path / "out" / "run.json"
        saved.unlink(missing_ok=True)
        result = recrash("replay", *arguments, "--device", device, "--out", saved.parent, env=env)
        result.run = json.loads(saved.read_text()) if saved.exists() else None
        return result

    return run


@pytest.fixture
def write_fixture(tmp_path):
    def write(op, inputs, params=None, expected=None, name="mine.h5", arguments=None):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(tmp_path / name, "w") as file:
            file.attrs.update(format_version=1, op=op, origin="reconstructed")
            if params is not None:
                file.attrs["params"] = json.dumps(params)
            if arguments is not None:
                file.attrs["arguments"] = json.dumps(arguments)
            for group, tensors in {"inputs": inputs, "expected": expected or {}}.items():
                for key, value in tensors.items():
                    file[f"{group}/{key}"] = value
        return tmp_path / name

    return write


def in_own_mounts(script, *arguments, cwd, env):
    """Runs a shell script whose mounts no other process sees."""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
    if subprocess.run([*unshare, "mount -t tmpfs none ."], cwd=cwd, capture_output=True).returncode != 0:
        pytest.skip("this machine lets no test mount a file system of its own")
    command = [*unshare, script, "-", *arguments]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def as_program(script, file):
    file.write_text(
        f'#!/bin/sh\nexec {shlex.join([sys.executable, "-BS", str(Path(__file__).with_name(script))])} "$@"\n'
    )
    file.chmod(0o755)
    return str(file)


class FakeGpus:
    """Calling it gives the environment in which fake_gpu.py is the cuda worker."""

    def __init__(self, folder):
        self.log = folder / "jobs.log"
        self.name = uuid.uuid4().hex
        self.worker = as_program("fake_gpu.py", folder / "fake-gpu")

    def __call__(self, visible="0,1,2", **settings):
        settings = {"log": str(self.log), "name": self.name} | settings
        return {"RECRASH_CUDA_WORKER": self.worker, "CUDA_VISIBLE_DEVICES": visible, "FAKE_GPU": json.dumps(settings)}

    @property
    def jobs(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []


@pytest.fixture
def fake_gpus(tmp_path):
    fake = FakeGpus(tmp_path)
    yield fake
    for lock in Path("/tmp").glob(f"recrash-gpu-{fake.name}*.lock"):
        lock.unlink()


@pytest.fixture
def fake_sanitizer(tmp_path):
    program = as_program("fake_sanitizer.py", tmp_path / "compute-sanitizer")
    return lambda **settings: {"RECRASH_SANITIZER": program, "FAKE_SANITIZER": json.dumps(settings)}


@pytest.fixture
def tiny(write_fixture):
    return write_fixture("linear_assignment", {"cost": [[1.0]]}, name="tiny.h5")


@pytest.fixture
def baseline():
    """The committed run, to change at will."""
    return json.loads((ROOT / "results/baseline/run.json").read_text())


@pytest.fixture
def save(tmp_path):
    def write(run, name):
        (tmp_path / name).write_text(json.dumps(run))
        return tmp_path / name

    return write


def find(run, address, impl="fixed", gpu=None):
    """The first such cell."""
    cells = [cell for cell in run["cells"] if f"{cell['case']}/{cell['scenario']}" == address and cell["impl"] == impl]
    return next(cell for cell in cells if gpu in (None, cell["gpu"]))
