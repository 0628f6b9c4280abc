"""triage on small jobs: how calls are found, and what does and does not make one guilty."""

import os
import subprocess
import sys
import textwrap

import h5py
import pytest
from triage_jobs import build_cell_counts, rows_of

CUDA_PYTHON = os.environ.get("RECRASH_CUDA_PYTHON")
needs_cuda_python = pytest.mark.skipif(not CUDA_PYTHON, reason="RECRASH_CUDA_PYTHON names no Python for CUDA")

OPS = """
import ctypes, os, torch

def count_at(cells, side):
    import cell_counts
    counts = torch.zeros(side)
    cell_counts.count_at(cells.data_ptr(), len(cells), counts.data_ptr())
    return counts

def count_by_ctypes(cells, side):
    counts, at = torch.zeros(side), lambda tensor: ctypes.c_void_p(tensor.data_ptr())
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "cell_counts.so"))
    library.count_cells(at(cells), ctypes.c_long(len(cells)), at(counts))
    return counts

def checked(x):
    if x.min() < 0:
        raise ValueError("x is negative")
    return x + 1

def root(x, most=9):
    return x.clamp(max=most).sqrt()

TABLE = []

def from_table(x):
    return x + ctypes.string_at(TABLE[0].data_ptr() if TABLE else 8, 1)[0]

def with_hooks(x):
    return x + len([hook() for hook in TABLE])

class Model(torch.nn.Module):
    def forward(self, x):
        return x * self.training
"""
WILD = "torch.tensor([1, 2, 2**40, 3])"


@pytest.fixture
def triage(recrash, tmp_path):
    """The job lives in a folder of its own, from which triage is not run."""
    build_cell_counts(tmp_path / "src")
    (tmp_path / "src/ops.py").write_text(OPS)

    def run(job, *options, code=0, python=sys.executable, before=(), then=()):
        (tmp_path / "src/train.py").write_text("import os, sys, torch, ops\n" + textwrap.dedent(job))
        recrash(
            *before,
            "capture",
            "--python",
            python,
            "--out",
            "calls",
            *options,
            "src/train.py",
            env={"CUDA_VISIBLE_DEVICES": "0" if before else ""},
        )
        return rows_of(recrash("triage", "calls", "--out", "found", *then), code)

    return run


