"""Times each fixed op beside its peers, in one run, and prints a Markdown table."""

import argparse
import sys
from pathlib import Path

import torch

from recrash.bench import timing, workloads


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m recrash.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(workloads.ALL)}; by default all")
    parser.add_argument("--threads", type=int, default=2, help="CPU threads (default: 2)")
    parser.add_argument("--seconds", type=float, default=12, help="least time to spend on a row (default: 12)")
    parser.add_argument("--sweep", type=Path, help="a LiDAR sweep, as binary PLY, for the sparse ops")
    parser.add_argument("--pytorch3d", default=sys.executable, metavar="PYTHON", help="a Python that has pytorch3d")
    given = parser.parse_args()
    for name in given.names:
        if name not in workloads.ALL:
            parser.error(f"there is no workload {name!r}; there are {', '.join(workloads.ALL)}")
    if given.threads < 1:
        parser.error("--threads must be at least 1")
    return given


def main() -> int:
    given = arguments()
    torch.set_num_threads(given.threads)
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    print(timing.describe_machine(), end="\n\n")
    print("| Work, in float32 | Device | recrash | Peer | Peer's time | Speed-up | Target |\n" + "|---" * 7 + "|")
    skipped: list[str] = []
    ran = False
    for device in devices:
        for name in given.names or workloads.ALL:
            torch.manual_seed(1)
            part = name
            try:
                for row in workloads.ALL[name](workloads.Setting(device, given.sweep, given.pytorch3d)):
                    print(timing.measure(row, device, given.seconds), flush=True)
                    ran = True
                    part = f"the rest of {name}"
            except (ImportError, timing.UnavailableError) as reason:
                skipped.append(f"Skipped {part} on {device}: {reason}")
            except (OSError, ValueError) as error:
                print(f"{name}: {error}", file=sys.stderr)
                return 2
    print("", *skipped, sep="\n")
    return 0 if ran else 77


sys.exit(main())
