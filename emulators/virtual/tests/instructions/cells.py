"""Gives each thread a cell of memory in a state space, for loads, stores and atomics to work on."""

from bits import to_bytes

CELL_WORDS = 8  # Each is 64 bits.
CELL_BYTES = 8 * CELL_WORDS
THREADS = 64
SPACES = ["global", "shared", "local"]


def declare_cell(space, generic):
    """Sets %x0 to the cell's address in its own space, and %x1 to that or to its generic address."""
    if space == "global":
        code = f"mad.wide.u32 %x0, %thread, {CELL_BYTES}, %memory;"
    elif space == "shared":
        code = f"""
            .shared .align 32 .b8 cells[{THREADS * CELL_BYTES}];
            mov.u64 %x0, cells; mov.u32 %r0, %tid.x; mad.wide.u32 %x0, %r0, {CELL_BYTES}, %x0;"""
    else:
        code = f".local .align 16 .b8 cell[{CELL_BYTES}]; mov.u64 %x0, cell;"
    return code + (f"\ncvta.{space}.u64 %x1, %x0;\n" if generic else "\nmov.u64 %x1, %x0;\n")


def fill_cell(space):
    """The words come from the first inputs."""
    return "".join(f"st.{space}.u64 [%x0+{8 * index}], %a{index};\n" for index in range(CELL_WORDS))


def read_cell(space):
    return "".join(f"ld.{space}.u64 %d{index}, [%x0+{8 * index}];\n" for index in range(CELL_WORDS))


def cells_as_memory(rows):
    return b"".join(to_bytes(row[:CELL_WORDS], 64) for row in rows)
