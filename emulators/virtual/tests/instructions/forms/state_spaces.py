"""Variables, kernel parameters, generic addresses and asynchronous copies."""

import struct
from fractions import Fraction

from bits import join, number, ones, split, to_bytes, width
from cells import CELL_BYTES, CELL_WORDS, SPACES, THREADS, cells_as_memory, declare_cell, fill_cell, read_cell
from elementwise import elementwise, spellings
from exact import F32, F64
from inputs import up_to
from kernel import Form, Trial, vector

from .loads_and_stores import ACCESSES, CELL, TYPES


def scalar_parameters():
    """Their sizes alternate, so that each but the first needs padding or follows some."""
    types = [each for type in TYPES for each in ("u8", type)]
    code = "\n".join(f"ld.param.{type} %d{index}, [value{index}];" for index, type in enumerate(types))

    def trial(rng):
        values = [rng.getrandbits(width(type)) | 1 << width(type) - 1 for type in types]
        arguments = [to_bytes([value], width(type)) for value, type in zip(values, types, strict=True)]
        return Trial([()] * 3, [list(map(number, values, types))] * 3, arguments=arguments)

    parameters = [f".{type} value{index}" for index, type in enumerate(types)]
    return Form("ld.param of scalars", code, [], types, trial, parameters=parameters)


def uniform_load(opcode):
    """Every thread reads the same place in 48 bytes: a struct parameter, a constant array or global memory."""
    type, count = opcode.rpartition(".")[2], 4 if ".v4" in opcode else 2 if ".v2" in opcode else 1
    data = bytes(index * 73 + 141 & 0xFF for index in range(48))
    offset = 32 - count * width(type) // 8
    wanted = [number(each, type) for each in split(int.from_bytes(data[offset:], "little"), width(type), count)]
    base = "record" if ".param" in opcode else "own_table" if ".const" in opcode else "%memory"
    return Form(
        opcode,
        f"{opcode} {vector('d', count) if count > 1 else '%d0'}, [{base}+{offset}];",
        [],
        [type] * count,
        lambda rng: Trial([()] * 3, [wanted] * 3, data, arguments=[data]),
        declarations=f".const .align 16 .b8 own_table[48] = {{{', '.join(map(str, data))}}};" * (".const" in opcode),
        parameters=[".align 16 .b8 record[48]"],
    )


def indexed_parameter():
    code = "mov.u64 %x0, record; mad.wide.u32 %x0, %a0, 4, %x0; ld.param.u32 %d0, [%x0];"

    def trial(rng):
        words, rows = [rng.getrandbits(32) for _ in range(16)], [[rng.randrange(16)] for _ in range(THREADS)]
        return Trial(rows, [[words[index]] for (index,) in rows], arguments=[to_bytes(words, 32)])

    return Form("ld.param through a register", code, ["u32"], ["u32"], trial, parameters=[".align 4 .b8 record[64]"])


def initialisers(space):
    tenth = Fraction(1, 10)
    for type, shape, text, values in [
        ("u8", "[4]", " = {1, 255, 0x80, 7}", [1, 255, 128, 7]),
        ("s16", "[]", " = {-1, 2, -300}", [-1, 2, -300]),
        ("u32", "[6]", " = {5, 6}", [5, 6, 0, 0, 0, 0]),
        ("u32", "[2][2]", " = {{1, 2}, {3, 4}}", [1, 2, 3, 4]),
        ("u64", "", " = 0xFEDCBA9876543210", [0xFEDCBA9876543210]),
        ("s64", "[3]", "", [0, 0, 0]),
        ("f32", "[3]", " = {0f3F800000, 0.1, -2.0}", [F32.one, F32.nearest(tenth), F32.nearest(-2)]),
        ("f64", "[2]", " = {0d3FF0000000000001, 0.1}", [F64.one + 1, F64.nearest(tenth)]),
    ]:
        yield elementwise(
            f".{space} .{type} v{shape}{text}",
            type,
            [up_to(len(values) - 1)],
            values.__getitem__,
            f"mov.u64 %x0, own_v; mad.wide.u32 %x0, %a0, {width(type) // 8}, %x0; ld.{space}.{type} %d0, [%x0];",
            declarations=f".{space} .{type} own_v{shape}{text};",
        )


