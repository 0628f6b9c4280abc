"""The exact model is the other tests' oracle, so it is checked too: against numpy, and against known roundings."""

import random
from fractions import Fraction

import exact
import numpy as np
import pytest
from exact import F32, FORMATS, NAN, ROUNDINGS, Number
from inputs import operand, rows_of

OPERATIONS = {
    np.add: lambda x, y: exact.add(x, y, "rn"),
    np.multiply: exact.multiply,
    np.divide: exact.divide,
    np.sqrt: exact.square_root,
    np.rint: lambda x: exact.to_integral(x, "rn"),
}


@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
@pytest.mark.parametrize("function", OPERATIONS, ids=lambda function: function.__name__)
def test_rounding_to_nearest_agrees_with_numpy(function, type):
    f = FORMATS[type]
    rows = rows_of([operand(type)] * function.nin, random.Random(0))
    with np.errstate(all="ignore"):
        results = function(*np.array(rows, f"uint{f.width}").view(f"float{f.width}").T).view(f"uint{f.width}")
    for row, bits in zip(rows, results.tolist(), strict=True):
        result = OPERATIONS[function](*map(f.decode, row))
        assert f.is_nan(bits) if result is NAN else f.encode(result) == bits, row


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        (Fraction(1, 3), [0x3EAAAAAB, 0x3EAAAAAA, 0x3EAAAAAA, 0x3EAAAAAB]),
        (Fraction(-1, 3), [0xBEAAAAAB, 0xBEAAAAAA, 0xBEAAAAAB, 0xBEAAAAAA]),
        (2**24 + 1, [0x4B800000, 0x4B800000, 0x4B800000, 0x4B800001]),
        (2**24 + 3, [0x4B800002, 0x4B800001, 0x4B800001, 0x4B800002]),
        (2**128, [0x7F800000, 0x7F7FFFFF, 0x7F7FFFFF, 0x7F800000]),
        (-(2**128), [0xFF800000, 0xFF7FFFFF, 0xFF800000, 0xFF7FFFFF]),
        (Fraction(-1, 2**150), [0x80000000, 0x80000000, 0x80000001, 0x80000000]),
    ],
)
def test_each_rounding(value, wanted):
    assert [F32.encode(Number.of(value), rounding) for rounding in ROUNDINGS] == wanted
