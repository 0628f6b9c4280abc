"""The page, in headless Chromium with no network."""

import copy
import os

import pytest
from conftest import ROOT, find
from fake_findings import race, unwritten_read

TITAN = "#centerpoint-indice/fault/original/host/titan-v-12g/12670153523"
MARKUP = """</script><!-- <img src=x onerror="window.ran=1"><a href="//x">b</a> &amp; %{x} @SCRIPT@ é/#"""


@pytest.fixture(scope="module")
def browser():
    if not os.environ.get("RECRASH_CHROMIUM"):
        pytest.skip("RECRASH_CHROMIUM names no browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=os.environ["RECRASH_CHROMIUM"])


@pytest.fixture
def visit(browser, tmp_path):
    trouble = []

    def run(name="page.html", link="", **options):
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
        page.goto((tmp_path / name).as_uri() + link)
        return page

    yield run
    for context in browser.contexts:
        context.close()
    assert trouble == []


@pytest.fixture
def report(recrash, save, visit):
    def run(*runs, **options):
        files = [save(run, f"{number}.json") for number, run in enumerate(runs)]
        assert recrash("report", *files, "-o", "page.html").code == 0
        return visit(**options)

    return run


def traces(page, chart="#memory-chart"):
    page.wait_for_selector(f"{chart} .scatterlayer .trace", state="attached")
    return {trace.get("name"): trace for trace in page.locator(chart).first.evaluate("chart => chart.data")}


def break_the_fix(run):
    cell = find(run, "garpn-dcn/control")
    fault = {"kernel": "gather", "source": "ops/x.cu:12", "cause": "an index wrapped"}
    cell.update(outcome="illegal_access", status="fail", failure="expected ok", message="gather writes", fault=fault)
    return cell


def test_every_replay_leaves_a_page(replay, visit):
    replay("embodiedscan-matcher/published-pair")
    page = visit("out/report.html")
    assert page.inner_text("h1") == "✓ 1 crash reproduced; 4 cells passed, none failed"
    words = [text.split("\n")[0] for text in page.locator("#matrix .chip").all_inner_texts()]
    assert words == ["● reproduced"] * 2 + ["✓ works"] * 2
    source = (ROOT / "ops/boxes/triangle_clipping.cuh").read_text().splitlines()
    number, line = page.locator(".excerpt mark").first.inner_text().split(maxsplit=1)
    assert line.strip() == source[int(number) - 1].strip()
    assert "corners1 [1,8,3] float32" in page.inner_text(".card")


def test_a_row_a_case_and_a_matrix_with_no_holes(report, baseline):
    page = report(baseline, viewport={"width": 1280, "height": 800})
    rows = {text.split("\n")[0]: text for text in page.locator(".case").all_inner_texts()}
    assert len(rows) == len({cell["case"] for cell in baseline["cells"]})
    for case, parts in {
        "garpn-dcn": ["mmdetection#9325", "upstream's code", "reproduced\nillegal access", "works", "8.12 GiB+"],
        "voxformer-stage2": ["refuses"],
        "mmcv-rotated-nms": ["mmcv-full 1.4.7", "none"],
        "embodiedscan-matcher": ["a reconstruction"],
    }.items():
        assert all(part in rows[case] for part in parts), rows[case]
    assert page.locator(".case").last.bounding_box()["y"] < 750
    original, fix = (
        bar.bounding_box()["width"] for bar in page.locator(".case", has_text="garpn").locator(".bar-of").all()
    )
    assert fix / original == pytest.approx(1.64 / 8.12, abs=0.01)
    assert page.locator(".card, #matrix tbody td:empty").count() == 0
    page.check("#every-profile")
    assert (page.locator("#matrix thead th").count(), page.locator("#matrix tbody td:empty").count()) == (18, 0)


def test_a_request_that_did_not_fit_is_drawn_over_the_limit(report, baseline):
    cell = find(baseline, "garpn-dcn/fault", "original", "rtx2080s-8g")
    page = report(baseline, link=f"#garpn-dcn/fault/original/host/rtx2080s-8g/{cell['memory_limit']}")
    traces(page)
    page.check("#in-events")
    page.wait_for_function("() => document.getElementById('memory-chart').layout.xaxis.title.text.startsWith('events')")
    drawn = traces(page)
    layout = page.locator("#memory-chart").evaluate("chart => chart.layout")
    assert layout["shapes"][0]["y0"] < drawn["original: the request for 5.93 GiB"]["y"][1] < layout["yaxis"]["range"][1]
    assert drawn["original: pool"]["x"] == list(range(len(cell["memory"]["curve"])))


def test_a_hazard_shows_both_places_with_their_lines_and_what_was_hidden(report, baseline):
    findings = [each["verdict"] for each in (race(other=MARKUP + ":9"), unwritten_read())]
    excerpts = [
        {"source": source, "first_line": 8, "lines": list("abcde")} for source in ("/src/scan.cu:12", MARKUP + ":9")
    ]
    rules = [{"place": "known:1", "text": "gather", "count": 2}, {"place": "known:2", "text": MARKUP, "count": 0}]
    cell = find(baseline, "garpn-dcn/control") | findings[0] | {"status": "fail", "excerpts": excerpts}
    for more, tags in [({}, ["⇄ race"]), ({"findings": findings}, ["⇄ race", "? unwritten read"])]:
        page = report(baseline | {"cells": [cell | more | {"suppressed": {"count": 2, "rules": rules}}]})
        assert f"a write in scan at {MARKUP}:9, by thread (1,0,0) of block (0,0,0)" in page.inner_text(".card")
        assert [text.split() for text in page.locator(".excerpt mark").all_inner_texts()] == [["12", "e"], ["9", "b"]]
        assert page.locator(".hazard").all_inner_texts() == tags
        assert f"hid 2 findings.\n\nknown:2: this rule matched nothing: {MARKUP}" in page.inner_text("#notices")
    assert "a branch in pick at /src/pick.cu:8" in page.inner_text(".card")


def test_a_pass_on_the_host_names_the_command_that_sees_races(replay, visit, tiny):
    (cell,) = replay(tiny).cells
    page = visit("out/report.html")
    assert "The host cannot see races or unwritten reads" in page.inner_text("#notices")
    page.click("#matrix .chip.pass")
    page.wait_for_selector("dialog[open]")
    assert cell["virtual_command"] in page.inner_text("#detail")


def test_guard_pages_are_not_called_every_access(report, baseline):
    cell = find(baseline, "garpn-dcn/control") | {"impl": "py:ops:f", "checks": "guard_pages"}
    notices = report(baseline | {"cells": [cell]}).inner_text("#notices")
    assert ("Only guard pages watched py:ops:f" in notices, "every access" in notices) == (True, False)


def test_a_command_shows_every_finding_and_is_never_called_measured(report, baseline):
    cell = break_the_fix(baseline)
    first = {"outcome": "illegal_access", "message": cell["message"], "fault": cell["fault"], "test": MARKUP}
    second = {"outcome": "crashed", "message": "a barrier is never reached", "call_site": ["train.py:9"]}
    cell.update(impl="command", device="virtual", findings=[first, second])
    cell["excerpts"] = [{"source": "ops/x.cu:12", "first_line": 12, "lines": ["out[i] = 0;"]}]
    cell["memory"]["basis"] = "simulated"
    page = report(baseline | {"cells": [cell]})
    assert page.inner_text("h1") == "✗ 2 findings on the virtual GPU"
    assert ("ran on the virtual GPU" in page.inner_text("#notices"), "measured" in page.inner_text("#notices")) == (
        True,
        False,
    )
    assert page.locator("#matrix thead th").all_inner_texts() == ["virtual a100-80g\n79.2 GiB\nsimulated"]
    page.locator("#matrix .chip").click()
    traces(page)
    for place in (".card", "#detail"):
        one, two = page.locator(f"{place} .finding").all_inner_texts()
        assert all(part in one for part in ("Finding 1 of 2", "an index wrapped", "out[i] = 0;", MARKUP)), one
        assert ("train.py:9" in two, "out[i]" in two) == (True, False)


def test_a_case_whose_failure_was_not_run_again_has_not_passed(report, baseline):
    broken = break_the_fix(baseline)
    later = baseline | {"cells": [cell for cell in baseline["cells"] if cell["scenario"] != broken["scenario"]]}
    chips = report(baseline, later, later).locator("#versions tbody tr").first.locator(".chip")
    assert chips.all_inner_texts() == ["✗ illegal access", "– partly run", "– partly run"]


def test_failing_since_names_the_first_run_that_failed_this_way(report, baseline):
    runs = [copy.deepcopy(baseline) | {"label": f"v{number}"} for number in range(4)]
    for run in runs[1:]:
        break_the_fix(run)
    find(runs[1], "garpn-dcn/control").update(outcome="mismatch", fault=None)
    text = report(*runs).locator(".card").first.inner_text()
    assert "Failing this way since v2. Before that it failed in another way: mismatch." in text


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 720}, {"width": 360, "height": 740}])
def test_the_first_screen_says_what_broke_where_and_why(report, baseline, viewport):
    break_the_fix(baseline)
    page = report(baseline, viewport=viewport)
    assert page.inner_text("h1") == f"✗ garpn-dcn failed, in 1 of {len(baseline['cells'])} cells"
    card = page.locator(".card").first
    for part in ("garpn-dcn/control fixed", "gather writes", "ops/x.cu:12", "an index wrapped", "a100-80g"):
        assert part in card.inner_text()
    assert card.bounding_box()["y"] + card.bounding_box()["height"] < viewport["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    card.locator("a").click()
    traces(page)
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")


def test_a_link_opens_a_cell_with_its_command_and_marked_curves(report, baseline):
    page = report(baseline, link=TITAN)
    cell = find(baseline, "centerpoint-indice/fault", "original", "titan-v-12g")
    assert page.inner_text("dialog .command code") == cell["command"]
    assert "It needed more memory than the GPU has" in page.inner_text("dialog")
    drawn = traces(page)
    assert max(drawn["original: pool"]["y"]) == cell["memory"]["peak_reserved"] / 2**30
    assert drawn["original: pool"]["line"]["dash"] != drawn["fixed: pool"]["line"]["dash"]
    assert drawn["original: launches"]["text"][-1] == "getSubMIndicePairsKernel"
    assert drawn["original: out of memory"]["x"] == drawn["original: launches"]["x"][-1:]
    (limit,) = page.locator("#memory-chart").evaluate("chart => chart.layout.shapes")
    assert max(drawn["original: pool"]["y"]) < limit["y0"] < max(drawn["original: pool + driver's 10 GiB"]["y"])
    page.keyboard.press("Escape")
    page.locator("#matrix .chip").last.click()
    page.locator("dialog[open] #detail-title", has_text="voxformer-stage2").wait_for()


def test_a_chart_answers_to_hover_and_zoom(report, baseline):
    page = report(baseline, link=TITAN, viewport={"width": 1280, "height": 1000})
    traces(page)
    mark = max(
        page.locator("#memory-chart .cartesianlayer .point").all(), key=lambda point: point.bounding_box()["width"]
    )
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    assert " at " in page.locator(".hovertext").first.text_content()
    span = "chart => chart.layout.xaxis.range[1] - chart.layout.xaxis.range[0]"
    before = page.locator("#memory-chart").evaluate(span)
    page.click("[data-title='Zoom in']")
    page.wait_for_function(f"() => ({span})(document.getElementById('memory-chart')) < {before}")


def test_the_filter_narrows_the_matrix_and_bases_are_told_apart(report, baseline):
    measured = copy.deepcopy(break_the_fix(baseline)) | {"device": "cuda", "gpu": "A card"}
    measured["memory"]["basis"] = "measured"
    baseline["cells"].append(measured)
    page = report(baseline)
    page.fill("#search", "GARPN t4")
    assert (page.locator("#matrix .chip:not(.other)").count(), page.inner_text("#shown")) == (
        2,
        f"2 of {len(baseline['cells'])} cells",
    )
    page.fill("#search", "")
    page.select_option("#status", "fail")
    assert page.locator("#matrix thead .basis").all_inner_texts() == ["measured", "modelled"]
    borders = page.locator("#matrix .chip").evaluate_all("all => all.map(chip => getComputedStyle(chip).borderStyle)")
    assert borders == ["solid", "dashed"]


def test_it_follows_the_systems_theme_and_the_button(report, baseline):
    page = report(baseline, color_scheme="dark")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(red) < 50
    page.click("#theme")
    assert page.evaluate(red) > 200


def test_several_runs_show_status_memory_and_time_across_versions(report, baseline):
    runs = [copy.deepcopy(baseline) | {"label": f"v{number}"} for number in range(3)]
    for number, run in enumerate(runs):
        cell = break_the_fix(run) if number > 0 else find(run, "garpn-dcn/control")
        cell["seconds"] = number + 1
        cell["memory"]["peak_reserved"] = (100 + number) * 2**20
    runs[2]["cells"].pop()
    page = report(*runs)
    row = page.locator("#versions tbody tr").first
    assert row.locator(".chip").all_inner_texts() == ["✓ passed", "✗ illegal access", "✗ illegal access"]
    assert "100 MiB → 102 MiB" in row.inner_text()
    assert "Failing this way since v1" in page.locator(".card").first.inner_text()
    assert page.locator("#matrix .chip", has_text="†").count() == 1
    page.locator(".card a").first.click()
    page.wait_for_function("() => document.querySelectorAll('dialog .short .scatterlayer .trace').length == 2")
    figures = page.locator("dialog .short").evaluate_all("charts => charts.map(chart => chart.data[0].y)")
    assert figures == [[100, 101, 102], [1, 2, 3]]
    assert page.locator(".past .word").all_inner_texts() == ["✗ FAILED", "✗ FAILED", "✓ works"]


def test_among_upstreams_releases_passed_means_that_the_fault_is_gone(report, baseline):
    whole = baseline | {"cells": [cell for cell in baseline["cells"] if cell["case"] == "mmcv-rotated-nms"]}
    control, own_release, mended = (copy.deepcopy(whole) for _ in range(3))
    control["cells"] = [cell for cell in control["cells"] if cell["scenario"] == "control"]
    mended["environment"]["upstream"] = "mmcv-full==1.5.1"
    for cell in mended["cells"]:
        cell.update(outcome="ok", expected="ok", fault=None)
    chips = report(control, own_release, mended).locator("#versions tbody .chip").all_inner_texts()
    assert [chip[2:] for chip in chips] == ["partly run", "illegal access", "passed"]


def test_a_comparison_overlays_the_two_curves(recrash, save, visit, baseline):
    new = copy.deepcopy(baseline)
    memory = find(new, "garpn-dcn/control")["memory"]
    memory |= {"curve": [[t, a, 2 * r] for t, a, r in memory["curve"]], "peak_reserved": 2 * memory["peak_reserved"]}
    new["cells"].pop()
    assert recrash("compare", save(baseline, "a.json"), save(new, "b.json"), "--html", "page.html").code == 1
    page = visit()
    assert page.inner_text("h1").startswith("✗ 2 regressions")
    words = [text.split("\n")[0] for text in page.locator("#matrix .chip.fail").all_inner_texts()]
    assert words == ["✗ more memory", "✗ missing †"]
    page.locator(".card a").first.click()
    drawn = traces(page)
    assert page.inner_text("#detail-title .word.fail") == "✗ REGRESSION"
    assert max(drawn["new: pool"]["y"]) == 2 * max(drawn["base: pool"]["y"])


def test_markup_stays_text_everywhere(report, baseline):
    cell = break_the_fix(baseline)
    cell |= dict.fromkeys(["case", "scenario", "impl", "gpu", "message", "failure", "command", "provenance"], MARKUP)
    cell["fault"] = dict.fromkeys(cell["fault"], MARKUP)
    cell |= {"title": MARKUP, "report": MARKUP, "inputs": {MARKUP: MARKUP}, "call_site": [MARKUP]}
    cell["excerpts"] = [{"source": MARKUP, "first_line": 1, "lines": [MARKUP]}]
    cell["memory"]["launches"] = [[0, MARKUP, 0]]
    run = baseline | {
        "label": MARKUP,
        "environment": dict.fromkeys([MARKUP, "project_commit", "project_branch"], MARKUP),
    }
    page = report(run, run)
    page.locator(".card a").first.click()
    traces(page)
    assert page.inner_text("dialog .command code") == MARKUP
    assert f"{MARKUP}: pool" in page.locator("#memory-chart .legendtext").all_text_contents()
    assert page.locator("img, a[href='//x'], svg a").count() == 0
    assert page.evaluate("window.ran") is None


def test_runs_of_the_first_release_or_with_only_the_required_fields_open(recrash, report, visit):
    recrash("report", ROOT / "harness/tests/samples/run-v1.json", "-o", "old.html")
    page = visit("old.html")
    page.locator(".card a").first.click()
    assert "original: pool" in traces(page)
    cell = {"case": "c", "scenario": "s", "impl": "fixed", "device": "host", "outcome": "crashed", "status": "fail"}
    page = report({"format_version": 1, "cells": [cell]}, link="#%E0%A4%A")
    page.locator(".chip").click()
    page.locator("dialog[open]", has_text="Its process died").wait_for()
    assert report({"format_version": 1, "cells": []}).inner_text("h1") == "– Nothing ran"


def test_an_incomplete_run_is_not_shown_as_a_pass(report, baseline):
    page = report(baseline | {"complete": False, "unfinished": ["a/b fixed"]})
    assert page.inner_text("#verdict.fail").endswith("The run is incomplete: it has no cells for a/b fixed")
