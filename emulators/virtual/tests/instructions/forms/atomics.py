"""atom and red: first each thread on a cell of its own, and then all on the same few."""

import functools
import operator

import exact
from allowed import on_both_halves
from bits import number, ones, to_bytes, width
from cells import CELL_BYTES, THREADS, declare_cell
from elementwise import spellings
from exact import F32, FORMATS
from float_results import rounded
from inputs import operand, rows_of
from kernel import Form, Trial

NEIGHBOUR = 0x1234567889ABCDEF
REDUCTIONS = [
    *spellings(["and", "or", "xor"], ["b32", "b64"]),
    *spellings("add", ["u32", "s32", "u64", "f32", "f64", "noftz.f16", "noftz.f16x2"]),
    *spellings(["min", "max"], ["u32", "s32", "u64", "s64"]),
    *spellings(["inc", "dec"], "u32"),
]
EXCHANGES = ["exch.b32", "exch.b64", "cas.b16", "cas.b32", "cas.b64"]


def float_sum(type, space):
    f = FORMATS[type.removesuffix("x2")]
    # The ISA has add.f32 flush subnormals in global memory, and keep them in shared memory.
    modifiers = ["ftz"] if f is F32 and space == "global" else []

    def model(*row):
        x, y = (f.decode(f.flush(bits) if modifiers else bits) for bits in row)
        return rounded(f, exact.add(x, y, "rn"), "rn", modifiers)

    return on_both_halves(model) if type.endswith("x2") else model


def update(operation, space):
    name, *_, type = operation.split(".")
    if "f" in type:
        return float_sum(type, space)
    return {
        "and": operator.and_,
        "or": operator.or_,
        "xor": operator.xor,
        "add": lambda old, value: old + value & ones(width(type)),
        "min": lambda *both: min(both, key=lambda bits: number(bits, type)),
        "max": lambda *both: max(both, key=lambda bits: number(bits, type)),
        "inc": lambda old, limit: 0 if old >= limit else old + 1,
        "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
        "exch": lambda old, value: value,
        "cas": lambda old, expected, value: value if old == expected else old,
    }[name]


def alone(prefix, operation, space, target=80):
    """The outputs are the cell, the same number of bits before it and after it, and for atom the old value."""
    type, generic, returns = operation.rpartition(".")[2], space not in prefix, prefix.startswith("atom")
    size, count, model = width(type), 3 if operation.startswith("cas") else 2, update(operation, space)
    step, neighbour = size // 8, NEIGHBOUR & ones(size)
    code = f"""
        {declare_cell(space, generic)}
        st.{space}.b{size} [%x0], {neighbour}; st.{space}.b{size} [%x0+{2 * step}], {neighbour};
        st.{space}.b{size} [%x0+{step}], %a0;
        {prefix}.{operation} {"%d3, " * returns}[%x1+{step}], %a1{", %a2" * (count == 3)};
        ld.{space}.b{size} %d0, [%x0+{step}];
        ld.{space}.b{size} %d1, [%x0]; ld.{space}.b{size} %d2, [%x0+{2 * step}];"""

    def trial(rng):
        rows = rows_of([operand(type)] * count, rng)
        wanted = [[model(*row), neighbour, neighbour, row[0]][: 3 + returns] for row in rows]
        return Trial(rows, wanted, bytes(len(rows) * CELL_BYTES if space == "global" else 8))

    name = f"{prefix}.{operation}" + f" of {space}" * generic
    return Form(name, code, [type] * count, [type] * (3 + returns), trial, target=target)