def addresses_of_variables():
    def form(name, model, code, declarations=""):
        return elementwise(name, "u32", [up_to(2)], model, code, declarations=declarations)

    for space in ["global", "const"]:
        table = f".{space} .u32 own_table[4] = {{10, 11, 12, 13}};"
        read = "mad.wide.u32 %x0, %a0, 4, %x0; ld.u32 %d0, [%x0];"
        yield form(
            f"cvta.{space}.u64 of a variable", lambda i: 10 + i, f"cvta.{space}.u64 %x0, own_table; {read}", table
        )
        yield form(
            f"a generic pointer to .{space} as an initialiser",
            lambda i: 11 + i,
            f"ld.global.u64 %x0, [own_pointer]; {read}",
            f"{table} .global .u64 own_pointer = generic(own_table)+4;",
        )
        yield form(
            f"mov.u64 of a .{space} variable with an offset",
            lambda i: 12,
            f"mov.u64 %x0, own_table+8; ld.{space}.u32 %d0, [%x0];",
            table,
        )
    yield form(
        "variables are aligned as declared",
        lambda i: 0,
        """.shared .b8 odd[3]; .shared .align 128 .b8 wide[4]; .local .b8 small[1]; .local .align 16 .b8 large[16];
        mov.u64 %x0, odd; mov.u64 %x0, small; mov.u64 %x0, own_odd;
        mov.u64 %x0, wide; and.b64 %x0, %x0, 127;
        mov.u64 %x1, large; and.b64 %x1, %x1, 15; or.b64 %x0, %x0, %x1;
        mov.u64 %x1, own_wide; and.b64 %x1, %x1, 255; or.b64 %x0, %x0, %x1;
        cvt.u32.u64 %d0, %x0;""",
        ".global .b8 own_odd[3]; .global .align 256 .b8 own_wide[4];",
    )


def exchange(name, declarations, address, space="shared", meanwhile="", **settings):
    """Each thread writes a word at `address` plus its place, and reads that of the block's opposite thread."""
    size = 32 if "%r0" in address else 64
    base, place = ("%r0", "%r1") if size == 32 else ("%x0", "%x1")
    step = f"mad.{'lo' if size == 32 else 'wide'}.u32 {place}, %r2, 4, {base};"
    code = f"""
        {address}
        mov.u32 %r2, %tid.x; {step} st.{space}.u32 [{place}], %a0;
        {meanwhile} bar.sync 0;
        sub.u32 %r2, {THREADS - 1}, %r2; {step} ld.{space}.u32 %d0, [{place}];"""

    def trial(rng):
        rows = [[rng.getrandbits(32)] for _ in range(THREADS * (3 if space == "shared" else 1))]
        return Trial(rows, [rows[thread ^ THREADS - 1] for thread in range(len(rows))])

    return Form(name, code, ["u32"], ["u32"], trial, declarations=declarations, **settings)


def exchanges():
    words, dynamic = f".u32 own_words[{THREADS}];", ".extern .shared .align 16 .b8 own_dynamic[];"
    yield exchange("a .global variable is writable", f".global {words}", "mov.u64 %x0, own_words;", "global")
    yield exchange("a 32-bit shared address", f".shared {words}", "mov.u32 %r0, own_words;")
    yield exchange("dynamic shared memory", dynamic, "mov.u32 %r0, own_dynamic;", shared_bytes=4 * THREADS)
    truncated = "cvta.shared.u64 %x0, own_words; cvta.to.shared.u64 %x0, %x0; cvt.u32.u64 %r0, %x0;"
    yield exchange("a shared address cut to 32 bits", f".shared {words}", truncated)
    both = "mov.u32 %r0, own_dynamic; mov.u32 %r3, own_words; mov.u32 %r2, %tid.x; mad.lo.u32 %r3, %r2, 4, %r3;"
    name, declarations = "static and dynamic shared memory are apart", f".shared {words} {dynamic}"
    yield exchange(name, declarations, both, meanwhile="st.shared.u32 [%r3], 0;", shared_bytes=4 * THREADS)


def generic_addresses():
    def random_rows(rng):
        return [[rng.randrange(3), rng.getrandbits(32)] for _ in range(THREADS)]

    # Lanes of one warp point into different spaces.
    choose = "".join(
        f"{declare_cell(space, True)} setp.eq.u32 %p0, %a0, {index}; @%p0 mov.u64 %x3, %x1;"
        f"mov.u64 %x{4 + index}, %x0;\n"
        for index, space in enumerate(SPACES)
    )
    tests = "".join(f"isspacep.{space} %d{index}, %x3;\n" for index, space in enumerate([*SPACES, "const"]))
    back = "".join(
        f"""@%d{index} cvta.to.{space}.u64 %x7, %x3; @%d{index} setp.eq.u64 %d4, %x7, %x{4 + index};
            @%d{index} ld.{space}.u32 %d5, [%x7+4];\n"""
        for index, space in enumerate(SPACES)
    )

    def trial(rng):
        rows = random_rows(rng)
        wanted = [[*(space == index for index in range(4)), 1, value, value] for space, value in rows]
        return Trial(rows, wanted, bytes(THREADS * CELL_BYTES))

    code = f"{choose} {tests} st.u32 [%x3+4], %a1; {back} ld.u32 %d6, [%x3+4];"
    yield Form("isspacep, cvta and cvta.to in mixed spaces", code, ["u32", "u32"], ["pred"] * 5 + ["u32"] * 2, trial)
    yield elementwise(
        "isspacep.const and cvta.to.const",
        ["pred", "pred", "u32"],
        ["pred"],
        lambda _: [1, 0, 9],
        """cvta.const.u64 %x0, own_nine; isspacep.const %d0, %x0; isspacep.shared %d1, %x0;
        cvta.to.const.u64 %x0, %x0; ld.const.u32 %d2, [%x0];""",
        declarations=".const .u32 own_nine = 9;",
    )


