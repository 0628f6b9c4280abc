"""What is asked for, the ways that it can fail, and the folders in which results are kept."""

import dataclasses
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path


class LackingError(Exception):
    """This machine lacks something, such as a network. The cell is skipped."""


class FailedError(Exception):
    """Something that should have worked did not. The cell fails."""


@dataclasses.dataclass
class Request:
    package: str
    version: str
    entry: str
    sha256: list[str]
    source: str
    includes: list[str]
    defines: list[str]
    functions: list[str]
    call: str
    cuda_python: list[str]
    on_gpu: bool
    root: str
    programs: str
    sources: str
    compiler: str
    nvcc_folder: str

    @property
    def release(self) -> str:
        return f"{self.package}-{self.version}"

    @property
    def cache(self) -> Path:
        folder = Path(self.sources).parent
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def nvcc(self) -> Path:
        found = shutil.which("nvcc", path=self.nvcc_folder) or shutil.which("nvcc")
        if found is None:
            raise LackingError(f"{self.package} {self.version} is built for a GPU by nvcc, and there is none on PATH")
        return Path(found)

    def say(self, text: str) -> None:
        sys.stderr.write(f"recrash: {self.package} {self.version}: {text}\n")


def digest_of(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def made_once(folder: Path, make: Callable[[Path], None], digest: str = "") -> Path:
    """Has `make` fill the folder, unless it is complete and has this digest. Other replays wait."""
    stamp = folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            stamp.write_text(digest)
    return folder


def run_quietly(command: Sequence[str | Path], log: Path | None = None) -> str | None:
    """Returns the line that says why the command failed, or None if it worked."""
    # The user's own modules must not stand in for pip's or PyTorch's.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", env=variables
    )
    if done.returncode == 0:
        return None
    if log is not None:
        log.write_text(done.stdout)
    lines = done.stdout.strip().splitlines() or [f"it exited with {done.returncode}"]
    return next((line for line in lines if "error:" in line.lower()), lines[-1])[:400]
