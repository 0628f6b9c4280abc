"""What an operand can be: an immediate, a vector of registers, the destination itself, or a special register."""

import itertools
import math
import operator
from fractions import Fraction

import exact
from allowed import UNSPECIFIED
from bits import INTEGERS, UNTYPED, join, ones, signed, split, width
from elementwise import elementwise
from exact import F32, F64
from float_results import rounded
from kernel import Form, Trial, vector

LITERALS = [
    ("u32", "4000000000", 4000000000),
    ("s32", "-2147483648", 1 << 31),
    ("b32", "0xDeadBeef", 0xDEADBEEF),
    ("u32", "0X1fU", 31),
    ("u32", "017", 15),
    ("u32", "0b1011", 11),
    ("u32", "7U", 7),
    ("u32", "-1", ones(32)),
    ("u32", "WARP_SZ", 32),
    ("s16", "-3", -3),
    ("b16", "0x3C00", 0x3C00),
    ("u64", "18446744073709551615", ones(64)),
    ("s64", "-9223372036854775808", 1 << 63),
    ("s64", "-5", -5),
    ("u64", "0x80000000", 1 << 31),
    ("f32", "0f3FC00000", 0x3FC00000),
    ("f32", "0F80000001", 0x80000001),
    ("b32", "0fFF800000", 0xFF800000),
    ("f32", "0d3FB999999999999A", F32.nearest(Fraction(1, 10))),
    ("f32", "0.1", F32.nearest(Fraction(1, 10))),
    ("f32", "-2.5e3", F32.nearest(-2500)),
    ("f64", "0d400921FB54442D18", 0x400921FB54442D18),
    ("f64", "0D8000000000000000", 1 << 63),
    ("f64", "0.1", F64.nearest(Fraction(1, 10))),
    ("f64", "1e-3", F64.nearest(Fraction(1, 1000))),
    ("pred", "0", 0),
    ("pred", "1", 1),
    ("pred", "-1", 1),
]
# Triton and CUTLASS write such expressions in inline PTX, above all for lop3's table.
EXPRESSIONS = [
    ("u32", "(0xf0 & 0xcc) | 0xaa", 0xEA),
    ("u32", "1 << 4", 16),
    ("s32", "2 + 3 * -4", -10),
    ("b32", "~0xff", ~0xFF),
]


def literal(type, text, bits):
    return elementwise(f"mov.{type} {text}", type, ["pred"], lambda _: bits, f"mov.{type} %d0, {text};")


