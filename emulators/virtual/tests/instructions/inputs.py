"""Edge values and seeded random ones, for each type."""

import functools
import itertools
import math
from fractions import Fraction

from bits import join, ones, width
from exact import FORMATS

RANDOM_ROWS = 128
MOST_EDGE_ROWS = 500


class Operand:
    """An operand whose telling values are not those of its type, such as a shift count."""

    def __init__(self, type, edges, draw=None):
        self.type = type
        self.edges = [bits & ones(width(type)) for bits in edges]
        self.draw = draw or (lambda rng: rng.choice(self.edges))


def integer_edges(size):
    top, half = 1 << size - 1, 1 << size // 2
    return [0, 1, 2, 7, -1, -2, -7, top, top + 1, top - 1, half, half - 1, half >> 1, ones(size) // 3]


def random_integer(size, rng):
    bits = rng.getrandbits(size if rng.random() < 0.5 else rng.randint(1, size))
    return bits ^ ones(size) if rng.random() < 0.3 else bits


def float_edges(f):
    half_ulp = f.nearest(Fraction(1, 2 * f.least_normal))
    both_signs = [0, 1, f.least_normal, f.one, f.greatest, f.infinity]
    positive = [f.least_normal - 1, f.one - 1, f.one + 1, half_ulp, f.nearest(Fraction(1, 2)), f.nearest(3)]
    nans = [f.infinity | f.quiet_bit, f.sign | f.infinity | f.quiet_bit | 5, f.infinity | 3]
    return [*both_signs, *(f.sign | bits for bits in both_signs), *positive, *nans]


def random_float(f, rng):
    """Most are near 1, so that sums round; many have few bits, so that results tie; some underflow or overflow."""
    kind = rng.random()
    if kind < 0.15:
        return rng.getrandbits(f.width)
    if kind < 0.3:
        exponent = rng.choice([0, 0, 1, 2, f.bias // 2, f.bias * 3 // 2, 2 * f.bias])
    else:
        exponent = f.bias + rng.randint(-4, 4)
    fraction = rng.getrandbits(f.fraction_bits)
    if rng.random() < 0.3:
        fraction &= ~ones(rng.randint(1, f.fraction_bits))
    return rng.getrandbits(1) * f.sign | exponent << f.fraction_bits | fraction


def pair_of(half):
    type = f"{half.type}x2"
    edges = [join(pair, 16) for pair in zip(half.edges, half.edges[5:] + half.edges[:5], strict=True)]
    return Operand(type, edges, lambda rng: join([half.draw(rng), half.draw(rng)], 16))


@functools.cache
def operand(type):
    if isinstance(type, Operand):
        return type
    if type == "pred":
        return Operand(type, [0, 1])
    if type.endswith("x2"):
        return pair_of(operand(type[:-2]))
    if type in FORMATS:
        return Operand(type, float_edges(FORMATS[type]), functools.partial(random_float, FORMATS[type]))
    return Operand(type, integer_edges(width(type)), functools.partial(random_integer, width(type)))


def with_edges(type, more):
    return Operand(type, [*operand(type).edges, *more], operand(type).draw)


def up_to(limit):
    return Operand("u32", [0, limit], lambda rng: rng.randint(0, limit))


def rows_of(operands, rng):
    """Every combination of edges, or a sample where there are too many, and then random rows."""
    edges = [each.edges for each in operands]
    if len(edges) == 1 or math.prod(map(len, edges)) <= MOST_EDGE_ROWS:
        rows = list(itertools.product(*edges))
    else:
        rows = list(zip(*(rng.choices(values, k=MOST_EDGE_ROWS) for values in edges), strict=True))
    return rows + [tuple(each.draw(rng) for each in operands) for _ in range(RANDOM_ROWS)]
