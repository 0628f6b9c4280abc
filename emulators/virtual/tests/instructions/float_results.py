"""From an exact result to what PTX allows in the register: rounding, .ftz, .sat, .relu, .satfinite and NaNs."""

import functools

from allowed import Allowed, either
from exact import F64, NAN


@functools.cache
def any_nan(format):
    return Allowed("a NaN", format.is_nan)


def nan_from(format, operands):
    """Only double precision keeps payloads. The ISA does not say whose, nor what becomes of its sign or quiet bit."""
    payloads = {bits % F64.quiet_bit for bits in operands if format is F64 and F64.is_nan(bits)}
    if not payloads:
        return any_nan(format)
    return Allowed(
        "a NaN with an operand's payload", lambda bits: F64.is_nan(bits) and bits % F64.quiet_bit in payloads
    )


def rounded(format, x, rounding, modifiers=(), operands=()):
    if x is NAN:
        if "sat" in modifiers:
            return 0
        return format.canonical_nan if "relu" in modifiers else nan_from(format, operands)
    bits = format.encode(x, rounding)
    sign, size = bits & format.sign, bits & ~format.sign
    if "satfinite" in modifiers:
        bits = sign | min(size, format.greatest)
    if sign and "sat" in modifiers:
        return 0
    if "sat" in modifiers:
        bits = min(bits, format.one)
    if "ftz" in modifiers:
        bits = format.flush(bits)
    if sign and "relu" in modifiers:
        # The ISA does not say whether -0 counts as negative.
        return either(0, sign) if bits == sign else 0
    if "ftz" in modifiers and size == format.least_normal and x.magnitude < format.decode(size).magnitude:
        # Nor does it say whether flushing comes before rounding.
        return either(sign, bits)
    return bits
