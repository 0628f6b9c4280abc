"""The command that compiles ATen's ops, with a script for its compiler and a PyTorch of empty files."""

import json
import shutil
import subprocess

import pytest
from conftest import ROOT

COMPILER = """#!/bin/sh
echo run >> "$0.log"
if [ -e "$0.fails" ]; then echo "library.cpp:3: error: no such op" && exit 1; fi
for last; do :; done
sleep 0.3 && echo library > "$last"
"""


@pytest.fixture
def builder(build, tmp_path):
    """An installed copy, whose sources and compiler can be changed."""
    programs, data, torch = (tmp_path / name for name in ("libexec/recrash", "share/recrash", "torch"))
    for folder in (programs, torch / "lib", torch / "include/torch/headeronly"):
        folder.mkdir(parents=True)
    shutil.copytree(ROOT / "emulators/virtual/aten", data / "emulators/virtual/aten")
    shutil.copy(ROOT / "emulators/virtual/library_work.hpp", data / "emulators/virtual")
    (data / "toolchain.json").write_text(json.dumps({"compiler": str(tmp_path / "g++")}))
    (tmp_path / "g++").write_text(COMPILER)
    (tmp_path / "g++").chmod(0o755)
    for name in ("torch_cpu", "torch_cuda", "c10", "c10_cuda", "stdc++"):
        (torch / f"lib/lib{name}.so").touch()
    set_version(tmp_path, 11)
    program = shutil.copy(build / "bin/recrash", programs)
    command = [program, "__build-aten", tmp_path / "cache", torch / "lib/libtorch_cuda.so", torch / "lib/libstdc++.so"]
    return lambda: subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def set_version(folder, minor):
    text = f"#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR {minor}\n"
    (folder / "torch/include/torch/headeronly/version.h").write_text(text)


def test_ranks_that_start_together_compile_once(builder, tmp_path):
    libraries, said = zip(*(rank.communicate() for rank in [builder() for _ in range(4)]), strict=True)
    (library,) = set(libraries)
    assert library.startswith(f"{tmp_path}/cache/aten/2.11-")
    assert ((tmp_path / "g++.log").read_text(), "".join(said).count("compiling")) == ("run\n", 1)


def test_it_compiles_again_for_other_sources_or_another_pytorch(builder, tmp_path):
    source = tmp_path / "share/recrash/emulators/virtual/aten/library.cpp"
    first = builder().communicate()[0]
    source.touch()
    assert builder().communicate() == (first, "")
    source.write_text("edited")
    second = builder().communicate()[0]
    (tmp_path / "torch/lib/libtorch_cpu.so").write_text("upgraded")
    assert len({first, second, builder().communicate()[0]}) == 3


def test_each_failure_says_why_and_leaves_no_library(builder, tmp_path):
    def refusal():
        process = builder()
        out, err = process.communicate()
        assert (process.returncode, out, list(tmp_path.glob("cache/aten/*.so*"))) == (2, "", [])
        return err

    (tmp_path / "g++.fails").touch()
    assert "error: no such op" in refusal()
    set_version(tmp_path, 4)
    assert "runs PyTorch 2.10 and 2.11, but the one in" in refusal()
    shutil.rmtree(tmp_path / "torch/include")
    assert "no C++ headers" in refusal()
