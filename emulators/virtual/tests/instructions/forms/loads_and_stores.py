"""ld and st, for each type, vector length, state space and hint. A store must leave its neighbours alone."""

from bits import INTEGERS, UNTYPED, join, number, ones, split, width
from cells import CELL_BYTES, CELL_WORDS, SPACES, THREADS, cells_as_memory, declare_cell, fill_cell, read_cell
from elementwise import spellings
from kernel import Form, Trial, stored_width, vector

TYPES = ["b8", "u8", "s8", *UNTYPED, *INTEGERS, "f32", "f64"]
ACCESSES = [*TYPES, *spellings("v2", TYPES), *spellings("v4", [type for type in TYPES if width(type) < 64])]
CELL = ["b64"] * CELL_WORDS
POLICY = "createpolicy.fractional.L2::evict_last.b64 %x2, 1.0;\n"


class Access:
    """Each thread picks its own aligned place in its cell. `space` is where a generic address points."""

    def __init__(self, opcode, space=None, register=None):
        words = opcode.split(".")
        self.opcode, self.type, self.generic = opcode, words[-1], space is not None
        self.space = space or next(each for each in SPACES for word in words if word.startswith(each))
        self.register = register or self.type
        self.count = 4 if "v4" in words else 2 if "v2" in words else 1
        self.bytes = self.count * width(self.type) // 8
        self.name = opcode + f" of {space}" * self.generic + f" with {register}" * bool(register)
        self.target = 100 if self.bytes == 32 else 80
        self.hinted = "cache_hint" in opcode

    def prepare(self, fill):
        """The instruction's own offset undoes a displacement, and so is negative."""
        code = declare_cell(self.space, self.generic) + (fill_cell(self.space) if fill else "") + POLICY * self.hinted
        return code + f"add.u64 %x1, %x1, %a{CELL_WORDS}; add.u64 %x1, %x1, 96;\n"

    def data(self, prefix, first=0):
        return vector(prefix, self.count, first) if self.count > 1 else f"%{prefix}{first}"

    def row(self, rng):
        return [*(rng.getrandbits(64) for _ in CELL), rng.randrange(0, CELL_BYTES, self.bytes)]


def load(*arguments, **settings):
    access = Access(*arguments, **settings)
    # Global cells are filled by the host, since ld.global.nc may not see what the same kernel wrote.
    code = access.prepare(fill=access.space != "global")
    code += f"{access.opcode} {access.data('d')}, [%x1+-96]{', %x2' * access.hinted};"

    def model(*row):
        fields = split(join(row[:-1], 64) >> 8 * row[-1], width(access.type), access.count)
        return [number(field, access.type) for field in fields]

    def trial(rng):
        rows = [access.row(rng) for _ in range(THREADS)]
        return Trial(rows, [model(*row) for row in rows], cells_as_memory(rows))

    return Form(access.name, code, [*CELL, "u64"], [access.register] * access.count, trial, target=access.target)


def store(*arguments, **settings):
    access = Access(*arguments, **settings)
    code = access.prepare(fill=True)
    code += f"{access.opcode} [%x1+-96], {access.data('a', CELL_WORDS + 1)}{', %x2' * access.hinted};\n"

    def model(row):
        cell, shift = join(row[:CELL_WORDS], 64), 8 * row[CELL_WORDS]
        value = join(row[CELL_WORDS + 1 :], width(access.type))
        return split(cell & ~(ones(8 * access.bytes) << shift) | value << shift, 64, CELL_WORDS)

    def trial(rng):
        size = stored_width(access.register)
        rows = [access.row(rng) + split(rng.getrandbits(256), size, access.count) for _ in range(THREADS)]
        return Trial(rows, list(map(model, rows)), bytes(THREADS * CELL_BYTES))

    inputs = [*CELL, "u64", *[access.register] * access.count]
    return Form(access.name, code + read_cell(access.space), inputs, CELL, trial, target=access.target)


def forms():
    common = ["u8", "s16", "u32", "f32", "u64", "v2.u32", "v2.f64", "v4.f32"]
    for opcode, form in {"ld": load, "st": store}.items():
        yield from map(form, spellings(opcode, SPACES, ACCESSES))
        yield from (form(name, space) for name in spellings(opcode, common) for space in SPACES)
        for name in spellings(opcode, SPACES, ["u8", "s8", "u16", "s16", "v2.s8"]):
            yield from (form(name, register=register) for register in ["b32", "b64"])
        yield from (form(name, register="b64") for name in spellings(opcode, SPACES, ["u32", "s32"]))
        yield from map(form, spellings(opcode, "volatile", ["global", "shared"], ["u8", "u32", "f32", "v2.u64"]))
        yield from (
            form(name, "global") for name in spellings(opcode, ["volatile", "relaxed.gpu"], ["v2.u32", "v2.u64"])
        )
        yield from map(form, spellings(opcode, ["weak.global", "shared::cta", "relaxed.cta.shared"], "u32"))
        yield from map(
            form, spellings(opcode, "global", ["L1::evict_last", "L1::no_allocate", "L2::cache_hint"], "b32")
        )
        yield form(f"{opcode}.global.v4.u64")

    yield from map(load, spellings("ld.global.nc", [*common, "v2.u64"]))
    yield from map(
        load, spellings("ld.global", ["ca", "cg", "cs", "lu", "cv", "cg.nc", "L2::64B", "nc.L2::256B"], "f32")
    )
    yield from map(load, spellings("ld.global.L2::128B", ["u16", "b32", "v4.b32", "v4.u32"]))
    yield from map(load, ["ld.global.acquire.gpu.b32", "ld.acquire.sys.global.u64"])
    yield from map(store, spellings("st.global", ["wb", "cg", "cs", "wt"], ["f32", "v2.u64"]))
    yield from map(store, ["st.global.release.gpu.b32", "st.release.sys.global.u64"])
