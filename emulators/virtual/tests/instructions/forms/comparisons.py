"""setp, set, selp and slct."""

import operator

from bits import INTEGERS, UNTYPED, join, number, ones, split
from elementwise import elementwise, spellings
from exact import FORMATS

ORDERED = ["eq", "ne", "lt", "le", "gt", "ge"]
UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
OF_FLOATS = [*ORDERED, *(f"{relation}u" for relation in ORDERED), "num", "nan"]
COMBINATIONS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def comparison(relation, type, ftz):
    if type not in FORMATS:
        holds = getattr(operator, UNSIGNED.get(relation, relation))
        return lambda a, b: holds(number(a, type), number(b, type))
    f = FORMATS[type]
    holds = getattr(operator, relation[:2], lambda x, y: relation == "num")

    def position(bits):
        bits = f.flush(bits) if ftz else bits
        return f.sign - bits if bits & f.sign else bits

    def compare(a, b):
        if f.is_nan(a) or f.is_nan(b):
            return relation == "nan" or relation.endswith("u")
        return holds(position(a), position(b))

    return compare


def parse(name, negated):
    """Gives the inputs' types, their PTX, the comparison of each element, and its combination with the predicate."""
    _, relation, *modifiers, type = name.split(".")
    compare = comparison(relation, type.removesuffix("x2"), "ftz" in modifiers)
    combination = next((COMBINATIONS[each] for each in modifiers if each in COMBINATIONS), None)

    def elements(a, b):
        return list(map(compare, split(a, 16, 2), split(b, 16, 2))) if type.endswith("x2") else [compare(a, b)]

    if combination is None:
        return [type, type], "%a0, %a1", elements, bool
    sources = f"%a0, %a1, {'!' if negated else ''}%a2"
    return [type, type, "pred"], sources, elements, lambda truth, c: combination(truth, c ^ negated)


def setp(name, both=False, negated=False, target=80):
    """The second destination gets the upper halves' comparison for an x2 type, and otherwise the complement."""
    inputs, sources, elements, combine = parse(name, negated)
    count = 2 if both or name.endswith("x2") else 1

    def model(a, b, *c):
        truths = elements(a, b)
        return [combine(truth, *c) for truth in [*truths, not truths[0]][:count]]

    code = f"{name} {'%d0|%d1' if count == 2 else '%d0'}, {sources};"
    return elementwise(name + " p|q" * both + " !c" * negated, ["pred"] * count, inputs, model, code, target=target)


def set_(name, negated=False, target=80):
    inputs, sources, elements, combine = parse(name, negated)
    output = name.split(".")[-2]
    f = FORMATS.get(output.removesuffix("x2"))
    true, size = f.one if f else ones(32), 16 if name.endswith("x2") else 32

    def model(a, b, *c):
        return join([true * combine(truth, *c) for truth in elements(a, b)], size)

    return elementwise(name + " !c" * negated, output, inputs, model, f"{name} %d0, {sources};", target=target)


def selections(type):
    def by_sign(suffix):
        at_least = comparison("ge", suffix[-3:], "ftz" in suffix)
        name = f"slct.ftz.{type}.f32" if "ftz" in suffix else f"slct.{type}.{suffix}"
        return elementwise(name, type, [type, type, suffix[-3:]], lambda a, b, c: a if at_least(c, 0) else b)

    yield elementwise(f"selp.{type}", type, [type, type, "pred"], lambda a, b, c: a if c else b)
    yield from map(by_sign, ["s32", "f32", "ftz.f32"])


def forms():
    yield from map(setp, spellings("setp", ["eq", "ne"], UNTYPED))
    yield from map(setp, spellings("setp", ORDERED, INTEGERS))
    yield from map(setp, spellings("setp", list(UNSIGNED), ["u16", "u32", "u64"]))
    yield from map(setp, spellings("setp", OF_FLOATS, ["f16", "f16x2", "f32", "ftz.f32", "f64"]))
    yield from map(setp, spellings("setp", ["eq", "ltu"], "ftz", ["f16", "f16x2"]))
    yield from (setp(name, target=90) for name in spellings("setp", ["eq", "gt", "leu", "nan"], ["bf16", "bf16x2"]))
    yield from (setp(name, both=True) for name in spellings("setp.lt", ["s32", "u64", "f32", "f64"]))
    for negated in [False, True]:
        for combination in COMBINATIONS:
            yield from (
                setp(name, False, negated) for name in spellings("setp.gt", combination, ["u32", "f16", "f16x2"])
            )
            yield from (setp(name, True, negated) for name in spellings("setp.le", combination, ["s64", "f32"]))
            yield from (set_(name, negated) for name in spellings("set.lt", combination, ["u32.s32", "f32.f32"]))

    yield from map(set_, spellings("set.le", ["u32", "s32", "f32", "f16"], ["s16", "u32", "s32", "u64", "f64"]))
    yield from map(set_, spellings("set", OF_FLOATS, ["u32.f32", "f16.f16"]))
    yield from map(set_, spellings("set.le", ["s32", "f32", "f16"], "f32"))
    others = ["u16.f16", "s32.f16", "f16x2.f16x2", "u32.f16x2", "ftz.f16.f16", "ftz.u32.f32"]
    yield from map(set_, spellings("set", ["eq", "gtu"], others))
    yield from (set_(name, target=90) for name in spellings("set.lt", ["bf16.f32", "u32.bf16", "bf16x2.bf16x2"]))
    for type in [*UNTYPED, *INTEGERS, "f32", "f64"]:
        yield from selections(type)
