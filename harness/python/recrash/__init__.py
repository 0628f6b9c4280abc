"""Importing this package loads recrash's fixed ops, as `torch.ops.recrash.*`.

`recrash.patch()` swaps them into upstream's packages, and `recrash.capture` saves a crash.
"""

import sys


def _is_running_capture() -> bool:
    """`python -m recrash.capture` must work with any PyTorch, and must leave importing it to the script."""
    if getattr(sys, "argv", [])[:1] != ["-m"]:
        return False
    with open("/proc/self/cmdline", "rb") as file:
        words = file.read().split(b"\0")[:-1]
    return words[-len(sys.argv)].endswith(b"recrash.capture")


if not _is_running_capture():
    from recrash import _library

    _library.load()

    from recrash import capture  # noqa: F401
    from recrash._patching import patch as patch
