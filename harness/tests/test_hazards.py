"""What recrash makes of races and unwritten reads. The findings are made up; test_virtual_hazards.py has real ones."""

import json
import re
import shlex
import sys
from xml.etree import ElementTree

import fake_findings
import pytest
from conftest import ROOT
from fake_findings import finding, race, unwritten_read


@pytest.fixture
def run(recrash, tmp_path):
    """Each list of findings is one process's."""

    def start(*processes, options=(), out="out"):
        commands = [shlex.join([sys.executable, "-BS", fake_findings.__file__, json.dumps(each)]) for each in processes]
        (tmp_path / "job").write_text("\n".join(commands))
        result = recrash("run", *options, "--out", out, "--junit", "cells.xml", "--", "sh", "job")
        result.run = json.loads((tmp_path / out / "run.json").read_text())
        return result

    return start


@pytest.fixture
def on_virtual(replay, fake_gpus):
    return lambda *words, **settings: replay(*words, device="virtual", env=fake_gpus(**settings))


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (tmp_path / "my rules").write_text(text)
        return "--suppress", "my rules"

    return write


@pytest.fixture
def case(tiny, tmp_path):
    def write(expectation):
        (tmp_path / "cases/mine").mkdir(parents=True, exist_ok=True)
        text = f'format_version = 1\ntitle = ""\n[scenario.fault]\nfixture = "{tiny}"\n'
        (tmp_path / "cases/mine/case.toml").write_text(f"{text}expect.fixed = {{ {expectation} }}\n")
        return "mine"

    return write


def test_run_shows_both_places_of_each(run, recrash, tmp_path):
    source = tmp_path / "scan.cu"
    source.write_text("".join(f"line {number}\n" for number in range(1, 30)))
    result = run([race(f"{source}:22", f"{source}:9"), unwritten_read()])
    (cell,) = result.cells
    assert (result.code, cell["outcome"], cell["unchecked"]) == (1, "race", [])
    assert [excerpt["source"] for excerpt in cell["excerpts"]] == [f"{source}:22", f"{source}:9"]
    assert f"recrash: race: scan goes wrong, at {source}:22 and {source}:9\n" in result.err
    junit = ElementTree.parse(tmp_path / "cells.xml").find(".//failure").text
    for text in (result.err, junit, recrash("merge", "out", "--out", "again").out):
        assert re.search(rf"other +write in scan at {source}:9, by thread \(1,0,0\) of block \(0,0,0\)\n", text)
        assert re.search("decides +branch in pick at /src/pick.cu:8\n", text)


def test_a_race_is_one_finding_in_either_order_and_with_another_partner_is_another(run):
    reversed_race = race("/src/scan.cu:9", "/src/scan.cu:12")
    findings = run([race(), reversed_race], [reversed_race, race(other="/src/scan.cu:3")]).cells[0]["findings"]
    assert [each["fault"]["other"]["source"] for each in findings] == ["/src/scan.cu:9", "/src/scan.cu:3"]
    assert len(run([race(None, None)] * 2, [race(None, None)]).cells[0]["findings"]) == 2


def test_a_note_is_said_once_and_neither_fails_a_run_nor_masks_a_race(run):
    result = run([race(is_note=True)], [race(is_note=True)], options=["--repeat", "2"])
    (cell,) = result.cells
    assert (result.code, cell["outcome"], cell["findings"], len(cell["notes"])) == (0, "ok", [], 1)
    assert (result.err.count("scan.cu:12"), f"recrash: note: {cell['notes'][0]}" in result.err) == (1, True)
    assert run([race(is_note=True), race()]).cells[0]["outcome"] == "race"


def test_the_checks_reach_the_card_and_the_closing_line_names_those_that_were_off(run, recrash):
    for options, on in [([], [True] * 4), (["--checks", "race,bounds"], [True, False, False, True])]:
        card = json.loads(recrash("run", *options, "--", "printenv", "RECRASH_VIRTUAL_GPU").out)
        assert [card[f"check_{name}"] for name in ("bounds", "sync", "unwritten", "race")] == on
    result = run([], options=["--checks", "bounds,unwritten"])
    assert (result.cells[0]["unchecked"], "; not checked: sync, race)" in result.err) == (["race"], True)
    assert "not checked" not in run([]).err


