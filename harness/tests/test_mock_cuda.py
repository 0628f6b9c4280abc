"""The cuda device, and PyTorch's real allocator, on a mock of the CUDA runtime whose kernels do nothing."""

import pytest

MIB = 2**20
GIB = 2**30
ATTENTION = ("voxformer-stage2/control", "--impl", "fixed")


@pytest.fixture
def on_mock(replay, build):
    def run(*arguments, device="cuda", **settings):
        env = {f"MOCK_CUDA_{name.upper()}": str(value) for name, value in settings.items()}
        return replay(*arguments, device=device, env=env | {"LD_PRELOAD": str(build / "tests/libmock-cuda.so")})

    return run


def test_a_cell_names_the_gpu_and_sees_launches_poison_and_memory(on_mock):
    whole, small = on_mock(*ATTENTION, device="auto").cells
    assert (whole["device"], whole["gpu"], whole["memory_limit"]) == ("cuda", "Mock GPU", 16 * GIB)
    assert small["memory_limit"] == round(7.8 * GIB)
    assert whole["kernels"] == ["attention_forward"]
    assert whole["outcome"] == "mismatch"
    assert "output[0,0,0] was never written" in whole["message"]
    assert whole["notes"] == []  # the plain execution found the same
    assert whole["memory"]["basis"] == "measured"
    assert whole["memory"]["peak_reserved"] == 208 * MIB  # as the model has it


def test_the_limit_binds_pytorchs_pool(on_mock):
    enough, too_little = on_mock(*ATTENTION, "--memory", "724MiB,716MiB").cells
    assert (enough["outcome"], too_little["outcome"]) == ("mismatch", "out_of_memory")
    assert too_little["memory"]["lower_bound"]
    assert 0 < too_little["memory"]["peak_reserved"] < 208 * MIB


def test_the_limit_binds_the_drivers_local_memory(on_mock):
    kernel = "getSubMIndicePairsKernel"
    whole, small = on_mock(
        "centerpoint-indice/fault", "--impl", "original", "--gpu", "a100-80g,titan-v-12g", kernel=kernel, local=65536
    ).cells
    assert (whole["memory"]["driver_reserved"], whole["memory"]["local_bytes_per_thread"]) == (10 * GIB, 65536)
    assert (small["outcome"], small["status"], small["fault"]["kernel"]) == ("out_of_memory", "pass", kernel)
    assert small["memory"]["peak_reserved"] == 1470 * MIB  # as the model has it


def test_a_fault_is_blamed_on_its_kernel_though_upstream_only_prints_errors(on_mock):
    kernel = "ms_deformable_im2col_gpu_kernel"
    result = on_mock("voxformer-stage2/fault", "--memory", "8GiB", kernel=kernel, error=700)
    assert (result.outcomes, result.code) == ({"original": "illegal_access", "fixed": "rejected"}, 0)
    assert result.cell(impl="original")["fault"]["kernel"] == kernel


def test_a_write_to_the_slack_of_a_guarded_buffer_is_found(on_mock):
    (cell,) = on_mock(*ATTENTION, "--memory", "8GiB", kernel="attention_forward", stray=1).cells
    fault = cell["fault"]
    assert (cell["outcome"], fault["kernel"], fault["access"]) == ("illegal_access", "attention_forward", "write")
    assert fault["byte_offset"] == fault["buffer_bytes"] - 74 * MIB
    assert cell["notes"] == ["without guards the outcome was mismatch"]


def test_a_gpu_index_that_is_not_there_is_skipped(on_mock):
    result = on_mock(*ATTENTION, device="cuda:1")
    assert (result.code, result.cells[0]["message"]) == (77, "there is no cuda:1; 1 can be seen")
