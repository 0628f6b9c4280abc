"""Reads of unwritten memory, each beside its clean twin, in a program that real nvcc compiles."""

import pytest

UNWRITTEN = "programs/unwritten.cu"
FIRST = "the kernel's argument 1"

# The load's line, buffer and byte; and what its value decides, at which line.
HAZARDS = {
    "fmaxf": ("largest", FIRST, 124, "output", "largest"),
    "large": ("largest", FIRST, 4 * (2**21 + 1000), "output", "largest"),
    "atomic": ("count", FIRST, 0, "output", "count"),
    "bit": ("bit", FIRST, 0, "output", "bit"),
    "address": ("index", FIRST, 20, "address", "look up"),
    "branch": ("flag", FIRST, 0, "branch", "announce"),
    "shared": ("slot", "the shared array slots", 200, "output", "block sum"),
    "bins": ("bin", "the shared array bins", 0, "output", "bins"),
    "left_over": ("left over", "the shared array value", 0, "output", "left over"),
    "local": ("own", "a per-thread array", 36, "output", "own result"),
    "fetched": ("copy", FIRST, 120, "output", None),
    "memcpy": ("largest", FIRST, 124, "output", "largest"),
    "padding": ("padded", FIRST, 5, "output", "field"),
    "halves": ("pair", FIRST, 2, "output", "half"),
    "ballot": ("voter", FIRST, 32, "output", "votes"),
    "product": ("rows", FIRST, 160, "output", "product"),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_a_value_that_decides_something_is_found(run, compiled, marked, name):
    load, buffer, offset, decision, use = HAZARDS[name]
    ran = run(compiled(UNWRITTEN), name)
    assert (ran.code, ran.out, ran.finding["outcome"]) == (1, "end: cudaSuccess\n", "unwritten_read")
    fault = ran.finding["fault"]
    assert (fault["source"], fault["buffer"], fault["byte_offset"]) == (marked(UNWRITTEN, load), buffer, offset)
    assert (fault["other"]["access"], fault["other"]["source"]) == (decision, use and marked(UNWRITTEN, use))


@pytest.mark.parametrize("name", [*HAZARDS, "point", "fields"])
def test_its_twin_is_clean(run, compiled, name):
    ran = run(compiled(UNWRITTEN), f"{name}_right")
    assert (ran.code, ran.out) == (0, "end: cudaSuccess\n"), ran.err


@pytest.mark.parametrize(
    ("name", "words"), [("fmaxf", "cudaMalloc"), ("shared", "shared memory"), ("local", "local array")]
)
def test_it_says_where_the_memory_came_from(run, compiled, name, words):
    assert words in run(compiled(UNWRITTEN), name).finding["fault"]["cause"]


def test_it_is_the_cause_of_the_stray_access_that_it_leads_to(run, compiled):
    stray, read = run(compiled(UNWRITTEN), "stray_address").cell["findings"]
    assert (stray["outcome"], read["outcome"]) == ("illegal_access", "unwritten_read")
    assert stray["fault"]["cause"].startswith(f"{read['fault']['source']}: the address comes from an unwritten value")


def test_the_check_can_be_left_out(run, compiled):
    assert run(compiled(UNWRITTEN), "fmaxf", options=("--checks", "bounds,race")).code == 0
