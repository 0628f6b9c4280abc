"""cvt, between every pair of types."""

import functools
import itertools
from fractions import Fraction

import exact
from allowed import UNSPECIFIED, Allowed, packed
from bits import INTEGERS, join, limits, number, ones, saturate, signed, width
from elementwise import elementwise, spellings
from exact import F32, FORMATS, NAN, ROUNDINGS, Format, Number
from float_results import rounded
from inputs import Operand, operand, with_edges

ALL_INTEGERS = ["u8", "s8", *INTEGERS]
INTEGRAL = [f"{rounding}i" for rounding in ROUNDINGS]
TF32 = Format(8, 10)
POWERS = [7, 8, 15, 16, 31, 32, 63, 64]


def parse(name):
    _, *modifiers, to, source = name.split(".")
    rounding = next((each[:2] for each in modifiers if each in ROUNDINGS + INTEGRAL), "rn")
    return modifiers, rounding, to, source


def around(f, values):
    """Each value's nearest float and that float's neighbours, with both signs."""
    sizes = {min(max(f.nearest(value) + step, 0), f.infinity) for value in values for step in (-1, 0, 1)}
    return [sign | size for size in sorted(sizes) for sign in (0, f.sign)]


@functools.cache
def near_integers(type):
    f = FORMATS[type]
    halves = [Fraction(odd, 2) for odd in (1, 3, 5, 255, 511, 2 * f.least_normal - 1)]
    return with_edges(type, around(f, [*halves, f.least_normal, *(2**power for power in POWERS)]))


@functools.cache
def near_ties(type, narrow):
    """Values halfway between neighbours in the narrower format, at its subnormals, near 1 and where it overflows."""
    lows = [0, 1, 2, narrow.least_normal - 1, narrow.least_normal, narrow.one - 1, narrow.one, narrow.one + 1]
    ties = [(narrow.decode(low).value + narrow.decode(low + 1).value) / 2 for low in lows]
    greatest, before = narrow.decode(narrow.greatest).value, narrow.decode(narrow.greatest - 1).value
    return with_edges(type, around(FORMATS[type], [*ties, greatest, greatest + (greatest - before) / 2]))


@functools.cache
def integer_source(type, f=None):
    """An 8-bit source sits in a wider register, whose other bits must not count."""
    values = [sign * 2**power + step for power in POWERS for sign in (1, -1) for step in (-1, 0)]
    if f:
        shifts = {0, 1, max(width(type) - f.fraction_bits - 3, 0), max(width(type) - f.fraction_bits - 2, 0)}
        ties = [2 * f.least_normal + odd << shift for odd in (1, 3) for shift in sorted(shifts)]
        values += [sign * tie + step for tie in [*ties, 65520] for sign in (1, -1) for step in (-1, 0, 1)]
    return with_edges("b16" if width(type) == 8 else type, values)


def between_integers(name, register=None):
    modifiers, _, to, source = parse(name)

    def model(a):
        return saturate(number(a, source), to) if "sat" in modifiers else number(number(a, source), to)

    if register is None:
        return elementwise(name, to, [integer_source(source)], model)
    return elementwise(f"{name} in {register}", register, [register], model, f"{name} %d0, %a0;")


def to_integer(name, target=80):
    modifiers, rounding, to, source = parse(name)
    f = FORMATS[source]

    def model(a):
        x = exact.to_integral(f.decode(f.flush(a) if "ftz" in modifiers else a), rounding)
        if x is NAN:
            return number(1 << width(to) - 1, to) if source == "f64" or width(to) == 64 else 0
        return int(saturate(x.value, to))

    return elementwise(name, to, [near_integers(source)], model, target=target)


def from_integer(name, target=80):
    modifiers, rounding, to, source = parse(name)

    def model(a):
        return rounded(FORMATS[to], Number.of(number(a, source)), rounding, modifiers)

    return elementwise(name, to, [integer_source(source, FORMATS[to])], model, target=target)


