"""Writes valid inputs for each fuzz target to start from. usage: seeds.py FOLDER"""

import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

ROOT = Path(__file__).parents[3]
TENSORS = {"input": torch.ones(1, 2, 2, 2).mT, "weight": torch.ones(2, dtype=torch.bfloat16), "stride": (1, 2.5, None)}
SPCONV_LINE = (
    "[Exception|implicit_gemm_pair]indices=torch.Size([2, 4]),bs=tensor(2, device='cuda:0'),ss=[ 2 9 9],"
    "algo=ConvAlgo.Native,ksize=[np.int64(3)],stride=[2],padding=[0],dilation=[1],subm=False,transpose=False"
)
PROCESS_END = """{"started": 1.5, "worker": true, "stopped_by": 7, "status": -11}
Fatal Python error: Segmentation fault

Current thread 0x00007f5c (most recent call first):
  File "a.py", line 2 in f"""
SANITIZER_XML = """<ComputeSanitizerOutput><record><kind>Precise</kind><level>Error</level><who><threadIdx><x>1</x>
<y>0</y><z>0</z></threadIdx></who><what><text>Invalid __global__ write of size 4 bytes</text><space>__global__</space>
<direction>write</direction><error>out of bounds</error>
<address>0x7f400</address></what><where><func>f&lt;int&gt;(int)</func><path>a.cu</path><line>2</line></where>
</record></ComputeSanitizerOutput>
========= Access to 0x7f400 is out of bounds
========= and is 1 bytes after the nearest allocation at 0x7f000 of size 1,024 bytes
========= ERROR SUMMARY: 1 error"""
WORKER_EVENTS = """{"event":"started","seconds":0}
{"event":"allocation","seconds":0,"id":1,"bytes":8,"made_by":""}
{"event":"launch","seconds":1,"kernel":"k","symbol":"void n::k<int>(int)","local_bytes":0,"local_bytes_basis":""}
{"event":"finished","seconds":2,"verdict":{"outcome":"ok","message":"","fault":null,"unavailable":false}}"""
PYTHON_EVENTS = """{"event":"loading","seconds":1}
{"event":"allocation","seconds":2,"id":-68719476736,"bytes":64,"made_by":""}
{"event":"started","seconds":2}
{"event":"stray_access","address":68719476900,"write":true,"found_late":false,"buffer":68719476736,\
"only_nearest":false,"function":"_Z1fv","file":"a.so"}
{"event":"release","seconds":3,"id":-68719476736}
{"event":"note","text":"a"}"""
KERNEL = """__device__ int count, *place = &count;
__global__ void k(int n) { __shared__ int s[8]; int own[9]; own[n] = s[n]; *place = own[count]; }"""


def written(save: Callable[[io.BytesIO], object]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def files(pattern: str) -> list[bytes]:
    return [file.read_bytes() for file in sorted(ROOT.glob(pattern))]


def saved_files() -> Iterator[bytes]:
    array = np.arange(8, dtype=">i4").reshape(2, 4)
    yield written(partial(torch.save, TENSORS))
    yield written(partial(torch.save, TENSORS, _use_new_zipfile_serialization=False))
    yield written(lambda file: np.save(file, array.T))
    yield written(lambda file: np.save(file, np.array([array, "text"], dtype=object)))
    yield written(lambda file: np.savez(file, indices=array, mode="strided"))
    yield safetensors.torch.save({"input": torch.ones(2, 2)}, {"stride": "2"})
    for protocol in (0, 2, 5):
        yield pickle.dumps({"indices": array, "other": torch.ones(2), "size": np.float32(2)}, protocol)


def captures() -> Iterator[bytes]:
    """Each also with spaces round its record's end, so that a value can change its length."""
    for file in files("harness/tests/samples/capture-v1/*/*.call"):
        length = int.from_bytes(file[16:24], "little")
        yield file
        yield file[:16] + (length + 100).to_bytes(8, "little") + file[24 : 1024 + length] + b" " * 400


def runs() -> Iterator[str]:
    run = json.loads((ROOT / "results/baseline/run.json").read_text())
    for cell in run["cells"][::8]:
        cell["memory"] |= {name: cell["memory"][name][:3] for name in ("curve", "launches")}
        yield json.dumps(run | {"cells": [cell], "shard": {"index": 1, "count": 1, "plan": "a"}})


def device_code() -> tuple[list[bytes], list[bytes]]:
    """PTX and fatbins from nvcc, and a kernel for every tenth form of instruction."""
    tests = ROOT / "emulators/virtual/tests"
    script = "from forms import FORMS; from kernel import module; print(*(module([f]) for f in FORMS[::10]), sep='\\0')"
    ptx = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tests / "instructions").split(b"\0")
    nvcc = shutil.which("nvcc", path=f"{os.environ.get('CUDA_HOME', '')}/bin") or shutil.which("nvcc")
    if nvcc is None:
        sys.exit("the seeds of the fatbin target need nvcc, in $CUDA_HOME/bin or on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "k.cu")).write_text(KERNEL)

        def compiled(*flags: str) -> bytes:
            subprocess.run([nvcc, "-lineinfo", *flags, source, "-o", Path(scratch, "out")], check=True)
            return Path(scratch, "out").read_bytes()

        modes = ("none", "speed", "size")
        binaries = [compiled("-fatbin", "-arch=sm_80", f"-compress-mode={mode}") for mode in modes]
        return [*ptx, compiled("-ptx")], [*binaries, compiled("-cubin")]


def main(folder: Path) -> None:
    call = '{"keywords":["n"],"gradients":[null],"values":{"v":{"tuple":[1]}},"tuples":["n"]}'
    rulebook = '{"batch_size":2,"spatial_shape":[4,9,9],"kernel_size":3,"mode":"strided"}'
    pickles = [written(partial(torch.save, each)) for each in (TENSORS, torch.nn.Linear(2, 2), [np.ones(2)])]
    ptx, fatbins = device_code()
    seeds: dict[str, Sequence[bytes | str]] = {
        "capture": list(captures()),
        "case_file": files("cases/**/*.toml"),
        "cuda_source": files("harness/tests/samples/extension/*.c*") + files("emulators/host/*.cu"),
        "fatbin": fatbins,
        "fixture_attributes": [
            f'mine\n{{"n":1}}\n["n","v"]\n{call}',
            f"sparse_rulebook\n{rulebook}",
            'deform_conv2d\n{"padding":[1,1]}',
            'mmcv_dynamic_voxelize\n{"voxel_size":[1,1,0.5],"coors_range":[0,0,0,4,4,4]}',
        ],
        "process_end": [PROCESS_END],
        "ptx": ptx,
        "python_events": [PYTHON_EVENTS],
        "python_text": [SPCONV_LINE, "{'a': (1, -2.5e3, True, None), \"b\": ['\\x41\\n']}"],
        "run": list(runs()),
        "saved_file": list(saved_files()),
        "suppression_file": ["# known\nrace sc*\nunwritten: src/scan.cu:10-12\r\naten::add # why\n"],
        "tool_output": [SANITIZER_XML, WORKER_EVENTS, "Function properties for _Z1kIiEvT_\n 8 bytes stack frame"],
        "torch_pickle": [zipfile.ZipFile(io.BytesIO(each)).read("archive/data.pkl") for each in pickles],
        "words": ["8.5 GiB", "2/8", "py:a.b:c", "0,GPU-a\n1\ngpus\nid:1,slots:8"],
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / target / f"seed{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)


main(Path(sys.argv[1]))