def test_run_counts_what_rules_hide_and_names_those_that_match_nothing(run, rules):
    options = rules("# known\nrace scan.cu:9\npick\ngather\n")
    result = run([race(), unwritten_read(), race(is_note=True)], [race()], options=options)
    (cell,) = result.cells
    assert (result.code, cell["outcome"], cell["notes"], cell["suppressed"]["count"]) == (0, "ok", [], 3)
    assert [rule["count"] for rule in cell["suppressed"]["rules"]] == [2, 1, 0]
    assert "hid 3 findings\nrecrash: my rules:4: this rule matched nothing: gather\n" in result.err
    assert "--suppress 'my rules'" in cell["command"]


def test_no_rule_hides_a_stray_access(run, rules):
    result = run([race(), finding("illegal_access")], options=rules("*"))
    assert (result.code, result.cells[0]["outcome"]) == (1, "illegal_access")


def test_a_bad_rule_stops_every_command_before_it_starts(recrash, rules, tiny):
    options = rules("scan\nscan.cu\n")
    for words in (["replay", tiny], ["shrink", tiny, "-o", "small.h5"], ["new", "mine", tiny]):
        recrash(*words, *options).assert_refused("my rules:2:", "has no line")
    recrash("run", *options, "--", "echo", "started").assert_refused("my rules:2:")


def test_no_command_writes_over_the_rules(recrash, rules, tiny, tmp_path):
    options = rules("scan")
    recrash("run", *options, "--junit", "my rules", "--", "echo", "started").assert_refused("my rules")
    recrash("replay", tiny, *options, "--junit", "my rules").assert_refused("my rules")
    recrash("shrink", tiny, "--impl", "fixed", *options, "-o", "my rules").assert_refused("my rules")
    assert (tmp_path / "my rules").read_text() == "scan"


def test_run_tries_schedules_until_one_fails_and_its_command_gives_that_one(run, recrash):
    result = run([race(seeds=[41])], options=["--repeat", "9", "--seed", "40"])
    (cell,) = result.cells
    assert (result.code, result.out, cell["repeats"], cell["seed"]) == (1, "0\n40\n41\n", {"ok": 2, "race": 1}, 41)
    again = recrash(*shlex.split(cell["command"])[1:])
    assert (again.code, again.out, "--seed 41" in again.err) == (1, "41\n", True)
    drawn = run([], options=["--repeat", "2"])
    first, second = drawn.out.split()
    assert (drawn.code, first, second != "0", f"shuffled from --seed {second}\n" in drawn.err) == (0, "0", True, True)


def test_compare_takes_a_race_in_either_order_for_the_same_one(run, recrash):
    between = [("scan", "/src/scan.cu:12"), ("cudaMemcpyAsync", None), ("aten::add", None)]
    for out, own, other in [("base", 0, 1), ("turned", 1, 0), ("changed", 0, 2)]:
        earlier = {"kernel": between[other][0], "source": between[other][1], "access": "write"}
        run([finding("race", *between[own], earlier)], out=out)
    assert "a different fault" not in recrash("compare", "base", "turned").out
    assert "REGRESSION: a different fault" in recrash("compare", "base", "changed").out
    run([], options=["--checks", "bounds"], out="blind")
    assert "its checks could have missed the race" in recrash("compare", "base", "blind").out


@pytest.mark.parametrize(
    ("worker", "later", "outcome", "noted"),
    [
        ("ok", [unwritten_read()], "race", "unwritten_read"),
        ("mismatch", [], "race", "mismatch"),
        ("out_of_memory", [], "out_of_memory", "race"),
        ("crashed", [finding("illegal_access")], "illegal_access", "race"),
    ],
)
def test_in_a_replay_a_race_outranks_the_results_but_not_what_stops_the_op(
    on_virtual, tiny, worker, later, outcome, noted
):
    (cell,) = on_virtual(tiny, findings=[race(), *later], plain_outcome=worker).cells
    assert (cell["outcome"], [note.split(":")[0] for note in cell["notes"]]) == (outcome, [f"also, {noted}"])


def test_what_is_hidden_or_harmless_does_not_decide_a_replay(on_virtual, tiny, rules):
    result = on_virtual(tiny, *rules("pick\ngather"), findings=[unwritten_read(), race(is_note=True)])
    (cell,) = result.cells
    assert (result.code, cell["outcome"], cell["suppressed"]["count"], len(cell["notes"])) == (0, "ok", 1, 1)
    assert "--suppress hid 1 finding\nmy rules:2: this rule matched nothing: gather\n" in result.out


