"""A small file that asks for too much is refused, in little memory."""

import resource
import subprocess

import h5py
import pytest


def nested(file):
    group = file
    for _ in range(2000):
        group = group.create_group("g")


def virtual(file):
    layout = h5py.VirtualLayout((1, 1), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (1, 1))
    file.create_virtual_dataset("inputs/x", layout)


def declare(*shapes):
    return lambda file: [
        file.create_dataset(f"inputs/x{n}", shape, "f4", chunks=True) for n, shape in enumerate(shapes)
    ]


def recipe(file):
    attributes = {"generator": "uniform", "seed": 1, "shape": [2**30, 2**30], "dtype": "float32", "checksum": 0}
    file.create_group("inputs/x").attrs.update(attributes)


@pytest.fixture
def refusal(build, tmp_path):
    def run(*arguments):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

        command = [build / "bin/recrash", *arguments]
        done = subprocess.run(command, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True)
        assert done.returncode == 2
        return done.stderr

    return run


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (declare((2**20, 2**20)), "over the limit of 32 GiB"),
        (declare(*[(2**16, 2**17)] * 9), "over the limit of 256 GiB"),
        (declare((1,) * 9), "has 9 axes"),
        (recipe, "over the limit of 32 GiB"),
        (lambda file: file["inputs/cost"].attrs.update(storage_offset=2**40), "over the limit of 32 GiB"),
        (nested, "nested more than 32 deep"),
        (lambda file: file.attrs.update(params="[" * 100_000), "nested more than 8 deep"),
        (virtual, "in another file"),
        (lambda file: file.update({"inputs/x": h5py.ExternalLink("other.h5", "x")}), "links to another file"),
        (lambda file: file.update({"inputs/x": h5py.SoftLink("/inputs/x")}), "is damaged"),
    ],
)
def test_a_fixture(refusal, tiny, edit, cause):
    with h5py.File(tiny, "r+") as file:
        edit(file)
    assert cause in refusal("replay", tiny, "--out", "out")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a." * 200_000 + "a = 1", "over 1000 dots"), ("a = " + "[" * 200_000, "nested"), ("#" * (17 << 20), "16 MiB")],
    ids=["keys", "lists", "size"],
)
def test_a_case_file(refusal, tmp_path, text, cause):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/case.toml").write_text(text)
    assert cause in refusal("list", "--cases", ".")