def contended(opcode, operation, space):
    """Five adjacent cells take every thread's value. No order of arrival changes what they end with."""
    type, model, cells = operation.rpartition(".")[2], update(operation, space), 5
    size, in_shared = width(type), space == "shared"
    atomic = f"""
        mad.wide.u32 %x1, %a0, {size // 8}, %x0;
        {opcode}.{space}.{operation} {"old, " * (opcode == "atom")}[%x1], %a1;"""
    if in_shared:
        atomic = f"""
            .shared .align 8 .b8 cells[{cells * 8}]; mov.u64 %x0, cells;
            setp.lt.u32 %p0, %thread, {cells};
            mad.wide.u32 %x2, %thread, {size // 8}, %x0; mad.wide.u32 %x3, %thread, {size // 8}, %memory;
            @%p0 ld.global.b{size} old, [%x3]; @%p0 st.shared.b{size} [%x2], old;
            bar.sync 0; {atomic} bar.sync 0;
            @%p0 ld.shared.b{size} old, [%x2]; @%p0 st.global.b{size} [%x3], old;"""

    def draw(rng):
        if "f" in type:  # Small integers add exactly.
            f = FORMATS[type.removesuffix("x2")]
            return sum(f.nearest(rng.randint(-3, 5)) << shift for shift in range(0, size, f.width))
        if operation.startswith(("inc", "dec")):
            return 13
        bit = 1 << rng.randrange(size)
        return {"or.": bit, "and": ones(size) ^ bit}.get(operation[:3], rng.getrandbits(size))

    def trial(rng):
        rows = [[rng.randrange(cells), draw(rng)] for _ in range(THREADS * (1 if in_shared else 6))]
        first = [draw(rng) for _ in range(cells)]
        last = [functools.reduce(model, [v for cell, v in rows if cell == i], first[i]) for i in range(cells)]
        return Trial(rows, [[]] * len(rows), to_bytes(first, size), to_bytes(last, size))

    code = f".reg .b{size} old; mov.u64 %x0, %memory; {atomic}"
    return Form(f"{opcode}.{space}.{operation} contended", code, ["u32", type], [], trial)


def counting(name, code, wanted_memory):
    threads = 4 * THREADS

    def trial(rng):
        wanted = to_bytes(wanted_memory(threads), 32)
        return Trial([()] * threads, [[]] * threads, bytes(len(wanted)), wanted)

    return Form(name, code, [], [], trial)


def protocols():
    yield counting(
        "atom.add gives each thread its own ticket",
        "atom.global.add.u32 %r0, [%memory], 1; mad.wide.u32 %x0, %r0, 4, %memory; red.global.add.u32 [%x0+4], 1;",
        lambda threads: [threads] + [1] * threads,
    )
    yield counting(
        "a loop of atom.cas",
        """mov.u32 %r0, 0;
        RETRY: add.u32 %r1, %r0, %thread; add.u32 %r1, %r1, 1; atom.global.cas.b32 %r2, [%memory], %r0, %r1;
        setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra RETRY;""",
        lambda threads: [sum(range(threads + 1))],
    )
    # The holder must go on while others of its warp spin. They give up in the end, so a failure is not a hang.
    yield counting(
        "a spin lock among the lanes of a warp",
        """mov.u32 %r1, 0;
        SPIN: add.u32 %r1, %r1, 1; setp.gt.u32 %p1, %r1, 2000000; @%p1 exit;
        atom.acquire.gpu.global.cas.b32 %r0, [%memory], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
        ld.global.u32 %r0, [%memory+4]; add.u32 %r0, %r0, 1; st.global.u32 [%memory+4], %r0;
        atom.release.gpu.global.exch.b32 %r0, [%memory], 0;""",
        lambda threads: [0, threads],
    )
    yield counting("atom with a sink", "atom.global.add.u32 _, [%memory], 3;", lambda threads: [3 * threads])


def forms():
    for space in ["global", "shared"]:
        yield from (
            alone(prefix, each, space) for prefix in [f"atom.{space}", "atom"] for each in REDUCTIONS + EXCHANGES
        )
        yield from (alone(prefix, each, space) for prefix in [f"red.{space}", "red"] for each in REDUCTIONS)
        yield from (alone(f"atom.{space}", each, space, 90) for each in spellings("add.noftz", ["bf16", "bf16x2"]))
        yield from (contended(opcode, each, space) for opcode in ["atom", "red"] for each in REDUCTIONS)
    orders = [
        "atom.relaxed.cta",
        "atom.acquire.gpu",
        "atom.release.sys",
        "atom.acq_rel.gpu",
        "red.release.gpu",
        "atom.sys",
    ]
    yield from (alone(f"{prefix}.global", "add.u32", "global") for prefix in orders)
    yield from protocols()