def immediates():
    def fma(a):
        product = exact.multiply(F32.decode(a), exact.Number.of(Fraction(-3, 2)))
        return rounded(F32, exact.add(product, exact.ONE, "rn"), "rn")

    def inverse(a):
        return rounded(F64, exact.reciprocal(F64.decode(a)), "rn")

    for code, output, type, model in [
        ("add.s16 %d0, %a0, -7", "s16", "s16", lambda a: a - 7),
        ("add.s64 %d0, %a0, -4294967297", "s64", "s64", lambda a: a - 4294967297),
        ("sub.s32 %d0, 5, %a0", "s32", "s32", lambda a: 5 - a),
        ("mul.wide.s32 %d0, %a0, -12", "s64", "s32", lambda a: signed(a, 32) * -12),
        ("mul.wide.u32 %d0, %a0, -858993459", "u64", "u32", lambda a: a * 0xCCCCCCCD),
        ("mul.wide.s16 %d0, %a0, -3", "s32", "s16", lambda a: signed(a, 16) * -3),
        ("mul.hi.s32 %d0, %a0, -1840700269", "s32", "s32", lambda a: signed(a, 32) * -1840700269 >> 32),
        ("mad.wide.s32 %d0, %a0, 4, -8", "s64", "s32", lambda a: signed(a, 32) * 4 - 8),
        ("div.u32 %d0, %a0, 7", "u32", "u32", lambda a: a // 7),
        ("rem.u64 %d0, %a0, 1000", "u64", "u64", lambda a: a % 1000),
        ("max.s32 %d0, %a0, -1", "s32", "s32", lambda a: max(signed(a, 32), -1)),
        ("min.u16 %d0, %a0, -2", "u16", "u16", lambda a: min(a, 0xFFFE)),
        ("and.b64 %d0, %a0, -16", "b64", "b64", lambda a: a & -16),
        ("shl.b64 %d0, 1, %a0", "b64", "u32", lambda a: 1 << min(a, 64)),
        ("shr.s32 %d0, %a0, 31", "s32", "s32", lambda a: signed(a, 32) >> 31),
        ("shr.u16 %d0, %a0, 16", "u16", "u16", lambda a: 0),
        ("bfe.s32 %d0, %a0, 8, 8", "s32", "s32", lambda a: signed(a >> 8, 8)),
        ("prmt.b32 %d0, %a0, 0, 0x4401", "b32", "b32", lambda a: join(split(a, 8, 2)[::-1], 8)),
        ("setp.lt.u32 %d0, %a0, -2", "pred", "u32", lambda a: a < 0xFFFFFFFE),
        ("setp.eq.s16 %d0, %a0, -1", "pred", "s16", lambda a: a == 0xFFFF),
        ("setp.gt.s64 %d0, -1, %a0", "pred", "s64", lambda a: signed(a, 64) < -1),
        ("selp.s64 %d0, -1, 3, %a0", "s64", "pred", lambda a: -1 if a else 3),
        ("selp.f32 %d0, 0f3F800000, 0f80000000, %a0", "f32", "pred", lambda a: F32.one if a else F32.sign),
        ("xor.pred %d0, %a0, 1", "pred", "pred", lambda a: 1 - a),
        ("and.pred %d0, !%a0, 1", "pred", "pred", lambda a: 1 - a),
        ("fma.rn.f32 %d0, %a0, 0fBFC00000, 1.0", "f32", "f32", fma),
        ("div.rn.f64 %d0, 0d3FF0000000000000, %a0", "f64", "f64", inverse),
        ("cvt.rn.f32.s32 %d0, -3", "f32", "pred", lambda _: F32.nearest(-3)),
    ]:
        yield elementwise(code.replace("%", ""), output, [type], model, f"{code};")


def packing(whole, count):
    size = width(whole) // count
    parts = [f"b{size}"] * count
    yield elementwise(
        f"mov.{whole} from {count} parts",
        whole,
        parts,
        lambda *row: join(row, size),
        f"mov.{whole} %d0, {vector('a', count)};",
    )
    yield elementwise(
        f"mov.{whole} to {count} parts",
        parts,
        [whole],
        lambda a: split(a, size, count),
        f"mov.{whole} {vector('d', count)}, %a0;",
    )


def register_uses():
    """An instruction reads all its sources before it writes."""
    for name, outputs, inputs, model, code in [
        ("mov.b64 with a sink", "b32", ["b64"], lambda a: a >> 32, "mov.b64 {_, %d0}, %a0;"),
        (
            "mov.b32 through bytes",
            "b32",
            ["b32"],
            lambda a: join(split(a, 8, 4)[::-1], 8),
            "{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, %a0; mov.b32 %d0, {b3, b2, b1, b0}; }",
        ),
        (
            "mad.lo.u32 onto its sources",
            "u32",
            ["u32"],
            lambda a: a * a + a,
            "mad.lo.u32 %a0, %a0, %a0, %a0; mov.u32 %d0, %a0;",
        ),
        (
            "add.cc.u32 onto its source",
            ["u32", "u32"],
            ["u32", "u32"],
            lambda a, b: split(a + b, 32, 2),
            "add.cc.u32 %a0, %a0, %a1; addc.u32 %d1, 0, 0; mov.u32 %d0, %a0;",
        ),
        (
            "setp onto its predicate",
            ["pred", "pred"],
            ["u32", "u32", "pred"],
            lambda a, b, c: [(a < b) ^ c, (a >= b) ^ c],
            "setp.lt.xor.u32 %a2|%d1, %a0, %a1, %a2; mov.pred %d0, %a2;",
        ),
        ("setp with a sink", "pred", ["u32", "u32"], operator.ge, "setp.lt.u32 _|%d0, %a0, %a1;"),
        (
            "a scope's register hides an outer one",
            "u32",
            ["u32"],
            lambda a: 3 * a + 1,
            """{ .reg .u32 t; add.u32 t, %a0, 1;
                 { .reg .u32 t; shl.b32 t, %a0, 1; mov.u32 %d0, t; }
                 add.u32 %d0, %d0, t; }""",
        ),
    ]:
        yield elementwise(name, outputs, inputs, model, code)


def special_registers(grid, block):
    names = [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
    names += [
        "%laneid",
        *(f"%lanemask_{relation}" for relation in ("eq", "lt", "le", "gt", "ge")),
        "%dynamic_smem_size",
    ]
    code = "\n".join(f"mov.u32 %d{index}, {name};" for index, name in enumerate(names))

    def places(shape):
        return [place[::-1] for place in itertools.product(*map(range, shape[::-1]))]

    def lane_registers(lane):
        return [lane, 1 << lane, ones(lane), ones(lane + 1), ~ones(lane + 1), ~ones(lane)]

    def trial(rng):
        wanted = [
            [*thread, *block, *place, *grid, *lane_registers(index % 32), 48]
            for place in places(grid)
            for index, thread in enumerate(places(block))
        ]
        return Trial([()] * math.prod(grid + block), wanted)

    name = f"special registers in {'x'.join(map(str, grid))} blocks of {'x'.join(map(str, block))}"
    return Form(name, code, [], ["u32"] * len(names), trial, block, grid, shared_bytes=48)


def machine_registers():
    """Their values are the machine's own, so only the ISA's promises about them are checked."""
    code = """
        mov.u32 %r0, %smid; mov.u32 %r1, %nsmid; setp.lt.u32 %d0, %r0, %r1;
        mov.u32 %r0, %warpid; mov.u32 %r1, %nwarpid; setp.lt.u32 %d1, %r0, %r1;
        mov.u64 %x0, %clock64; nanosleep.u32 20; mov.u64 %x1, %clock64; setp.le.u64 %d2, %x0, %x1;
        mov.u64 %x0, %globaltimer; mov.u64 %x1, %globaltimer; setp.le.u64 %d3, %x0, %x1;
        mov.u32 %d4, %clock;"""
    wanted = [1, 1, 1, 1, UNSPECIFIED]
    return Form("machine registers", code, [], ["pred"] * 4 + ["u32"], lambda rng: Trial([()] * 128, [wanted] * 128))


def forms():
    for type in ["pred", *UNTYPED, *INTEGERS, "f32", "f64"]:
        yield elementwise(f"mov.{type}", type, [type], lambda a: a)
    yield from itertools.starmap(literal, LITERALS + EXPRESSIONS)
    yield from immediates()
    for whole, count in [("b32", 2), ("b64", 2), ("b64", 4)]:
        yield from packing(whole, count)
    yield from register_uses()
    yield special_registers((2, 3, 4), (5, 3, 7))
    yield special_registers((1, 2, 1), (16, 8, 8))
    yield special_registers((3, 1, 2), (1, 1, 1))
    yield machine_registers()
