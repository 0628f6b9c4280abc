"""IEEE 754 arithmetic on fractions. An operation gives its exact result, and a format then rounds it once."""

import functools
import math
from fractions import Fraction
from typing import NamedTuple

from bits import ones

ROUNDINGS = ["rn", "rz", "rm", "rp"]
INFINITE = math.inf  # It is only ever compared, never computed with.
NAN = None


class Number(NamedTuple):
    """The sign is apart so that zero has one."""

    negative: bool
    magnitude: Fraction

    @classmethod
    def of(cls, value):
        return cls(value < 0, Fraction(abs(value)))

    @property
    def value(self):
        return -self.magnitude if self.negative else self.magnitude

    @property
    def infinite(self):
        return self.magnitude is INFINITE


ONE = Number.of(1)


def round_quotient(numerator, denominator, negative, rounding):
    """Rounds a magnitude to an integer."""
    whole, rest = divmod(numerator, denominator)
    if rounding == "rn":
        return whole + (2 * rest + (whole & 1) > denominator)
    if rounding == "rna":
        return whole + (2 * rest >= denominator)
    return whole + (rest > 0 and rounding == ("rm" if negative else "rp"))


class Format:
    def __init__(self, exponent_bits, fraction_bits):
        self.fraction_bits = fraction_bits
        self.width = 1 + exponent_bits + fraction_bits
        self.bias = ones(exponent_bits - 1)
        self.sign = 1 << self.width - 1
        self.least_normal = 1 << fraction_bits
        self.one = self.bias << fraction_bits
        self.infinity = ones(exponent_bits) << fraction_bits
        self.greatest = self.infinity - 1
        self.quiet_bit = 1 << fraction_bits - 1
        self.canonical_nan = self.sign - 1
        self.decode = functools.lru_cache(4096)(self._decode)

    def is_nan(self, bits):
        return bits & ~self.sign > self.infinity

    def is_subnormal(self, bits):
        return 0 < bits & ~self.sign < self.least_normal

    def flush(self, bits):
        return bits & self.sign if self.is_subnormal(bits) else bits

    def rank(self, bits):
        """Consecutive values have consecutive ranks, and -0 comes just before +0."""
        return self.sign - 1 - bits if bits & self.sign else bits

    def _decode(self, bits):
        negative, rest = bits >= self.sign, bits & ~self.sign
        if rest >= self.infinity:
            return Number(negative, INFINITE) if rest == self.infinity else NAN
        exponent, significand = divmod(rest, self.least_normal)
        if exponent:
            significand += self.least_normal
        power = max(exponent, 1) - self.bias - self.fraction_bits
        return Number(negative, Fraction(significand << max(power, 0), 1 << max(-power, 0)))

    def encode(self, x, rounding="rn"):
        sign = self.sign if x.negative else 0
        if x.infinite:
            return sign | self.infinity
        top, bottom = x.magnitude.as_integer_ratio()
        if top == 0:
            return sign
        exponent = top.bit_length() - bottom.bit_length()
        exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
        exponent = max(exponent, 1 - self.bias)
        shift = self.fraction_bits - exponent
        significand = round_quotient(top << max(shift, 0), bottom << max(-shift, 0), x.negative, rounding)
        # The leading bit, and any carry out of the rounding, add to the exponent's field.
        bits = (exponent + self.bias - 1 << self.fraction_bits) + significand
        if bits < self.infinity:
            return sign | bits
        towards_zero = rounding in ("rz", "rp" if x.negative else "rm")
        return sign | (self.greatest if towards_zero else self.infinity)

    def nearest(self, value):
        return self.encode(Number.of(value))


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}
F32, F64 = FORMATS["f32"], FORMATS["f64"]


def negate(x):
    return NAN if x is NAN else Number(not x.negative, x.magnitude)


def add(x, y, rounding):
    """The rounding decides only the sign of a sum that cancels."""
    if x is NAN or y is NAN or (x.infinite and y.infinite and x.negative != y.negative):
        return NAN
    if x.infinite or y.infinite:
        return x if x.infinite else y
    if x.negative == y.negative:
        return Number(x.negative, x.magnitude + y.magnitude)
    difference = x.magnitude - y.magnitude
    if not difference:
        return Number(rounding == "rm", difference)
    return Number(x.negative, difference) if difference.numerator > 0 else Number(y.negative, -difference)


def multiply(x, y):
    if x is NAN or y is NAN:
        return NAN
    if x.infinite or y.infinite:
        return Number(x.negative != y.negative, INFINITE) if x.magnitude and y.magnitude else NAN
    return Number(x.negative != y.negative, x.magnitude * y.magnitude)


def reciprocal(x):
    if x is NAN:
        return NAN
    if x.infinite:
        return Number(x.negative, Fraction(0))
    return Number(x.negative, 1 / x.magnitude if x.magnitude else INFINITE)


def divide(x, y):
    return multiply(x, reciprocal(y))


def square_root(x):
    """An irrational root becomes a fraction so near that no format here can round the two differently."""
    if x is NAN or (x.negative and x.magnitude):
        return NAN
    if x.infinite:
        return x
    top, bottom = x.magnitude.as_integer_ratio()
    square = top * bottom << 256
    root = math.isqrt(square)
    return Number(x.negative, Fraction(2 * root + (root * root != square), bottom << 129))


def to_integral(x, rounding):
    if x is NAN or x.infinite:
        return x
    return Number(x.negative, Fraction(round_quotient(*x.magnitude.as_integer_ratio(), x.negative, rounding)))
