"""What `cmake --install` gives works once it has been moved, and the checkout is out of sight."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, cached, in_own_mounts

CASE = "mmdet3d-empty-points"


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    first = tmp_path_factory.mktemp("install") / "first"
    subprocess.run([cached(build, "CMAKE_COMMAND"), "--install", build, "--prefix", first], check=True)
    moved = first.rename(first.with_name("a größer place"))
    yield moved
    shutil.rmtree(moved)


@pytest.fixture
def away(build, prefix, tmp_path):
    def run(*command):
        if Path(sys.executable).is_relative_to(ROOT) or Path(cached(build, "TORCH_INCLUDE")).is_relative_to(ROOT):
            pytest.skip("Python is in the checkout, and would be hidden with it")
        script = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
        env = {"PYTHONPATH": f"{prefix}/lib/recrash/python:{tmp_path}"}
        done = in_own_mounts(script, build, ROOT, *command, cwd=tmp_path, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_it_replays_a_case_by_name_into_the_current_folder(away, prefix, tmp_path):
    assert "ops/boxes/" in away(
        prefix / "bin/recrash", "replay", "embodiedscan-matcher/published-pair", "--device", "host"
    )
    (file,) = tmp_path.glob("results/*/run.json")
    run = json.loads(file.read_text())
    assert {cell["status"] for cell in run["cells"]} == {"pass"}
    assert (run["commit"] is not None) == (ROOT / ".git").exists()


def test_the_package_and_a_built_extension_work(away, prefix, tiny, tmp_path):
    (tmp_path / "small.cu").write_text("#include <cuda.h>\n__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); }")
    away(prefix / "bin/recrash", "build", "small.cu", "--name", "small", "--out", ".")
    (tmp_path / "mine.py").write_text(
        "import recrash, small, torch\nrun = lambda cost: torch.ops.recrash.linear_assignment(cost)"
    )
    away(
        prefix / "bin/recrash", "replay", tiny, "--device", "host", "--impl", "py:mine:run", "--python", sys.executable
    )


def test_it_carries_the_virtual_gpu_and_the_sources_of_atens_ops(away, prefix):
    count = "import ctypes; n = ctypes.c_int(); ctypes.CDLL(None).cudaGetDeviceCount(ctypes.byref(n)); print(n.value)"
    run = ["env", "-u", "CUDA_VISIBLE_DEVICES", prefix / "bin/recrash", "run", "--gpus", "2"]
    assert away(*run, "--", sys.executable, "-c", count) == "2\n"
    for file in ("aten/library.cpp", "aten/include/cuda_runtime_api.h", "library_work.hpp"):
        assert (prefix / "share/recrash/emulators/virtual" / file).is_file()


def test_another_project_links_the_ops_and_adds_a_case(away, build, prefix, tmp_path):
    shutil.copytree(ROOT / "harness/tests/samples/downstream", tmp_path / "project")
    cmake = cached(build, "CMAKE_COMMAND")
    options = [f"-D{name}={cached(build, name)}" for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM")]
    options += [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCASES={prefix}/share/recrash/cases/{CASE}"]
    away(cmake, "-S", "project", "-B", "b", "-G", cached(build, "CMAKE_GENERATOR"), *options)
    away(cmake, "--build", "b")
    assert re.search(r"100% tests passed.* out of 5", away(cached(build, "CMAKE_CTEST_COMMAND"), "--test-dir", "b"))
