"""ldmatrix, movmatrix, mma and wmma. The elements are integers whose sums are exact in any order."""

import re

import numpy as np
from bits import join, limits, saturate, to_bytes, width
from elementwise import spellings
from exact import FORMATS
from kernel import Form, Trial, vector

LANES = [divmod(lane, 4) for lane in range(32)]  # The ISA calls these groupID and threadID_in_group.
WARPS = 2
# How large an element of A may be. Those of B are at most 31, and those of C at most 2 to the 20th.
GREATEST = {"f16": 2047, "bf16": 255, "tf32": 2047, "f64": 1 << 45}


def element_width(type):
    return 32 if type == "tf32" else width(type)


def encode(value, type):
    f = FORMATS.get("f32" if type == "tf32" else type)
    return f.nearest(value) if f else value


def random_matrix(rng, rows, columns, low, high):
    return np.array([[rng.randint(low, high) for _ in range(columns)] for _ in range(rows)], object)


def random_problem(rng, m, n, k, a_type, b_type, c_type, saturates=False):
    if c_type == "s32":
        a, b = random_matrix(rng, m, k, *limits(a_type)), random_matrix(rng, k, n, *limits(b_type))
        if saturates:  # A row's products share a sign, so it does not matter when the sum is clamped.
            signs = random_matrix(rng, m, 1, 0, a_type[0] == "s") * -2 + 1
            a, b = abs(a) // 2 * signs, abs(b) // 2
        c = random_matrix(rng, m, n, -50000, 50000) % (1 << 32) - (1 << 31)  # Many sums overflow.
        d = a @ b + c
        return a, b, c, np.vectorize(lambda value: saturate(value, "s32"), [object])(d) if saturates else d
    sizes = (9, 9, 500) if c_type == "f16" else (GREATEST[a_type], 31, 1 << 20)
    a, b, c = (
        random_matrix(rng, *shape, -size, size) for shape, size in zip([(m, k), (k, n), (m, n)], sizes, strict=True)
    )
    return a, b, c, a @ b + c


