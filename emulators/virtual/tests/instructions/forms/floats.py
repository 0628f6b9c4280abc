"""Floating-point arithmetic whose result the ISA defines."""

import exact
from allowed import on_both_halves
from bits import join
from elementwise import elementwise, spellings
from exact import FORMATS, ROUNDINGS
from float_results import any_nan, nan_from, rounded
from inputs import random_float

OPERATIONS = {
    "add": (2, lambda rounding, x, y: exact.add(x, y, rounding)),
    "sub": (2, lambda rounding, x, y: exact.add(x, exact.negate(y), rounding)),
    "mul": (2, lambda rounding, x, y: exact.multiply(x, y)),
    "div": (2, lambda rounding, x, y: exact.divide(x, y)),
    "fma": (3, lambda rounding, x, y, z: exact.add(exact.multiply(x, y), z, rounding)),
    "rcp": (1, lambda rounding, x: exact.reciprocal(x)),
    "sqrt": (1, lambda rounding, x: exact.square_root(x)),
}
OPERATIONS["mad"] = OPERATIONS["fma"]


def format_of(name):
    return FORMATS[name.rpartition(".")[2].removesuffix("x2")]


def float_form(name, arity, model, output=None, **settings):
    """Gives a scalar model flushed inputs under .ftz, and each half in turn for an x2 type."""
    type, f = name.rpartition(".")[2], format_of(name)
    scalar = (lambda *row: model(*map(f.flush, row))) if ".ftz" in name else model
    whole = on_both_halves(scalar) if type.endswith("x2") else scalar
    return elementwise(name, output or type, [type] * arity, whole, **settings)


def rows_that_need_fusing(f, rng):
    """A rounded product gets the first kind wrong, and a sum rounded in a wider format first gets the second wrong."""
    for _ in range(32):
        a, b = random_float(f, rng), random_float(f, rng)
        if (product := exact.multiply(f.decode(a), f.decode(b))) is not exact.NAN:
            yield a, b, f.encode(product) ^ f.sign
    for _ in range(32):
        # 1.5 times an odd significand below 4/3 lies halfway between two neighbours.
        odd = f.one | rng.getrandbits(f.fraction_bits - 2) | 1
        scaled = f.one + (8 << f.fraction_bits) | f.quiet_bit | rng.getrandbits(1) * f.sign
        yield odd, scaled, rng.choice([1, f.least_normal]) | rng.getrandbits(1) * f.sign


def arithmetic(name, target=80):
    opcode, *modifiers, type = name.split(".")
    f, (arity, operation) = format_of(name), OPERATIONS[opcode]
    rounding = next((each for each in modifiers if each in ROUNDINGS), "rn")

    def model(*row):
        return rounded(f, operation(rounding, *map(f.decode, row)), rounding, modifiers, row)

    def more_rows(rng):
        rows = list(rows_that_need_fusing(f, rng))
        if not type.endswith("x2"):
            return rows
        return [[join(pair, 16) for pair in zip(*two, strict=True)] for two in zip(rows, rows[::-1], strict=True)]

    return float_form(name, arity, model, more_rows=more_rows if arity == 3 else None, target=target)


def extremum(name, target=80):
    f, choose = format_of(name), min if name.startswith("min") else max

    def model(a, b):
        numbers = [bits for bits in (a, b) if not f.is_nan(bits)]
        if ".NaN" in name and len(numbers) < 2:
            return f.canonical_nan
        if not numbers:
            return any_nan(f)
        if ".xorsign" in name:
            return (a ^ b) & f.sign | choose(bits & ~f.sign for bits in numbers)
        return choose(numbers, key=f.rank)

    return float_form(name, 2, model, target=target)


def sign_change(name):
    f = format_of(name)

    def model(a):
        # The ISA promises a NaN's payload for abs.f64 alone, and its sign for none.
        if f.is_nan(a):
            return nan_from(f, [a] if name.startswith("abs") else [])
        return a & ~f.sign if name.startswith("abs") else a ^ f.sign

    return float_form(name, 1, model)


