"""What the README and the cases' pages claim is what the cases hold."""

import json

from conftest import ROOT


def fix_that_runs(case, cells):
    release = f"mmcv-full {case['mended_in']}" if "mended" in cells else None
    assert release is None or (cells["mended"]["expected"], release in cells["mended"]["provenance"]) == ("ok", True)
    if "fixed" not in cells:
        return ("release", release) if release else ("none", "none yet")
    kind, words = {"ok": ("op", "recrash's op"), "rejected": ("refusal", "a refusal")}[cells["fixed"]["expected"]]
    return kind, f"{words}, or {release}" if release else words


def test_the_readme_and_each_page_agree_with_the_case(recrash, replay):
    rows = [line.split(" | ") for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("| [")]
    claims = {row[0].split("/")[1]: (row[3], row[4], row[5].strip(" |")) for row in rows if "](cases/" in row[0]}
    cases = json.loads(recrash("list", "--json").out)["cases"]
    assert (set(claims), len(cases) >= 20) == ({case["name"] for case in cases}, True)
    # With no GPU nothing runs, but each cell still says whose code it is and what is expected.
    options = ["--all", "--full", "--gpu", "a100-80g", "--memory", "1TiB"]
    cells = replay(*options, device="cuda", env={"CUDA_VISIBLE_DEVICES": ""}).cells
    for case in cases:
        own = {cell["impl"]: cell for cell in cells if (cell["case"], cell["scenario"]) == (case["name"], "fault")}
        provenance = own["original"]["provenance"]
        cause, original, claimed_fix = claims[case["name"]]
        assert (cause, (case["fix"], claimed_fix)) == (case["cause"], fix_that_runs(case, own)), case["name"]
        assert (original == "a reconstruction") == ("reconstruction" in provenance), case["name"]
        assert not ("reconstruction" in provenance and cause == "confirmed"), case["name"]
        if provenance.split()[1][0].isdigit():
            assert original.startswith(provenance.split("'")[0].replace("-cu126", "")), case["name"]
        assert f"## How sure\n{cause.capitalize()}." in (ROOT / "cases" / case["name"] / "README.md").read_text()
