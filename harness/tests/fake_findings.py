"""Appends findings to the virtual GPU's log, as a process on it would, to test what the parent makes of them.

As a program, its argument is a JSON list of them. One with `seeds` comes only under those schedules.
"""

import json
import os
import sys

PLACE = ("kernel", "source", "access", "block", "thread")
FAULT = (*PLACE, "buffer", "buffer_bytes", "byte_offset", "cause")


def finding(outcome, kernel="scan", source="/src/scan.cu:12", other=None, **more):
    fault = dict.fromkeys(FAULT) | {"kernel": kernel, "source": source, "access": "read"}
    fault |= {"block": [0, 0, 0], "thread": [33, 0, 0], "cause": "nothing orders them"}
    if other:
        fault["other"] = dict.fromkeys(PLACE) | other
    verdict = {"outcome": outcome, "message": f"{kernel} goes wrong", "fault": fault}
    return {
        "kind": "finding",
        "verdict": verdict,
        "buffer_address": 0,
        "call_site": [],
        "test": "",
        "is_note": False,
    } | more


def race(source="/src/scan.cu:12", other="/src/scan.cu:9", **more):
    earlier = {"kernel": "scan", "source": other, "access": "write", "block": [0, 0, 0], "thread": [1, 0, 0]}
    return finding("race", source=source, other=earlier, **more)


def unwritten_read(**more):
    use = {"kernel": "pick", "source": "/src/pick.cu:8", "access": "branch"}
    return finding("unwritten_read", "pick", "/src/pick.cu:5", use, **more)


def append(findings):
    """Returns the schedule's seed."""
    card = json.loads(os.environ["RECRASH_VIRTUAL_GPU"])
    seed = card["schedule_seed"]
    with open(card["log"], "a") as log:
        for record in [{"kind": "launch", "kernel": "scan", "local_bytes": 0}, *findings]:
            if seed in record.get("seeds", [seed]):
                print(json.dumps(record | {"process": os.getpid(), "seconds": 0}), file=log)
    return seed


if __name__ == "__main__":
    print(append(json.loads(sys.argv[1])))
