"""What a model returns where the ISA allows more than one result. Everywhere else it returns the bits."""

from collections.abc import Callable
from typing import NamedTuple

from bits import join, ones


class Allowed:
    def __init__(self, description: str, accepts: Callable[[int], bool]):
        self.description = description
        self.accepts = accepts


class Field(NamedTuple):
    wanted: int | Allowed
    size: int

    def accepts(self, bits):
        if isinstance(self.wanted, Allowed):
            return self.wanted.accepts(bits & ones(self.size))
        return (bits ^ self.wanted) & ones(self.size) == 0

    def __str__(self):
        return self.wanted.description if isinstance(self.wanted, Allowed) else hex(self.wanted & ones(self.size))


UNSPECIFIED = Allowed("anything", lambda bits: True)


def either(*choices):
    return Allowed(" or ".join(map(hex, choices)), choices.__contains__)


def packed(low, high, size=16):
    if not isinstance(low, Allowed) and not isinstance(high, Allowed):
        return join([low, high], size)
    low, high = Field(low, size), Field(high, size)
    return Allowed(f"(high: {high}, low: {low})", lambda bits: low.accepts(bits) and high.accepts(bits >> size))


def on_both_halves(model):
    """The model of an x2 instruction, from that of its scalar form."""
    return lambda *words: packed(model(*(word & 0xFFFF for word in words)), model(*(word >> 16 for word in words)))
