"""-j runs host executions side by side, and gives the results that one at a time would."""

import json

import pytest

TIMED = ("seconds", "worker_seconds", "worker_peak_rss", "memory", "jobs")


def untimed(cell):
    memory = cell["memory"]
    kept = {
        "peaks": (memory["peak_allocated"], memory["peak_reserved"]),
        "curve": [each[1:] for each in memory["curve"]],
    }
    return {name: value for name, value in cell.items() if name not in TIMED} | kept


def test_the_cells_are_the_same_and_in_the_same_order(replay):
    targets = ["dcn-deform-groups", "mmdet3d-empty-points", "embodiedscan-matcher/published-pair", "--repeat", "2"]
    alone, together = (replay(*targets, "-j", jobs) for jobs in ("1", "3"))
    assert (together.code, {cell["jobs"] for cell in together.cells}) == (0, {3})
    assert [untimed(cell) for cell in together.cells] == [untimed(cell) for cell in alone.cells]
    assert {cell["jobs"] for cell in alone.cells} == {1}


@pytest.fixture
def scripted(replay, write_fixture, build, tmp_path):
    """Replays a.h5, b.h5 and c.h5, with a script ahead of each worker that is given that letter as $me."""

    def run(script, *options):
        worker = tmp_path / "worker"
        real = json.dumps(str(build / "bin/recrash-host-worker"))
        worker.write_text(f'#!/bin/bash\nme=$(basename "$2" .h5)\n{script}\nexec {real} "$@"\n')
        worker.chmod(0o755)
        files = [write_fixture("linear_assignment", {"cost": [[1.0]]}, name=f"{name}.h5") for name in "abc"]
        return replay(*files, *options, env={"RECRASH_HOST_WORKER": str(worker)})

    return run


def test_the_first_may_finish_last(scripted):
    result = scripted("touch $me.began; [[ $me != a ]] || until [[ -e c.began ]]; do sleep 0.01; done", "-j2")
    assert [(cell["case"], cell["outcome"]) for cell in result.cells] == [("a", "ok"), ("b", "ok"), ("c", "ok")]


def test_a_worker_that_is_killed_in_company_runs_again_alone(scripted, tmp_path):
    script = """if [[ $me == a ]]; then
      [[ -e killed ]] || { touch killed; until [[ -e b.pid ]]; do sleep 0.01; done; kill -9 $$; }
      kill -0 $(<b.pid) || touch alone
    else echo $$ >$me.next; mv $me.next $me.pid; fi"""
    assert (scripted(script, "-j2").code, (tmp_path / "alone").exists()) == (0, True)


def test_an_interruption_keeps_what_had_finished_ahead_of_its_turn(scripted):
    result = scripted("[[ $me != c ]] || kill -TERM $PPID; [[ $me == b ]] || exec sleep 60", "-j2")
    assert ([cell["case"] for cell in result.cells], result.run["complete"]) == (["b"], False)
    assert result.run["unfinished"] == ["a/fixture fixed", "c/fixture fixed"]


def test_one_that_is_killed_alone_too_has_crashed(scripted):
    result = scripted("[[ $me != b ]] || kill -9 $$", "-j3")
    assert [cell["outcome"] for cell in result.cells] == ["ok", "crashed", "ok"]


@pytest.mark.parametrize(("factor", "code"), [(2, 0), (3, 1)])
def test_the_time_gate_allows_for_company_and_says_so(recrash, baseline, save, factor, code):
    for cell in baseline["cells"]:
        cell.update(seconds=1, jobs=1)
    base = save(baseline, "base.json")
    baseline["cells"][0].update(seconds=factor, jobs=2)
    result = recrash("compare", base, save(baseline, "new.json"), "--gate-time")
    assert (result.code, "replay with -j 1" in result.out) == (code, True)


def test_no_jobs_are_refused(replay):
    replay("--all", "-j0").assert_refused("--jobs")