def to_registers(values, type):
    size = element_width(type)
    count, fields = max(32 // size, 1), [encode(value, type) for value in values]
    return [join(fields[first : first + count], size) for first in range(0, len(fields), count)]


def multiplicand(matrix, type, group, place):
    """A lane's registers of A, or of B transposed. Each is a run from an 8-row tile, and tiles go down first."""
    run = max(32 // element_width(type), 1)
    rows, columns = matrix.shape
    starts = [(row, column) for column in range(place * run, columns, 4 * run) for row in range(group, rows, 8)]
    return to_registers([matrix[row, column + step] for row, column in starts for step in range(run)], type)


def accumulator(matrix, type, group, place):
    return to_registers(matrix[group::8, 2 * place : 2 * place + 2].flat, type)


def shape_of(name):
    return map(int, re.search(r"m(\d+)n(\d+)k(\d+)", name).groups())


def register_types(type, elements):
    """`elements` are spread over a warp."""
    size = element_width(type)
    return [type if type in ("f32", "f64", "s32") else "b32"] * (elements * size // 32 // max(size, 32))


def mma(name, in_place=False):
    m, n, k = shape_of(name)
    d_type, a_type, b_type, c_type = name.split(".")[-4:]
    a, b, c = register_types(a_type, m * k), register_types(b_type, k * n), register_types(c_type, m * n)
    sources = f"{vector('a', len(a))}, {vector('a', len(b), len(a))}"
    code = f"{name} {vector('d', len(c))}, {sources}, {vector('a', len(c), len(a + b))};"
    if in_place:
        copies = "".join(f"mov.b32 %d{index}, %a{len(a + b) + index};" for index in range(len(c)))
        code = f"{copies} {name} {vector('d', len(c))}, {sources}, {vector('d', len(c))};"

    def trial(rng):
        rows, wanted = [], []
        for _ in range(WARPS):
            x, y, z, result = random_problem(rng, m, n, k, a_type, b_type, c_type, "satfinite" in name)
            for lane in LANES:
                rows.append(
                    multiplicand(x, a_type, *lane) + multiplicand(y.T, b_type, *lane) + accumulator(z, c_type, *lane)
                )
                wanted.append(accumulator(result, d_type, *lane))
        return Trial(rows, wanted)

    return Form(name + " in place" * in_place, code, a + b + c, c, trial)


def ldmatrix(name):
    """Lanes 8i to 8i + 7 give the addresses of the rows of matrix i, which may be anywhere."""
    count = int(re.search(r"\.x(\d)", name)[1])
    code = f"""
        .shared .align 16 .b8 lines[{16 * 64}];
        mov.u64 %x0, lines; mad.wide.u32 %x1, %thread, 16, %x0; st.shared.v4.b32 [%x1], {vector("a", 4)};
        bar.sync 0;
        mad.wide.u32 %x1, %a4, 16, %x0; {"" if ".shared" in name else "cvta.shared.u64 %x1, %x1;"}
        {name} {vector("d", count)}, [%x1];"""

    def trial(rng):
        lines, chosen = random_matrix(rng, 64, 8, 0, 0xFFFF), [rng.randrange(64) for _ in range(64)]
        tiles = lines[chosen].reshape(WARPS, 4, 8, 8)[:, :count]
        tiles = tiles.swapaxes(2, 3) if ".trans" in name else tiles
        wanted = [[accumulator(tile, "b16", *lane)[0] for tile in warp] for warp in tiles for lane in LANES]
        return Trial([[*to_registers(line, "b16"), row] for line, row in zip(lines, chosen, strict=True)], wanted)

    return Form(name, code, ["b32"] * 4 + ["u32"], ["b32"] * count, trial)


def movmatrix():
    def trial(rng):
        tiles = [random_matrix(rng, 8, 8, 0, 0xFFFF) for _ in range(WARPS)]
        rows = [accumulator(tile, "b16", *lane) for tile in tiles for lane in LANES]
        return Trial(rows, [accumulator(tile.T, "b16", *lane) for tile in tiles for lane in LANES])

    name = "movmatrix.sync.aligned.m8n8.trans.b16"
    return Form(name, f"{name} %d0, %a0;", ["b32"], ["b32"], trial)


def wmma(shape, type, c_type, layouts, space="global"):
    """A fragment's layout is opaque, so A, B, C and D are each a padded matrix in memory."""
    (m, n, k), stride, region = shape_of(shape), 48, 32 * 48 * 4
    types, layouts = [type, type, c_type, c_type], layouts.split()
    # An f16 multiplicand has eight registers, whatever its shape.
    a, b = (8 if type == "f16" else len(register_types(type, count)) for count in (m * k, k * n))
    c = len(register_types(c_type, m * n))
    fragments = [vector("r", a, 4), vector("r", b, 12), vector("r", c, 20), vector("r", c, 20)]
    opcodes = [
        f"wmma.{step}.sync.aligned.{layout}.{shape}{f'.{space}' * (space != 'generic')}.{each}"
        for step, layout, each in zip(["load.a", "load.b", "load.c", "store.d"], layouts, types, strict=True)
    ]
    suffix = f"{c_type}.{c_type}" if type == "f16" else f"{c_type}.{type}.{type}.{c_type}"
    code = "".join(f"{opcodes[i]} {fragments[i]}, [%x0+{i * region}], {stride};\n" for i in range(3))
    code += (
        f"wmma.mma.sync.aligned.{layouts[0]}.{layouts[1]}.{shape}.{suffix} {fragments[3]}, {', '.join(fragments[:3])};"
    )
    code += f"\nmov.u32 %r0, {stride}; {opcodes[3]} [%x0+{3 * region}], {fragments[3]}, %r0;\n"

    def copy(label, source, destination):
        return f"""
            mul.wide.u32 %x1, %thread, 4;
            {label}: add.u64 %x2, %x1, {source[1]}; ld.{source[0]}.u32 %r0, [%x2];
            add.u64 %x2, %x1, {destination[1]}; st.{destination[0]}.u32 [%x2], %r0;
            add.u64 %x1, %x1, 128; setp.lt.u64 %p0, %x1, {4 * region}; @%p0 bra {label};"""

    if space == "shared":
        outer, inner = ("global", "%memory"), ("shared", "%x0")
        code = f"""
            .shared .align 128 .b8 tiles[{4 * region}]; mov.u64 %x0, tiles;
            {copy("IN", outer, inner)} bar.sync 0; {code} bar.sync 0; {copy("OUT", inner, outer)}"""
    else:
        code = f"{'cvta.global' if space == 'generic' else 'mov'}.u64 %x0, %memory;\n{code}"

    def trial(rng):
        memory = bytearray(rng.randbytes(4 * region))
        for index, matrix in enumerate(random_problem(rng, m, n, k, type, type, c_type)):
            before, size = bytes(memory), element_width(types[index])  # The last is the memory without D.
            for line, values in enumerate(matrix if layouts[index] == "row" else matrix.T):
                data = to_bytes([encode(value, types[index]) for value in values], size)
                start = index * region + line * stride * size // 8
                memory[start : start + len(data)] = data
        return Trial([()] * 32, [[]] * 32, before, bytes(memory))

    return Form(f"wmma {shape} {type} to {c_type}, {' '.join(layouts)}, {space}", code, [], [], trial, block=(32, 1, 1))


def forms():
    yield from map(
        ldmatrix, spellings("ldmatrix.sync.aligned.m8n8", ["x1", "x2", "x4"], ["", "trans"], ["shared", ""], "b16")
    )
    yield from map(ldmatrix, spellings("ldmatrix.sync.aligned", ["x2", "x4", "x4.trans"], "m8n8.shared.b16"))
    yield movmatrix()

    prefix, bytes_ = "mma.sync.aligned", ["s8", "u8"]
    for names in [
        spellings(
            prefix, ["m16n8k8", "m16n8k16"], "row.col", ["f16.f16.f16.f16", "f32.f16.f16.f32", "f32.bf16.bf16.f32"]
        ),
        spellings(prefix, ["m16n8k4", "m16n8k8"], "row.col.f32.tf32.tf32.f32"),
        spellings(prefix, "m8n8k4.row.col", ["", "rn"], "f64.f64.f64.f64"),
        spellings(
            prefix, ["m8n8k16", "m16n8k16", "m16n8k32"], "row.col", ["", "satfinite"], "s32", bytes_, bytes_, "s32"
        ),
    ]:
        yield from map(mma, names)
    yield mma(f"{prefix}.m16n8k16.row.col.f32.f16.f16.f32", in_place=True)

    for layouts in ["row row row row", "row col col row", "col row row col", "col col col col"]:
        yield from (wmma("m16n16k16", "f16", c_type, layouts) for c_type in ["f32", "f16"])
    yield from (wmma("m16n16k16", "f16", "f32", "row col row row", space) for space in ["shared", "generic"])
    yield from (wmma(shape, "f16", "f32", "row col row col") for shape in ["m32n8k16", "m8n32k16"])
    for shape, type, c_type in [("m16n16k16", "bf16", "f32"), ("m16n16k16", "s8", "s32"), ("m16n16k8", "tf32", "f32")]:
        yield wmma(shape, type, c_type, "row col row row")
