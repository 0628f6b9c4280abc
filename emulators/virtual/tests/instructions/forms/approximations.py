"""The .approx and .full forms, held to the ISA's error bounds and to its tables of special values."""

import decimal
from fractions import Fraction

import exact
from allowed import UNSPECIFIED, Allowed, packed
from elementwise import elementwise, spellings
from exact import F32, INFINITE, NAN, ONE, Format, Number
from float_results import any_nan

from .floats import float_form, format_of

# The digits must outlast the cancellation in tanh of the least subnormal.
DIGITS = decimal.Context(prec=70)
LN_2 = DIGITS.ln(2)
PI = Fraction(355, 113) - Fraction(1, 10**6)  # It is a little low, which keeps inputs inside each bound's range.
ZERO = Number.of(0)
UPPER_WORD = Format(11, 20)


def to_decimal(value):
    return DIGITS.divide(*value.as_integer_ratio())


def two_to_the(power):
    return Fraction(DIGITS.exp(DIGITS.multiply(LN_2, to_decimal(Fraction(power)))))


def taylor(angle, first_power):
    """Sine from the power 1, or cosine from 0, in fixed point with enough bits for terms as large as e^(100 pi)."""
    unit = 1 << 600
    x = int(angle * unit)
    total, term, power = 0, x if first_power else unit, first_power
    while power < 2 or abs(term) > unit >> 80:
        total += term
        term = -(term * x // unit * x // unit) // ((power + 1) * (power + 2))
        power += 2
    return Fraction(total, unit)


def between(f, low, high, ftz):
    low, high = sorted([low, high], key=f.rank)
    if ftz:
        low, high = f.flush(low), f.flush(high)
    return Allowed(
        f"{low:#x} to {high:#x}",
        lambda bits: f.rank(low) <= f.rank(bits) <= f.rank(high) and not (ftz and f.is_subnormal(bits)),
    )


def is_special(x):
    return x is NAN or x.infinite or not x.magnitude


def special(f, x):
    return any_nan(f) if x is NAN else f.encode(x)


def within_ulps(f, x, ulps, ftz):
    if is_special(x):
        return special(f, x)
    bits = f.encode(x)
    sign, size = bits & f.sign, bits & ~f.sign
    return between(f, sign | max(size - ulps, 0), sign | min(size + ulps, f.infinity), ftz)


def within(f, value, error, ftz):
    """No bound can be tighter than the spacing of subnormals, or exclude the nearest value."""
    ends = [f.encode(Number.of(value - error), "rp"), f.encode(Number.of(value + error), "rm"), f.nearest(value)]
    if ends[2] & ~f.sign < f.least_normal:
        ends += [f.encode(Number.of(value), rounding) for rounding in ("rm", "rp")]
    return between(f, min(ends, key=f.rank), max(ends, key=f.rank), ftz)


def relative(f, x, bound, ftz):
    return special(f, x) if is_special(x) else within(f, x.value, x.magnitude * bound, ftz)


BOUNDS = {power: two_to_the(power) for power in ["-9.9", "-10.987", "-14.7", "-20.5", "-22.9"]}


def rcp(f, ftz, x):
    return within_ulps(f, exact.reciprocal(x), 1, ftz)


def sqrt(f, ftz, x):
    return relative(f, exact.square_root(x), Fraction(1, 2**23), ftz)


def rsqrt(f, ftz, x):
    # The ISA gives no bound for f64, which is held to that of f32.
    return relative(f, exact.reciprocal(exact.square_root(x)), BOUNDS["-22.9"], ftz)


def full_division(f, ftz, x, y):
    return within_ulps(f, exact.divide(x, y), 2, ftz)


def fast_division(f, ftz, x, y):
    if not is_special(y) and y.magnitude > 2**126:
        return special(f, exact.multiply(x, Number(y.negative, Fraction(0))))
    if not is_special(y) and y.magnitude < Fraction(1, 2**126):
        return UNSPECIFIED
    return full_division(f, ftz, x, y)


def trigonometric(first_power):
    def model(f, ftz, x):
        if x is NAN or x.infinite:
            return any_nan(f)
        if not x.magnitude:
            return f.encode(x if first_power else ONE)
        if x.magnitude > 100 * PI:
            return UNSPECIFIED
        return within(f, taylor(x.value, first_power), BOUNDS["-20.5" if x.magnitude < 2 * PI else "-14.7"], ftz)

    return model


def lg2(f, ftz, x):
    if x is NAN or (x.negative and x.magnitude):
        return any_nan(f)
    if is_special(x):
        return f.encode(Number(not x.infinite, INFINITE))
    value = Fraction(DIGITS.divide(DIGITS.ln(to_decimal(x.value)), LN_2))
    return within(f, value, max(abs(value), Fraction(1)) / 2**22, ftz)


def ex2(f, ftz, x):
    if is_special(x):
        return special(f, x if x is NAN else ONE if not x.infinite else ZERO if x.negative else x)
    power = Number.of(two_to_the(max(-200, min(x.value, 200))))
    return within_ulps(f, power, 2, ftz) if f is F32 else relative(f, power, BOUNDS["-9.9"], ftz)


def tanh(f, ftz, x):
    if is_special(x):
        return special(f, Number(x.negative, Fraction(1)) if x is not NAN and x.infinite else x)
    growth = Fraction(DIGITS.exp(to_decimal(Fraction(2 * max(-40, min(x.value, 40))))))
    value = (growth - 1) / (growth + 1)
    return within(f, value, abs(value) / 2**11 if f is F32 else BOUNDS["-10.987"], ftz)


def approximation(name, model, arity=1, span=None):
    """`span` adds inputs spread evenly over the range in which the function has most to show."""
    f = format_of(name)

    def more_rows(rng):
        return [[f.nearest(Fraction(rng.randint(-span << 20, span << 20), 1 << 20))] for _ in range(48 if span else 0)]

    return float_form(
        name, arity, lambda *row: model(f, ".ftz" in name, *map(f.decode, row)), more_rows=more_rows if span else None
    )


def on_upper_word(name, function):
    """The ISA calls these gross and gives no bound. They are held to 2 in the last of their 20 bits."""

    def model(a):
        x = UPPER_WORD.decode(UPPER_WORD.flush(a >> 32))
        return packed(0, UPPER_WORD.canonical_nan if x is NAN else within_ulps(UPPER_WORD, function(x), 2, True), 32)

    return elementwise(name, "f64", ["f64"], model)


def forms():
    for f32 in spellings(["", "ftz"], "f32"):
        yield approximation(f"rcp.approx.{f32}", rcp)
        yield approximation(f"sqrt.approx.{f32}", sqrt)
        yield approximation(f"rsqrt.approx.{f32}", rsqrt)
        yield approximation(f"div.approx.{f32}", fast_division, arity=2)
        yield approximation(f"div.full.{f32}", full_division, arity=2)
        yield approximation(f"sin.approx.{f32}", trigonometric(1), span=314)
        yield approximation(f"cos.approx.{f32}", trigonometric(0), span=314)
        yield approximation(f"lg2.approx.{f32}", lg2, span=3)
        yield approximation(f"ex2.approx.{f32}", ex2, span=155)
    yield from (approximation(name, ex2, span=26) for name in spellings("ex2.approx", ["f16", "f16x2"]))
    yield from (approximation(name, tanh, span=6) for name in spellings("tanh.approx", ["f32", "f16", "f16x2"]))
    yield approximation("rsqrt.approx.f64", rsqrt)
    yield on_upper_word("rcp.approx.ftz.f64", exact.reciprocal)
    yield on_upper_word("rsqrt.approx.ftz.f64", lambda x: exact.reciprocal(exact.square_root(x)))