def test_a_case_that_expects_a_race_is_skipped_where_none_can_be_seen(on_virtual, replay, fake_gpus, case):
    name = case('outcome = "race", kernel = "scan", access = "write"')
    assert (on_virtual(name, findings=[race()]).code, on_virtual(name, findings=[]).code) == (0, 1)
    for result in (replay(name), replay(name, device="cuda", env=fake_gpus())):
        (cell,) = result.cells
        assert (result.code, cell["outcome"], cell["expected"], cell["status"]) == (77, "skipped", "race", "skip")
        assert "--device virtual" in cell["message"]
    assert replay(name, device="cuda", env=fake_gpus(plain_outcome="illegal_access")).code == 1


def test_a_case_may_expect_another_outcome_on_the_virtual_gpu(on_virtual, replay, recrash, case):
    name = case('outcome = "ok", on_virtual = { outcome = "unwritten_read", kernel = "pick" }')
    assert (replay(name).code, on_virtual(name, findings=[unwritten_read()]).code) == (0, 0)
    assert on_virtual(name, findings=[]).cells[0]["failure"] == "expected unwritten_read, but got ok"
    assert "ok; on the virtual GPU, unwritten_read in pick" in recrash("show", name).out
    replay(case('outcome = "skipped"')).assert_refused("case.toml:5", "skipped")


def test_new_records_the_race_that_no_rule_hides_and_its_command_replays_that(recrash, fake_gpus, rules):
    fixture = ROOT / "fixtures/mmdet3d-empty-points/control.h5"
    env = fake_gpus(findings=[unwritten_read(), race()])
    made = recrash("new", "mine", fixture, "--device", "virtual", *rules("pick"), env=env)
    (command,) = [line for line in made.out.splitlines() if line.startswith("replay")]
    again = recrash(*shlex.split(command)[2:], "--out", "out", env=env)
    assert (again.code, "original: race" in again.out) == (0, True), made.out + again.out
    assert "DEVICE virtual OPTIONS --suppress [[my rules]])" in made.out


def test_a_users_function_is_held_to_what_the_fix_does_on_the_virtual_gpu(on_virtual, case):
    name = case('outcome = "ok", on_virtual = { outcome = "race" }')
    result = on_virtual(name, "--impl", "py:absent:function", "--python", sys.executable, findings=[race()])
    assert result.cells[0]["expected"] == "race"


def test_repeats_vary_the_schedule_and_the_command_gives_the_one_that_failed(on_virtual, recrash, fake_gpus, tiny):
    findings = [race(seeds=[8])]
    result = on_virtual(tiny, "--repeat", "4", "--seed", "7", findings=findings)
    (cell,) = result.cells
    assert [job["seed"] for job in fake_gpus.jobs] == [0, 7, 8, 9]
    assert (result.code, cell["repeats"], cell["seed"]) == (1, {"ok": 3, "race": 1}, 8)
    again = recrash(*shlex.split(cell["command"])[1:], env=fake_gpus(findings=findings))
    assert (again.code, [job["seed"] for job in fake_gpus.jobs[4:]]) == (1, [8])
    drawn = on_virtual(tiny, "--repeat", "2", findings=[])
    seed = fake_gpus.jobs[-1]["seed"]
    assert (seed > 0, f"--seed {seed}\n" in drawn.err) == (True, True)
    assert drawn.cells[0]["command"].endswith(f"--repeat 2 --seed {seed}")


@pytest.mark.parametrize(
    ("device", "seed"), [("host", "1"), ("virtual", "-1"), ("virtual", "1.5"), ("virtual", "9" * 18)]
)
def test_a_seed_that_makes_no_sense_is_refused(replay, tiny, device, seed):
    replay(tiny, f"--seed={seed}", device=device).assert_refused("--seed")


def test_a_pass_on_the_host_says_once_what_it_cannot_see(replay, recrash, fake_gpus, tiny):
    result = replay(tiny, "--gpu", "t4-16g,l4-24g")
    (line,) = [line for line in result.out.splitlines() if "races or unwritten reads" in line]
    assert line.endswith(f"replay {tiny} --device virtual --gpu t4-16g,l4-24g")
    for cell in result.cells:
        assert cell["unchecked"] == ["race", "unwritten_read"]
        assert cell["virtual_command"] == cell["command"].replace("--device host", "--device virtual")
    there = recrash(*shlex.split(line.partition(": ")[2])[1:], env=fake_gpus(findings=[]))
    assert (there.code, "2 passed" in there.out, "cannot see" in there.out) == (0, True, False)