def replayed(rows, folder):
    return subprocess.run(rows["replay"], shell=True, cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("function", ["count_at", "count_by_ctypes"])
def test_a_call_that_is_given_addresses_is_blamed_on_the_function_that_has_the_tensors(triage, tmp_path, function):
    rows = triage(f"ops.{function}({WILD}, 8)")
    assert rows["guilty"] == f"rank0/0 ops:{function}, in step 0"
    assert "illegal_access" in replayed(rows, tmp_path)


@pytest.mark.parametrize("cell", [-1, 10])
def test_adding_to_a_float_just_outside_a_tensor_is_seen(triage, cell):
    rows = triage(f"import cell_counts\ncell_counts.count(torch.tensor([3, {cell}]), torch.zeros(10))")
    assert (rows["fault"][:14], "writes" in rows["fault"]) == ("illegal_access", True)


def test_a_call_that_crashes_only_for_want_of_state_does_not_hide_the_guilty_one(triage):
    job = f"ops.TABLE.append(torch.ones(1))\nops.from_table(torch.ones(1))\nops.count_at({WILD}, 8)"
    rows = triage(job, "--watch", "ops:from_table,extensions")
    assert ("ops:count_at" in rows["guilty"], "lack some state" in rows["not checked"]) == (True, True)


@pytest.mark.parametrize(
    ("job", "repair"),
    [
        ("torch.ones(50, 30)[torch.tensor([8, 3]), torch.tensor([30, 2])] = 0", "with index.1[0] = 29, not 30"),
        ("torch.nn.Embedding(10, 4)(torch.tensor([[1, 9, 10, 2]]))", "with input[0,2] = 9, not 10"),
    ],
)
def test_shrinking_leaves_the_same_number_at_fault(triage, job, repair):
    assert triage(job, "--aten")["nearest passing"] == repair


def test_healthy_calls_with_enums_objects_and_nan_are_clean(triage):
    pytest.importorskip("spconv")
    job = """
        import spconv.pytorch as spconv
        voxels = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2]], dtype=torch.int32)
        spconv.SubMConv3d(2, 4, 3)(spconv.SparseConvTensor(torch.ones(2, 2), voxels, [4, 4, 4], 1))
        x = torch.ones(3)
        x[x > 0] = float("nan")"""
    assert triage(job, "--aten", code=1)["guilty"].startswith("none found")


def test_an_extension_that_was_loaded_by_its_path_is_replayed_by_it(triage, tmp_path):
    build_cell_counts(tmp_path / "cache")
    rows = triage(f"""
        import importlib.util
        spec = importlib.util.spec_from_file_location("cell_counts", "cache/cell_counts.so")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.count({WILD}, torch.zeros(8))""")
    assert f"{tmp_path}/cache/cell_counts.so:count" in rows["guilty"]
    assert "illegal_access" in replayed(rows, tmp_path)


def test_an_op_in_a_compiled_graph_is_found_and_an_innocent_row_is_never_blamed(triage, tmp_path):
    rows = triage("""
        import torchvision
        align = torch.compile(lambda x, rois: torchvision.ops.roi_align(x + 1, rois, 2), backend="aot_eager")
        rois = torch.tensor([[image, 1, 1, 7, 7.0] for image in (3, 9, 50_000, 0)])
        align(torch.ones(12, 3, 8, 8), rois)""")
    assert "torchvision:torch.ops.torchvision.roi_align" in rows["guilty"]
    with h5py.File(tmp_path / "found/guilty.h5") as file:
        assert file["inputs/rois"][:, 0].tolist() == [50_000]


def test_a_spawned_rank_that_compiles_is_followed(triage):
    rows = triage("""
        import torchvision
        def work(rank):
            align = torch.compile(lambda x, rois: torchvision.ops.roi_align(x + 1, rois, 2), backend="eager")
            align(torch.ones(1, 3, 8, 8), torch.tensor([[rank * 9e6, 1, 1, 7, 7]]))
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)""")
    assert ("SIGSEGV" in rows["job"], "roi_align" in rows["guilty"]) == (True, True)


@pytest.mark.parametrize("ending", ["", "raise KeyError('later')", "os.abort()"])
def test_an_exception_that_the_job_caught_is_not_guilty(triage, ending):
    job = f"""
        try:
            ops.checked(-torch.ones(2))
        except ValueError:
            {"ops.checked(torch.ones(2))" if "abort" in ending else "pass"}
        {ending}"""
    assert "none found" in triage(job, "--watch", "ops:checked", code=1)["guilty"]


def test_an_exception_in_a_loaders_worker_is_guilty(triage, python):
    job = """
        samples = [torch.ones(1), -torch.ones(1)]
        list(torch.utils.data.DataLoader(samples, num_workers=1, collate_fn=lambda x: ops.checked(x[0])))"""
    assert triage(job, "--watch", "ops:checked", python=python)["fault"] == "rejected: ValueError: x is negative"


def test_an_infinite_number_among_the_arguments_does_not_excuse_a_nan(triage):
    rows = triage("ops.root(torch.tensor([1.0, -4.0]), float('inf'))", "--watch", "ops:root")
    assert rows["fault"].startswith("mismatch")


def test_it_says_if_the_call_that_the_job_died_in_is_clean(triage):
    job = "ops.TABLE.append(os.abort)\nops.with_hooks(torch.ones(1))"
    assert "the job ended in rank0/0" in triage(job, "--watch", "ops:with_hooks", code=1)["note"]


def test_a_new_nan_is_guilty_only_if_nothing_crashes(triage):
    job = "ops.root(torch.tensor([1.0, -4.0]))\n"
    assert "ops:root" in triage(job, "--watch", "ops:root")["guilty"]
    rows = triage(job + f"ops.count_at({WILD}, 8)", "--watch", "ops:root,extensions")
    assert ("ops:count_at" in rows["guilty"], "ops:root" in rows["earlier"]) == (True, True)


@pytest.mark.parametrize(
    ("job", "options", "why"),
    [
        ("ops.Model()(torch.ones(2))", ["--watch", "ops:Model"], "NoneType"),
        ("ops.root(torch.ones(9000))", ["--watch", "ops:root", "--light"], "not all of its values"),
        ("def f(x): return x + 1\nf(torch.ones(1))", ["--watch", "train:f"], "would start the job"),
        (
            "import cell_counts\nx = torch.zeros(2**20).long()\ncell_counts.count_at(x.data_ptr(), 1, x.data_ptr())",
            ["--watch", "cell_counts:count_at"],
            "given an address",
        ),
    ],
)
def test_a_call_that_cannot_be_checked_is_neither_guilty_nor_clean(triage, job, options, why):
    rows = triage(job + "\nos.abort()", *options, code=2)
    assert (why in rows["not checked"], rows["guilty"][:18]) == (True, "none found: 0 of 1")


def test_calls_that_the_ring_let_go_are_owned_up_to(triage):
    rows = triage("[ops.root(torch.ones(1)) for _ in range(7)]", "--watch", "ops:root", "--keep", "2", code=1)
    assert "anything but ops:root" in rows["not watched"]
    assert "had 5 calls more" in rows["not watched"]


def test_bad_input_is_refused(recrash, tmp_path):
    recrash("triage", "absent").assert_refused("absent")
    recrash("triage", tmp_path).assert_refused("holds no captured call")
    recrash("triage", tmp_path, "--device", "gpu").assert_refused("unknown device")


@needs_cuda_python
def test_a_gpus_call_is_replayed_on_the_virtual_one_in_the_jobs_own_python(triage, build):
    job = """
        import torchvision
        x = torch.ones(2, 3, 8, 8).cuda()
        for image in (0, 1, 2, 0):
            torchvision.ops.roi_align(x, torch.tensor([[0, 1, 1, 7, 7.0], [image, 1, 1, 7, 7]]).cuda(), 2)
        x.sum().item()"""
    rows = triage(job, python=CUDA_PYTHON, before=("run", "--", build / "bin/recrash"))
    assert rows["guilty"].startswith("rank0/2 torchvision.ops.roi_align:roi_align")
    assert rows["fault"].startswith("illegal_access: roi_align_forward_kernel_impl reads")
    assert ("--device virtual" in rows["replay"], CUDA_PYTHON in rows["replay"]) == (True, True)


@needs_cuda_python
def test_a_gpus_call_is_not_cleared_by_its_cpu_code(triage, build):
    on_gpu = {"python": CUDA_PYTHON, "before": ("run", "--", build / "bin/recrash")}
    without_cuda = "--python", sys.executable
    if subprocess.run([sys.executable, "-c", "import torch; assert torch.version.cuda is None"]).returncode != 0:
        pytest.skip("this Python's PyTorch can use the virtual GPU")
    rows = triage("ops.root(torch.ones(2).cuda())", "--watch", "ops:root", code=2, then=without_cuda, **on_gpu)
    assert "says nothing of its kernels" in rows["not checked"]


@needs_cuda_python
@pytest.mark.parametrize(
    ("job", "code"),
    [
        ("near = torch.cdist(*torch.ones(2, 7000, 3).cuda())\nmore = torch.empty(2**25, device='cuda')", 0),
        ("leak = torch.empty(70 * 2**20, device='cuda')\nnear = torch.cdist(*torch.ones(2, 2400, 3).cuda())", 1),
        (
            "leak = []\nwhile True: torch.cdist(*torch.ones(2, 4000, 3).cuda()); leak.append(torch.ones(2**23).cuda())",
            1,
        ),
    ],
)
def test_memory_is_blamed_on_the_call_that_took_it_and_not_on_the_last_straw(triage, build, job, code):
    rows = triage(job, code=code, python=CUDA_PYTHON, before=("run", "--memory", "812MiB", "--", build / "bin/recrash"))
    assert rows["held by"].split()[2].rstrip(",") == ("leak" if code else "near")
    assert ("torch.functional:cdist" in rows["guilty"]) == (code == 0)
