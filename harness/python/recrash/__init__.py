"""Importing this package loads recrash's fixed ops, as `torch.ops.recrash.*`."""

from recrash import _library

_library.load()

from recrash import _autocast, _autograd, _fake  # noqa: E402, F401 - these add to ops that must exist first
