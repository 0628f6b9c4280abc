"""Stands in for the cuda worker, to test what the parent does. It runs no op, and needs no CUDA build.

FAKE_GPU is a JSON object: `log` gets a line for each job; `name` makes the UUIDs; `seconds` is how long a job takes,
or `sanitized_seconds` a sanitized one; and `outcomes` are those of successive guarded jobs, by default all ok.
A job of another mode ends as `MODE_outcome`. On the virtual GPU it logs `findings`.
A job whose fixture's path holds `hangs_on` writes its process's id to LOG.hanging, and hangs.
"""

import json
import os
import sys
import time
from pathlib import Path

import fake_findings

settings = json.loads(os.environ["FAKE_GPU"])
mode = sys.argv[1]
visible = [entry for entry in os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",") if entry]
events = os.open(os.environ["RECRASH_EVENTS"], os.O_WRONLY) if "RECRASH_EVENTS" in os.environ else 3


def report(event, **fields):
    os.write(events, json.dumps({"event": event} | fields).encode() + b"\n")


def work():
    log = Path(settings["log"])
    job = {"mode": mode, "visible": visible, "pid": os.getpid(), "time": time.time()}
    job |= {
        "uncached": os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING"),
        "tf32": os.environ.get("NVIDIA_TF32_OVERRIDE"),
    }
    if "findings" in settings:
        job["seed"] = fake_findings.append(settings["findings"])
    with log.open("a") as file:
        file.write(json.dumps(job) + "\n")
    report("started", seconds=0)
    time.sleep(settings.get(f"{mode}_seconds", settings.get("seconds", 0)))
    if "hangs_on" in settings and settings["hangs_on"] in sys.argv[2]:
        Path(f"{log}.hanging").write_text(str(os.getpid()))
        time.sleep(600)
    guarded = log.read_text().count('"guarded"')
    if mode == "guarded" and "outcomes" in settings:
        return settings["outcomes"][guarded - 1]
    return settings.get(f"{mode}_outcome", "ok")


for entry in visible:
    gpu = {"gpu_name": f"Fake {entry}", "memory": 2**34, "threads": 1, "uuid": settings["name"] + entry}
    report("device", torch_version="none", cuda_versions="none", **gpu)
outcome = "ok" if mode == "probe" else work()
report("finished", seconds=0, verdict={"outcome": outcome, "message": "", "fault": None, "unavailable": False})