def copy_sign(name):
    f = format_of(name)
    return float_form(name, 2, lambda a, b: any_nan(f) if f.is_nan(b) else a & f.sign | b & ~f.sign)


def classify(name):
    f = format_of(name)
    tests = {
        "finite": lambda size: size < f.infinity,
        "infinite": lambda size: size == f.infinity,
        "number": lambda size: size <= f.infinity,
        "notanumber": lambda size: size > f.infinity,
        "normal": lambda size: size == 0 or f.least_normal <= size < f.infinity,  # Here zero counts as normal.
        "subnormal": f.is_subnormal,
    }
    return float_form(name, 1, lambda a: tests[name.split(".")[1]](a & ~f.sign), "pred")


def unfused(type):
    """With .rn on both, neither ptxas nor an interpreter may fuse a product into a sum."""
    f = FORMATS[type]

    def model(a, b, c):
        product = exact.multiply(f.decode(a), f.decode(b))
        product = product if product is exact.NAN else f.decode(f.encode(product))
        return rounded(f, exact.add(product, f.decode(c), "rn"), "rn")

    code = f"mul.rn.{type} %d0, %a0, %a1; add.rn.{type} %d0, %d0, %a2;"
    name = f"mul.rn.{type} then add.rn"
    return elementwise(name, type, [type] * 3, model, code, lambda rng: rows_that_need_fusing(f, rng))


def mixed_roundings(type):
    """A directed rounding must not outlast its instruction."""
    f, order = FORMATS[type], ["rp", "rn", "rm", "rz", "rn"]
    code = "\n".join(f"add.{rounding}.{type} %d{index}, %a0, %a1;" for index, rounding in enumerate(order))

    def model(a, b):
        return [rounded(f, exact.add(f.decode(a), f.decode(b), rounding), rounding) for rounding in order]

    return elementwise(f"add.{type} in each rounding in turn", [type] * len(order), [type] * 2, model, code)


def forms():
    basic, ftz, sat, nan = ["add", "sub", "mul"], ["", "ftz"], ["", "sat"], ["", "NaN"]
    halves, brains, wide = ["f16", "f16x2"], ["bf16", "bf16x2"], ["f32", "f64"]
    for names in [
        spellings(basic, ["", *ROUNDINGS], ftz, sat, "f32"),
        spellings(basic, ["", *ROUNDINGS], "f64"),
        spellings("fma", ROUNDINGS, ftz, sat, "f32"),
        spellings("mad", ROUNDINGS, ["f32", "ftz.sat.f32"]),
        spellings(["fma", "mad"], ROUNDINGS, "f64"),
        spellings(["div", "rcp", "sqrt"], ROUNDINGS, ["f32", "ftz.f32", "f64"]),
        spellings(basic, ["", "rn", "ftz", "sat", "rn.ftz.sat"], halves),
        spellings("fma.rn", ftz, ["", "sat", "relu"], halves),
        spellings("fma.rn", ["", "relu"], brains),
    ]:
        yield from map(arithmetic, names)
    yield from (arithmetic(name, target=90) for name in spellings(basic, ["", "rn"], brains))

    yield from map(extremum, spellings(["min", "max"], ftz, nan, ["f32", *halves]))
    yield from map(extremum, spellings(["min", "max"], [*spellings(nan, brains), "f64"]))
    yield from (extremum(name, 86) for name in spellings(["min", "max"], "xorsign.abs", ["f32", "f16", "bf16x2"]))
    yield from map(sign_change, spellings(["abs", "neg"], [*spellings(ftz, ["f32", *halves]), *brains, "f64"]))
    yield from map(copy_sign, spellings("copysign", wide))
    classes = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]
    yield from map(classify, spellings("testp", classes, wide))
    yield from map(unfused, ["f16", *wide])
    yield from map(mixed_roundings, wide)
