"""fit -- COMMAND, on the virtual GPU."""

import json
import os
import textwrap

import pytest

CUDA_PYTHON = os.environ.get("RECRASH_CUDA_PYTHON")
needs_cuda_python = pytest.mark.skipif(not CUDA_PYTHON, reason="RECRASH_CUDA_PYTHON names no Python for CUDA")

RESNET = """
import torchvision
model = torchvision.models.resnet50().cuda()
optimiser = torch.optim.AdamW(model.parameters())
for _ in range(2):
    optimiser.zero_grad()
    model(torch.randn(batch, 3, 128, 128).cuda()).sum().backward()
    optimiser.step()
count = lambda tensors: sum(each.nbytes for each in tensors if each.is_cuda)
json.dump({"peak": torch.cuda.max_memory_allocated(), "weights": count(model.state_dict().values()),
           "gradients": count(each.grad for each in model.parameters()),
           "optimiser": count(each for state in optimiser.state.values() for each in state.values())},
          open(f"{batch}.json", "w"))
"""


@pytest.fixture
def fit(recrash, tmp_path):
    def run(job, *options, env=None):
        (tmp_path / "train.py").write_text(
            "import json, sys, torch\nbatch = int(sys.argv[1][8:])\n" + textwrap.dedent(job)
        )
        return recrash("fit", *options, "--", CUDA_PYTHON, "train.py", "--batch={batch}", env=env)

    return run


def fits_in(result):
    assert result.code == 0, result.err
    return json.loads(result.out)["fits"]


@needs_cuda_python
def test_resnet50_with_adamw_agrees_with_pytorchs_own_count(fit, tmp_path):
    (found,) = fits_in(fit(RESNET, "--gpu", "t4-16g", "--json", "--max-batch", "4", "--steps", "0"))
    for run in found["runs"]:
        own = json.loads((tmp_path / f"{run['batch']}.json").read_text())
        assert run["peak_allocated"] == pytest.approx(own.pop("peak"), rel=0.05)
        assert {name: found["peak"][name] for name in own} == pytest.approx(own, rel=0.05)
    assert (found["checked"], found["largest_run"], len(found["runs"])) == (False, 4, 2)
    assert sum(found["peak"].values()) == found["least_memory"] <= found["memory_limit"]


@needs_cuda_python
def test_the_answer_is_checked_and_a_caught_error_counts_and_the_job_is_stopped(fit, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import builtins; builtins.MINE = 1")
    job = """
        optimiser = torch.optim.SGD([torch.ones(MINE, device="cuda", requires_grad=True)], lr=1)
        try:
            while True:
                try:
                    torch.empty(batch, 2**30, dtype=torch.uint8, device="cuda")
                except torch.OutOfMemoryError:
                    pass
                optimiser.step()
        finally:
            open("checkpoint", "w")"""
    t4, l4 = fits_in(fit(job, "--gpu", "t4-16g,l4-24g", "--json", env={"PYTHONPATH": "site"}))
    for found in (t4, l4):
        largest = (found["memory_limit"] - found["peak"]["context"] - 2**21) // 2**30
        assert (found["largest_batch"], found["checked"], found["stopped_by"]["outcome"]) == (
            largest,
            True,
            "out_of_memory",
        )
    assert not (tmp_path / "checkpoint").exists()


@needs_cuda_python
def test_a_fault_that_comes_before_memory_runs_out_is_what_stops_it(fit):
    job = """
        import torchvision
        images = torch.ones(min(batch, 3), 1, 8, 8).cuda()
        torchvision.ops.roi_align(images, torch.tensor([[batch - 1, 1, 1, 7, 7.0]]).cuda(), 2).sum().item()"""
    result = fit(job, "--gpu", "t4-16g")
    assert result.out.splitlines()[1].split(maxsplit=3)[3].split() == ["3", "illegal_access,", "not", "memory"]
    assert "roi_align_forward_kernel_impl" in result.out
    assert "scratch" in result.out


@needs_cuda_python
def test_an_optimiser_that_steps_less_often_is_waited_for(fit):
    job = """
        weights = [torch.ones(size, device="cuda", requires_grad=True) for size in (1, 2**20)]
        often, seldom = torch.optim.SGD(weights[:1], lr=1), torch.optim.Adam(weights[1:])
        for step in range(1, 1000):
            often.step()
            if step % 5 == 0:
                weights[1].sum().backward()
                seldom.step()"""
    (found,) = fits_in(fit(job, "--json", "--max-batch", "1"))
    assert found["peak"]["optimiser"] == 2 * 2**22


@needs_cuda_python
def test_a_command_that_never_works_shows_its_own_words(fit):
    result = fit("sys.exit('no such dataset')")
    assert (result.code, result.out, "no such dataset" in result.err) == (2, "", True)


def test_wrong_usage_is_refused(recrash):
    recrash("fit", "--", "python", "train.py", "--batch", "8").assert_refused("{batch}")
    recrash("fit", "--impl", "fixed", "--", "true", "{batch}").assert_refused("--impl")
    result = recrash("fit", "--", "true", "[{batch}]")
    assert (result.code, "no process used the virtual GPU" in result.err) == (2, True)
