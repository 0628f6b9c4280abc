"""Integer arithmetic. Models compute without limit, and the comparison keeps the destination's bits."""

import operator

from allowed import UNSPECIFIED
from bits import INTEGERS, join, limits, number, ones, saturate, signed, split, width
from elementwise import elementwise, spellings
from inputs import with_edges


def on_numbers(name, output, inputs, model):
    return elementwise(name, output, inputs, lambda *row: model(*map(number, row, inputs)))


def quotient(a, b):
    """The ISA leaves the direction to the machine, but nvcc compiles C's / and % to these, so it is towards zero."""
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def arithmetic(type):
    size, two, three = width(type), [type] * 2, [type] * 3

    def undefined(a, b):
        return b == 0 or (b == -1 and a == limits(type)[0])

    for name, model in {
        "add": operator.add,
        "sub": operator.sub,
        "mul.lo": operator.mul,
        "min": min,
        "max": max,
    }.items():
        yield on_numbers(f"{name}.{type}", type, two, model)
    yield on_numbers(f"mul.hi.{type}", type, two, lambda a, b: a * b >> size)
    yield on_numbers(f"mad.lo.{type}", type, three, lambda a, b, c: a * b + c)
    yield on_numbers(f"mad.hi.{type}", type, three, lambda a, b, c: (a * b >> size) + c)
    yield on_numbers(f"sad.{type}", type, three, lambda a, b, c: abs(a - b) + c)
    yield on_numbers(f"div.{type}", type, two, lambda a, b: UNSPECIFIED if undefined(a, b) else quotient(a, b))
    yield on_numbers(f"rem.{type}", type, two, lambda a, b: UNSPECIFIED if undefined(a, b) else a - b * quotient(a, b))
    if size < 64:
        wide = f"{type[0]}{2 * size}"
        yield on_numbers(f"mul.wide.{type}", wide, two, operator.mul)
        yield on_numbers(f"mad.wide.{type}", wide, [*two, wide], lambda a, b, c: a * b + c)
    if type[0] == "s":
        yield on_numbers(f"abs.{type}", type, [type], abs)
        yield on_numbers(f"neg.{type}", type, [type], operator.neg)


def saturating():
    yield on_numbers("add.sat.s32", "s32", ["s32"] * 2, lambda a, b: saturate(a + b, "s32"))
    yield on_numbers("sub.sat.s32", "s32", ["s32"] * 2, lambda a, b: saturate(a - b, "s32"))
    yield on_numbers("mad.hi.sat.s32", "s32", ["s32"] * 3, lambda a, b, c: saturate((a * b >> 32) + c, "s32"))


def product_of_24_bits(name):
    opcode, half, *_, type = name.split(".")
    factor = with_edges(type, [0x7FFFFF, 0x800000, 0xFFFFFF, 0x1000000])

    def model(a, b, c=0):
        product = number(a, f"{type[0]}24") * number(b, f"{type[0]}24") >> (16 if half == "hi" else 0)
        return saturate(product + signed(c, 32), "s32") if ".sat" in name else product + c

    return elementwise(name, type, [factor, factor, type] if opcode == "mad24" else [factor, factor], model)


def dot_product(name):
    *_, a_type, b_type = name.split(".")
    size = 8 if name.startswith("dp4a") else 16

    def model(a, b, c):
        pairs = zip(split(a, size, 32 // size), split(b, 8, 4)[2 if ".hi" in name else 0 :], strict=False)
        return c + sum(number(x, f"{a_type[0]}{size}") * number(y, f"{b_type[0]}8") for x, y in pairs)

    return elementwise(name, "b32", ["b32"] * 3, model)


def carry_chain(opcode, type):
    """Three words wide, so that the middle instruction both takes and gives a carry."""
    size, operation = width(type), getattr(operator, opcode)
    code = f"""
        {opcode}.cc.{type} %d0, %a0, %a3;
        {opcode}c.cc.{type} %d1, %a1, %a4;
        {opcode}c.{type} %d2, %a2, %a5;"""

    def model(*words):
        return split(operation(join(words[:3], size), join(words[3:], size)), size, 3)

    return elementwise(f"{opcode}.cc.{type} chain", [type] * 3, [type] * 6, model, code)


def multiply_chain(halves, type):
    size = width(type)
    code = f"""
        mad.{halves[0]}.cc.{type} %d0, %a0, %a1, %a2;
        madc.{halves[1]}.cc.{type} %d1, %a0, %a1, %a3;
        madc.{halves[2]}.{type} %d2, %a0, %a1, %a4;"""

    def model(a, b, *addend):
        product = number(a, type) * number(b, type)
        parts = [product >> size if half == "hi" else product for half in halves]
        return split(join(parts, size) + join(addend, size), size, 3)

    return elementwise(f"mad.cc.{type} chain of {'-'.join(halves)}", [type] * 3, [type] * 5, model, code)


def carry_outlives_other_instructions():
    code = """
        add.cc.u32 %d0, %a0, %a1;
        add.u32 %d1, %a2, %a2;
        @%a3 add.cc.u32 %d0, %a0, %a2;
        addc.u32 %d2, 0, 0;
        addc.u32 %d3, %a2, 0;"""

    def model(a, b, c, guard):
        total = a + (c if guard else b)
        return total & ones(32), 2 * c, total >> 32, c + (total >> 32)

    return elementwise("only .cc writes the carry", ["u32"] * 4, ["u32", "u32", "u32", "pred"], model, code)


def forms():
    for type in INTEGERS:
        yield from arithmetic(type)
    yield from saturating()
    words = ["u32", "s32"]
    yield from map(product_of_24_bits, [*spellings(["mul24", "mad24"], ["lo", "hi"], words), "mad24.hi.sat.s32"])
    yield from map(dot_product, spellings(["dp4a", "dp2a.lo", "dp2a.hi"], words, words))
    for type in ["u32", "s32", "u64", "s64"]:
        yield from (carry_chain(opcode, type) for opcode in ["add", "sub"])
        yield from (multiply_chain(halves, type) for halves in [("lo", "hi", "lo"), ("hi", "lo", "hi")])
    yield carry_outlives_other_instructions()
