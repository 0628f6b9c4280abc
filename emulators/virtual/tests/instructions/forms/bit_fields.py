"""Logic, shifts, bit fields and byte permutations."""

import operator

from bits import INTEGERS, UNTYPED, join, number, ones, signed, split, width
from elementwise import elementwise, spellings
from inputs import Operand

NOT_FOUND = 0xFFFFFFFF
SMALL_COUNTS = [0, 1, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255]
COUNT = Operand("u32", [*SMALL_COUNTS, 256, 257, 0x10000, 1 << 31, -1], lambda rng: rng.randrange(70))
# The ISA restricts a field's position and length to a byte.
BYTE_COUNT = Operand("u32", SMALL_COUNTS, lambda rng: rng.randrange(40))

# For each mode and selector, the source of each byte of the result, from the highest.
PERMUTATIONS = {
    "f4e": ["3210", "4321", "5432", "6543"],
    "b4e": ["5670", "6701", "7012", "0123"],
    "rc8": ["0000", "1111", "2222", "3333"],
    "ecl": ["3210", "3211", "3222", "3333"],
    "ecr": ["0000", "1110", "2210", "3210"],
    "rc16": ["1010", "3232", "1010", "3232"],
}


def logic(type):
    for name, model in {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.items():
        yield elementwise(f"{name}.{type}", type, [type] * 2, model)
    yield elementwise(f"not.{type}", type, [type], lambda a: a ^ ones(width(type)))
    if type != "pred":
        yield elementwise(f"cnot.{type}", type, [type], lambda a: a == 0)


def look_up(table, a, b, c):
    result = 0
    for entry in range(8):
        if table >> entry & 1:
            result |= (a if entry & 4 else ~a) & (b if entry & 2 else ~b) & (c if entry & 1 else ~c)
    return result & ones(32)


def lop3(table):
    code = f"lop3.b32 %d0, %a0, %a1, %a2, {table:#x};"
    return elementwise(f"lop3.b32 {table:#04x}", "b32", ["b32"] * 3, lambda *row: look_up(table, *row), code)


def lop3_with_predicate(name, combine):
    def model(a, b, c, q):
        result = look_up(0x80, a, b, c)
        return result, combine(result != 0, q)

    code = f"{name} %d0|%d1, %a0, %a1, %a2, 0x80, %a3;"
    return elementwise(name, ["b32", "pred"], ["b32", "b32", "b32", "pred"], model, code)


def shifts(type):
    yield elementwise(f"shr.{type}", type, [type, COUNT], lambda a, count: number(a, type) >> min(count, 64))
    if type in UNTYPED:
        yield elementwise(f"shl.{type}", type, [type, COUNT], lambda a, count: a << min(count, 64))


def limited_counts(mode):
    def limit(count):
        return min(count, 32) if mode == "clamp" else count % 32

    def extend(a, count):
        return signed(a, limit(count)) if limit(count) else 0

    funnel = ["b32", "b32", COUNT]
    yield elementwise(f"shf.l.{mode}.b32", "b32", funnel, lambda a, b, n: join([a, b], 32) << limit(n) >> 32)
    yield elementwise(f"shf.r.{mode}.b32", "b32", funnel, lambda a, b, n: join([a, b], 32) >> limit(n))
    yield elementwise(f"bmsk.{mode}.b32", "b32", [COUNT, COUNT], lambda start, n: ones(limit(n)) << limit(start))
    yield elementwise(f"szext.{mode}.u32", "u32", ["u32", COUNT], lambda a, n: a & ones(limit(n)))
    yield elementwise(f"szext.{mode}.s32", "s32", ["s32", COUNT], extend)


def counting(size):
    type = f"b{size}"

    def insert(field, base, start, length):
        mask = ones(length) << start
        return base & ~mask | field << start & mask

    yield elementwise(f"popc.{type}", "u32", [type], int.bit_count)
    yield elementwise(f"clz.{type}", "u32", [type], lambda a: size - a.bit_length())
    yield elementwise(f"brev.{type}", type, [type], lambda a: int(f"{a:0{size}b}"[::-1], 2))
    yield elementwise(f"bfi.{type}", type, [type, type, BYTE_COUNT, BYTE_COUNT], insert)


def searching(type):
    def extract(a, start, length):
        field = number(a, type) >> start & ones(length)
        return signed(field, length) if type[0] == "s" and length else field

    def significant(a):
        return max(number(a, type), ~number(a, type)).bit_length()

    yield elementwise(f"bfe.{type}", type, [type, BYTE_COUNT, BYTE_COUNT], extract)
    yield elementwise(f"bfind.{type}", "u32", [type], lambda a: significant(a) - 1)
    yield elementwise(
        f"bfind.shiftamt.{type}", "u32", [type], lambda a: width(type) - significant(a) if significant(a) else NOT_FOUND
    )


def nth_set_bit(mask, base, offset):
    offset = signed(offset, 32)
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset < 0 else [base]
    found = [place for place in places if mask >> place & 1][max(abs(offset) - 1, 0) :]
    return found[0] if found else NOT_FOUND


def permute(a, b, selector):
    source = split(join([a, b], 32), 8, 8)
    return join([-(source[each & 7] >> 7) if each & 8 else source[each] for each in split(selector, 4, 4)], 8)


def permute_in_mode(mode):
    def model(a, b, selector):
        return permute(a, b, int(PERMUTATIONS[mode][selector % 4], 16))

    return elementwise(f"prmt.b32.{mode}", "b32", ["b32"] * 3, model)


def forms():
    for type in ["pred", *UNTYPED]:
        yield from logic(type)
    yield from map(lop3, [0x00, 0xFF, 0x96, 0xE8, 0xCA, 0xEA, 0x1A, *(1 << entry for entry in range(8))])
    yield from map(lop3_with_predicate, spellings("lop3", ["and", "or"], "b32"), [operator.and_, operator.or_])
    for type in UNTYPED + INTEGERS:
        yield from shifts(type)
    for mode in ["clamp", "wrap"]:
        yield from limited_counts(mode)
    for size in [32, 64]:
        yield from counting(size)
        yield from searching(f"u{size}")
        yield from searching(f"s{size}")
    base = Operand("u32", [0, 1, 16, 31], lambda rng: rng.randrange(32))
    offset = Operand("s32", [0, 1, -1, 2, -2, 32, -32, 33], lambda rng: rng.randint(-8, 8) & ones(32))
    yield elementwise("fns.b32", "b32", ["b32", base, offset], nth_set_bit)
    yield elementwise("prmt.b32", "b32", ["b32"] * 3, permute)
    yield from map(permute_in_mode, PERMUTATIONS)