def asynchronous_copy(opcode, size, limit=None, wait="cp.async.commit_group; cp.async.wait_group 0;"):
    """`limit` is the type of the fourth operand: a count of bytes to read, or a predicate that makes it none."""
    code = f"""
        {declare_cell("shared", False)} {fill_cell("shared")}
        mad.wide.u32 %x2, %thread, {CELL_BYTES}, %memory; cvt.u32.u64 %r1, %x0;
        {opcode} [%r1+16], [%x2+32], {size}{f", %a{CELL_WORDS}" * bool(limit)};
        {wait}
        {read_cell("shared")}"""

    def model(row, source):
        read = {None: size, "u32": row[-1], "pred": 0 if row[-1] else size}[limit]
        copied = join(source[4:], 64) & ones(8 * read)
        return split(join(row[:-1], 64) & ~(ones(8 * size) << 128) | copied << 128, 64, CELL_WORDS)

    def trial(rng):
        sources = [[rng.getrandbits(64) for _ in CELL] for _ in range(THREADS)]
        rows = [[*(rng.getrandbits(64) for _ in CELL), rng.randint(0, size if limit == "u32" else 1)] for _ in sources]
        return Trial(rows, list(map(model, rows, sources)), cells_as_memory(sources))

    name = f"{opcode} {size}" + {None: "", "u32": " with src-size", "pred": " with ignore-src"}[limit]
    return Form(name + " and wait_all" * ("wait_all" in wait), code, [*CELL, limit or "u32"], CELL, trial)


def copy_groups():
    """wait_group 1 completes all but the newest group. A copy that reads nothing may have any source address."""
    code = f"""
        {declare_cell("shared", False)} mad.wide.u32 %x2, %thread, 8, %memory; add.u64 %x3, %memory, {8 * THREADS};
        cp.async.ca.shared.global [%x0], [%x2], 4; cp.async.commit_group;
        cp.async.ca.shared.global [%x0+4], [%x2+4], 4; cp.async.ca.shared.global [%x0+8], [%x3], 4, 0;
        cp.async.commit_group;
        cp.async.wait_group 1; ld.shared.u32 %d0, [%x0];
        cp.async.wait_group 0; ld.shared.u32 %d1, [%x0+4]; ld.shared.u32 %d2, [%x0+8];"""

    def trial(rng):
        memory = rng.randbytes(8 * THREADS)
        return Trial([()] * THREADS, [[*pair, 0] for pair in struct.iter_unpack("II", memory)], memory)

    return Form("cp.async.wait_group 1", code, [], ["u32"] * 3, trial)


def hints():
    for code in [
        *(f"{name};" for name in spellings("membar", ["cta", "gl", "sys"])),
        *(f"{name};" for name in spellings("fence", ["sc", "acq_rel"], ["cta", "gpu", "sys"])),
        *(f"{name} [%memory];" for name in ["prefetch.global.L1", "prefetch.global.L2"]),
        "nanosleep.u32 %a0;",
    ]:
        yield elementwise(code.split()[0].rstrip(";"), "u32", [up_to(50)], lambda a: a, f"{code} mov.u32 %d0, %a0;")


def forms():
    yield scalar_parameters()
    yield indexed_parameter()
    yield from map(uniform_load, spellings(["ld.param", "ld.const"], ACCESSES))
    yield from map(uniform_load, spellings("ldu.global", ["u8", "f32", "v2.u64"]))
    yield from initialisers("global")
    yield from initialisers("const")
    yield from addresses_of_variables()
    yield from exchanges()
    yield from generic_addresses()
    for cache, size in [("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)]:
        yield from (
            asynchronous_copy(f"cp.async.{cache}.shared.global", size, limit) for limit in [None, "u32", "pred"]
        )
    yield asynchronous_copy("cp.async.cg.shared.global.L2::128B", 16, "u32")
    yield asynchronous_copy("cp.async.ca.shared.global", 8, wait="cp.async.wait_all;")
    yield copy_groups()
    yield from hints()