def between_floats(name, target=80):
    modifiers, rounding, to, source = parse(name)
    f, result = FORMATS[source], FORMATS[to.removesuffix("x2")]
    integral = any(each in INTEGRAL for each in modifiers)
    # .ftz touches only single precision, on either side.
    flush_input = "ftz" in modifiers and f is F32
    modifiers = [each for each in modifiers if each != "ftz" or result is F32]

    def model(a):
        x = f.decode(f.flush(a) if flush_input else a)
        return rounded(result, exact.to_integral(x, rounding) if integral else x, rounding, modifiers)

    narrows = result.fraction_bits < f.fraction_bits
    values = near_integers(source) if integral else near_ties(source, result) if narrows else operand(source)
    if to.endswith("x2"):
        return elementwise(name, to, [values, values], lambda a, b: packed(model(b), model(a)))
    return elementwise(name, to, [values], model, target=target)


def to_tf32(name):
    """The ISA hides the layout, but mma reads the upper 19 bits of an f32, so those are compared."""

    def model(a):
        if F32.is_nan(a):
            return Allowed("a NaN", F32.is_nan) if TF32.is_nan(a >> 13) else UNSPECIFIED
        upper = rounded(TF32, F32.decode(a), "rna", name.split("."))
        return Allowed(f"{upper << 13:#x} in the upper 19 bits", lambda bits: bits >> 13 == upper)

    return elementwise(name, "b32", [near_ties("f32", TF32)], model)


def pack(type):
    size = width(type)
    value = Operand("s32", [end + step for end in (*limits(type), 1 << 31) for step in (-1, 0, 1)], operand("s32").draw)

    def model(a, b, c=0):
        return join([saturate(signed(each, 32), type) for each in (b, a)], size) | c << 2 * size & ones(32)

    if size == 16:
        return elementwise(f"cvt.pack.sat.{type}.s32", "u32", [value, value], model)
    return elementwise(f"cvt.pack.sat.{type}.s32.b32", "u32", [value, value, "b32"], model)


def forms():
    for to, source in itertools.product(ALL_INTEGERS, repeat=2):
        yield between_integers(f"cvt.{to}.{source}")
        (to_low, to_high), (low, high) = limits(to), limits(source)
        if low < to_low or high > to_high:
            yield between_integers(f"cvt.sat.{to}.{source}")
    for name in [
        "cvt.s8.s32",
        "cvt.u8.s32",
        "cvt.s32.s8",
        "cvt.u32.s8",
        "cvt.s32.s16",
        "cvt.s16.u16",
        "cvt.sat.s8.u16",
    ]:
        yield from (between_integers(name, register) for register in ["b32", "b64"])
    yield from map(pack, ["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])

    floats, ftz, sat = ["f16", "f32", "f64"], ["", "ftz"], ["", "sat"]
    yield from map(to_integer, spellings("cvt", INTEGRAL, ALL_INTEGERS, floats))
    yield from map(to_integer, spellings("cvt", INTEGRAL, ["ftz", "sat"], ["s32", "u64"], "f32"))
    yield from map(from_integer, spellings("cvt", ROUNDINGS, floats, ALL_INTEGERS))
    yield from map(from_integer, spellings("cvt.rn.sat", floats, "s32"))
    for names in [
        spellings("cvt", ROUNDINGS, ftz, sat, ["f16.f32", "f32.f64"]),
        spellings("cvt", ROUNDINGS, sat, "f16.f64"),
        spellings("cvt", ftz, sat, ["f32.f16", "f64.f32"]),
        spellings("cvt", sat, "f64.f16"),
        spellings("cvt", ["", *INTEGRAL], ftz, sat, "f32.f32"),
        spellings("cvt", ["", *INTEGRAL], sat, ["f16.f16", "f64.f64"]),
        spellings("cvt", ["rn", "rz"], ["", "relu"], ["", "satfinite"], ["bf16", "f16x2", "bf16x2"], "f32"),
        spellings("cvt", ["rn", "rz"], ["relu", "satfinite", "relu.satfinite"], "f16.f32"),
        ["cvt.f32.bf16"],
    ]:
        yield from map(between_floats, names)
    yield from map(to_tf32, ["cvt.rna.tf32.f32", "cvt.rna.satfinite.tf32.f32"])

    yield from (to_integer(name, 90) for name in spellings("cvt", ["rni", "rzi"], ["s32", "u64"], "bf16"))
    yield from (from_integer(name, 90) for name in spellings("cvt", ["rn", "rz"], "bf16", ["s32", "u64"]))
    for name in ["cvt.rn.bf16.f64", "cvt.f64.bf16", "cvt.rn.bf16.f16", "cvt.rn.f16.bf16", "cvt.rni.bf16.bf16"]:
        yield between_floats(name, 90)
