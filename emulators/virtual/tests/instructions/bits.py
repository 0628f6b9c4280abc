"""PTX's types by name. Every value in these tests is the unsigned integer that has its bits."""

import functools

INTEGERS = ["u16", "u32", "u64", "s16", "s32", "s64"]
UNTYPED = ["b16", "b32", "b64"]


@functools.cache
def width(type):
    if type == "pred":
        return 1
    return 32 if type.endswith("x2") else int(type.lstrip("bfstu"))


def ones(count):
    return (1 << count) - 1


def signed(bits, count):
    bits &= ones(count)
    return bits - (bits >> (count - 1) << count)


def number(bits, type):
    """The integer that the low bits stand for."""
    return signed(bits, width(type)) if type[0] == "s" else bits & ones(width(type))


@functools.cache
def limits(type):
    count = width(type)
    return (-(1 << count - 1), ones(count - 1)) if type[0] == "s" else (0, ones(count))


def saturate(value, type):
    low, high = limits(type)
    return max(low, min(value, high))


def split(bits, size, count):
    """Fields of `size` bits, the lowest first."""
    return [bits >> (size * index) & ones(size) for index in range(count)]


def join(fields, size):
    return sum((field & ones(size)) << (size * index) for index, field in enumerate(fields))


def to_bytes(fields, size):
    return b"".join((field & ones(size)).to_bytes(size // 8, "little") for field in fields)
