"""Races within a kernel and between streams, each beside its clean twin, in programs that real nvcc compiles."""

import pytest

RACES, STREAMS = "programs/races.cu", "programs/streams.cu"
PER_THREAD = "-arch=sm_80", "-lineinfo", "-cudart=shared", "--default-stream=per-thread"
SEEDS = "0", "5"

# Its two lines, and a word of what would have ordered them.
HAZARDS = {
    "broadcast": ("set", "get", "__syncthreads"),
    "namesake": ("namesake's write", "namesake's read", "__syncthreads"),
    "rounds": ("next round", "last round", "__syncthreads"),
    "sum_in_a_block": ("sum", "sum", "atomic"),
    "sum_of_blocks": ("sum", "sum", "other blocks"),
    "half_warps": ("own slot", "other slot", "__syncwarp"),
    "in_place": ("next element", "own element", "other blocks"),
    "widths": ("byte", "word", "__syncthreads"),
    "scope": ("block scope", "block scope", "block scope"),
    "plain_read": ("count", "look", "__syncthreads"),
    "no_release": ("send", "receive", "__threadfence"),
    "no_acquire": ("send", "receive", "no fence follows"),
    "fence_scope": ("send", "receive", "__threadfence"),
    "relaxed": ("ordered send", "ordered receive", "__threadfence"),
    "unfenced_lock": ("under the lock", "under the lock", "__threadfence"),
    "two_locks": ("under the lock", "under the lock", "other blocks"),
    "ticket": ("part", "all parts", "__threadfence"),
    "named": ("before the named barrier", "after the named barrier", "__syncthreads"),
    "arrive": ("produce", "consume", "__syncthreads"),
    "grid": ("next block's", "own block's", "other blocks"),
    "volatile_data": ("maximum", "maximum", "__syncthreads"),
    "in_flight": ("stage", "unstage", "still under way"),
    "restated": ("restate", "restated", "__syncthreads"),
    "different_values": ("flag", "flag", "use an atomic"),
}
TWINS = [
    *("broadcast", "rounds", "sum_in_a_block", "sum_of_blocks", "half_warps", "in_place", "widths", "scope"),
    *("plain_read", "fences", "relaxed", "lock", "ticket", "named", "in_flight", "restated", "unison"),
    *("arrive", "grid", "volatile_data"),
]


def lines_of(finding):
    return {finding["fault"]["source"], finding["fault"]["other"]["source"]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", HAZARDS)
def test_a_race_is_found_under_any_schedule(run, compiled, marked, name, seed):
    first, second, cure = HAZARDS[name]
    ran = run(compiled(RACES), name, options=("--seed", seed))
    assert (ran.code, ran.out, ran.finding["outcome"]) == (1, "end: cudaSuccess\n", "race")
    assert lines_of(ran.finding) == {marked(RACES, first), marked(RACES, second)}
    assert seed != "0" or cure in ran.finding["fault"]["cause"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", TWINS)
def test_its_twin_is_clean(run, compiled, name, seed):
    ran = run(compiled(RACES), f"{name}_right", options=("--seed", seed))
    assert (ran.code, ran.out, ran.cell["findings"], ran.notes) == (0, "end: cudaSuccess\n", [], []), ran.err


def test_a_race_names_its_element_and_both_threads(run, compiled, marked):
    fault = run(compiled(RACES), "in_place").finding["fault"]
    assert (fault["access"], fault["byte_offset"], fault["block"], fault["thread"]) == (
        "write",
        256,
        [1, 0, 0],
        [0] * 3,
    )
    assert fault["other"] == {
        "kernel": "shift",
        "source": marked(RACES, "next element"),
        "access": "read",
        "block": [0, 0, 0],
        "thread": [63, 0, 0],
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_writes_of_equal_values_are_only_a_note(run, compiled, seed):
    ran = run(compiled(RACES), "equal_values", options=("--seed", seed))
    assert (ran.code, ran.cell["findings"]) == (0, [])
    assert "write equal values" in ran.notes[0]


def test_an_old_reduction_is_right_and_races_only_from_volta_on(run, compiled, marked):
    new, old = (run(compiled(RACES), "old_reduction", options=("--gpu", gpu)) for gpu in ("a100-80g", "titan-xp-12g"))
    assert new.out == old.out == "right\nend: cudaSuccess\n"
    assert lines_of(new.finding) == {marked(RACES, "last warp")}
    assert (old.code, old.cell["findings"]) == (0, [])
    assert "only before Volta" in old.notes[0]


def test_a_seed_gives_its_own_order_of_blocks_and_warps(run, compiled):
    def order(seed):
        return [int(warp) for warp in run(compiled(RACES), "turns", options=("--seed", seed)).out.split()[:32]]

    shuffled = order("3")
    assert order("0") == sorted(shuffled) == list(range(32))
    assert shuffled == order("3") != order("4")
    assert [warp // 4 for warp in shuffled] != sorted(warp // 4 for warp in shuffled)


def test_the_check_can_be_left_out(run, compiled):
    assert run(compiled(RACES), "sum_of_blocks", options=("--checks", "bounds,unwritten")).code == 0


@pytest.mark.parametrize(
    "order",
    [
        "no_wait",
        "wrong_way",
        "wrong_stream",
        "default_between",
        "early_event",
        "default_then_non_blocking",
        "two_blocking",
    ],
)
def test_streams_that_nothing_orders_race(run, compiled, marked, order):
    fault = run(compiled(STREAMS), order, "kernels").finding["fault"]
    assert (fault["kernel"], fault["source"], fault["thread"]) == ("consume", marked(STREAMS, "consume"), [0, 0, 0])
    assert (fault["other"]["source"], fault["other"]["thread"]) == (marked(STREAMS, "produce"), [0, 0, 0])
    assert "cudaStreamWaitEvent" in fault["cause"]


@pytest.mark.parametrize(
    "order",
    [
        *("event", "chain", "stream_sync", "event_sync", "device_sync", "free", "two_threads"),
        *("default_then_blocking", "blocking_then_default"),
    ],
)
def test_streams_that_are_ordered_do_not(run, compiled, order):
    ran = run(compiled(STREAMS), order, "kernels")
    assert (ran.code, ran.out) == (0, "end: cudaSuccess\n"), ran.err


def test_each_thread_may_have_a_default_stream_of_its_own(run, compiled):
    assert run(compiled(STREAMS, *PER_THREAD), "two_threads", "kernels").finding["outcome"] == "race"
    assert run(compiled(STREAMS, *PER_THREAD), "event", "upload").code == 0


@pytest.mark.parametrize(
    ("works", "later", "earlier", "offset"),
    [
        ("upload", "consume", "cudaMemcpy", 0),
        ("download", "cudaMemcpy", "produce", 0),
        ("clear", "cudaMemset", "consume", 20),
    ],
)
def test_copies_and_fills_race_too(run, compiled, works, later, earlier, offset):
    fault = run(compiled(STREAMS), "no_wait", works).finding["fault"]
    assert (fault["kernel"], fault["other"]["kernel"], fault["byte_offset"]) == (later, earlier, offset)
    assert run(compiled(STREAMS), "event", works).code == 0


@pytest.mark.parametrize("works", ["readers", "atomics", "interleaved"])
def test_streams_may_share_a_buffer_without_a_wait(run, compiled, works):
    ran = run(compiled(STREAMS), "no_wait", works)
    assert ran.code == 0, ran.err
