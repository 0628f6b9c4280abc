"""CUB, Thrust, cooperative groups and locks give right results, and no false alarm."""

import pytest

LIBRARIES = "programs/libraries.cu"


@pytest.mark.parametrize(
    "name", ["radix_sort", "scan", "merge_sort", "unique", "wide_tiles", "grid_barrier", "lock", "end_pointer"]
)
def test_the_result_is_right(run, compiled, name):
    ran = run(compiled(LIBRARIES), name)
    assert (ran.code, ran.out) == (0, "right\nend: cudaSuccess\n"), ran.err


def test_a_managed_variable_and_printf(run, compiled):
    assert (
        run(compiled(LIBRARIES), "managed_and_printf").out == "7  0.50 text 1099511627776%\nright\nend: cudaSuccess\n"
    )


def test_products_are_fused_where_ptxas_fuses_them(run, compiled):
    """The signs are those of the FFMA instructions in this kernel's machine code for sm_80, from CUDA 13.0."""
    assert run(compiled("programs/contraction.cu")).out.split() == ["1", "-1", "0", "-1", "0"]


def test_the_card_describes_its_profile(run, compiled):
    ran = run(compiled(LIBRARIES), "properties", options=("--gpu", "l4-24g"))
    assert ran.out.splitlines()[:2] == ["right", f"recrash virtual l4-24g sm_89 58 x 1536 {99 * 1024}"]
