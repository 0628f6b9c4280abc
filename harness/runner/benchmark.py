"""Times the program on ten times the cases, cells and trace events. A script stands in for the worker, which would
otherwise take all the time."""

import json
import os
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
CASE = """format_version = 1
title = "Mine"
[scenario.one]
fixture = "embodiedscan-matcher/published-pair.h5"
expect.fixed = { outcome = "ok" }
"""
REPLAY = ["replay", "--all", "--cases", "cases", "--device", "host", "--out", "out"]
TIMER = "/usr/bin/time"  # a child of this process would count this one's memory as its own


def events(count: int) -> Iterator[dict[str, object]]:
    """A quarter of them are launches. The tensors that are live at once grow with the count."""
    draw = random.Random(0)
    live: list[int] = []
    yield {"event": "started", "seconds": 0}
    for step in range(count):
        if step % 4 < 2:
            live.append(step)
            yield {"event": "allocation", "seconds": step, "id": step, "bytes": draw.randrange(1, 9999), "made_by": ""}
        elif step % 4 == 2:
            yield {"event": "release", "seconds": step, "id": live.pop(-draw.randint(1, min(len(live), 100)))}
        else:
            names = {"kernel": f"k{step % 40}", "symbol": "k", "local_bytes_basis": "estimate"}
            yield {"event": "launch", "seconds": step, "local_bytes": 0, **names}
    yield {"event": "returned", "seconds": count}
    verdict = {"outcome": "ok", "message": "", "fault": None, "unavailable": False}
    yield {"event": "finished", "seconds": count, "verdict": verdict}


def write_replay(folder: Path, cases: int, event_count: int) -> None:
    for number in range(cases):
        (folder / f"cases/case{number}").mkdir(parents=True)
        (folder / f"cases/case{number}/case.toml").write_text(CASE)
    (folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events(event_count)))
    (folder / "worker").write_text(f"#!/bin/sh\nexec cat {shlex.quote(str(folder / 'events'))} >&3\n")
    (folder / "worker").chmod(0o755)


def write_run(folder: Path, cells: int) -> None:
    run = json.loads((ROOT / "results/baseline/run.json").read_text())
    run["cells"] = [run["cells"][each % len(run["cells"])] | {"case": f"case{each}"} for each in range(cells)]
    (folder / "run.json").write_text(json.dumps(run))


def cost(folder: Path, command: list[str]) -> tuple[float, float]:
    """Seconds and MiB."""
    env = os.environ | {"RECRASH_HOST_WORKER": str(folder / "worker")}
    words = [TIMER, "--format=%M", "--output=peak", "recrash", *command]
    start = time.perf_counter()
    subprocess.run(words, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start, int((folder / "peak").read_text()) / 1024


def row(work: str, count: int, prepare: Callable[[Path, int], None], command: list[str]) -> str:
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
        prepare(Path(few), count)
        prepare(Path(many), 10 * count)
        turns = [(*cost(Path(few), command), *cost(Path(many), command)) for _ in range(3)]
    seconds, memory, more_seconds, more_memory = map(statistics.median, zip(*turns, strict=True))
    figures = f"{seconds:.2f} s, {memory:.0f} MiB | {more_seconds / seconds:.1f} | {more_memory / memory:.1f}"
    return f"| `{command[0]}` | {count:,} {work} | {figures} |"


def main() -> None:
    print("| Command | 1x | Its cost | 10x, in time | 10x, in memory |\n" + "|---" * 5 + "|")
    print(row("cases", 1000, lambda folder, count: write_replay(folder, count, 0), ["list", "--cases", "cases"]))
    print(row("cases", 200, lambda folder, count: write_replay(folder, count, 20), REPLAY))
    print(row("trace events", 100_000, lambda folder, count: write_replay(folder, 1, count), REPLAY))
    print(row("cells", 2000, write_run, ["merge", ".", "--out", "out", "--junit", "junit.xml"]))
    print(row("cells", 2000, write_run, ["compare", ".", ".", "--html", "page.html"]))
    print(row("cells", 2000, write_run, ["report", ".", "-o", "page.html"]))


main()
