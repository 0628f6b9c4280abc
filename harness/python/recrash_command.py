"""The `recrash` command that pip installs. It stands outside the package, whose import would load PyTorch."""

import importlib.metadata
import importlib.util
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def refuse(reason: str) -> NoReturn:
    print(f"recrash: {reason}", file=sys.stderr)
    sys.exit(2)


def main() -> None:
    package = Path(__file__).with_name("recrash")
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        refuse(f"{sys.executable} has no PyTorch")
    built_for, found = (package / "torch_version.txt").read_text().strip(), importlib.metadata.version("torch")
    if found.split(".")[:2] != built_for.split("."):
        refuse(f"this was built for PyTorch {built_for}, not {found}; install it again with --no-build-isolation")
    os.environ.update(
        RECRASH_COMMAND=sys.argv[0], RECRASH_PIP_PYTHON=sys.executable, RECRASH_PIP_TORCH=os.path.dirname(torch.origin)
    )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    program = package / "_prefix/libexec/recrash/recrash"
    os.execv(program, [str(program), *sys.argv[1:]])
