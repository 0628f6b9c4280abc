"""Wraps a form's PTX in a kernel, in which each thread loads a row of inputs and stores a row of outputs.

The form's code finds these registers:

    %a0, %a1...   its inputs             %thread   the thread's index in the grid, which is its row
    %d0, %d1...   its outputs            %memory   the global address of the trial's memory
    %p0 to %p7, %h0 to %h7, %r0 to %r31 and %x0 to %x15: spare predicates, and 16, 32 and 64 bits
"""

import dataclasses
import random
from collections.abc import Callable, Sequence

from bits import width

SLOT_BYTES = 8
PTX_VERSIONS = {80: "8.2", 86: "8.2", 90: "8.2", 100: "8.8"}


@dataclasses.dataclass
class Trial:
    """One launch's data. A wanted value is bits, or an Allowed."""

    rows: Sequence[Sequence[int]]
    wanted: Sequence[Sequence]
    memory: bytes = bytes(SLOT_BYTES)
    wanted_memory: bytes | None = None
    arguments: Sequence[bytes] = ()


@dataclasses.dataclass
class Form:
    name: str
    code: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    trial: Callable[[random.Random], Trial]
    block: tuple[int, int, int] = (64, 1, 1)
    grid: tuple[int, int, int] | None = None  # The default is one dimension, with a thread for each row.
    declarations: str = ""  # Their names begin with own_, so that many forms can share a module.
    parameters: Sequence[str] = ()
    shared_bytes: int = 0
    target: int = 80


def register_type(type):
    if type in ("pred", "f32", "f64") or (type[0] in "su" and width(type) > 8):
        return type
    return f"b{max(width(type), 16)}"


def stored_width(type):
    return 32 if type == "pred" else max(width(type), 16)


def registers(prefix, count, first=0):
    return ", ".join(f"%{prefix}{index}" for index in range(first, first + count))


def vector(prefix, count, first=0):
    return "{" + registers(prefix, count, first) + "}"


def thread_index(form):
    if form.grid is None:
        return "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %thread, %r0, %r1, %r2;"
    digits = [(f"%{name}.{axis}", f"%n{name}.{axis}") for name in ("ctaid", "tid") for axis in "zyx"]
    steps = [
        f"mov.u32 %r0, {base}; mov.u32 %r1, {digit}; mad.lo.u32 %thread, %thread, %r0, %r1;" for digit, base in digits
    ]
    return "\n".join(["mov.u32 %thread, 0;", *steps])


def row_address(parameter, slots):
    return (
        f"ld.param.u64 %row, [{parameter}]; cvta.to.global.u64 %row, %row;\n"
        f"mad.wide.u32 %row, %thread, {slots * SLOT_BYTES}, %row;"
    )


def load(index, type):
    address = f"[%row+{index * SLOT_BYTES}]"
    if type == "pred":
        return f"ld.global.u32 %r0, {address}; setp.ne.u32 %a{index}, %r0, 0;"
    return f"ld.global.b{stored_width(type)} %a{index}, {address};"


def store(index, type):
    address = f"[%row+{index * SLOT_BYTES}]"
    if type == "pred":
        return f"selp.u32 %r0, 1, 0, %d{index}; st.global.u32 {address}, %r0;"
    return f"st.global.b{stored_width(type)} {address}, %d{index};"


def entry(form, name):
    parameters = [".u64 inputs", ".u64 outputs", ".u64 memory", ".u32 threads", *form.parameters]
    lines = [
        form.declarations,
        f".visible .entry {name}({', '.join(f'.param {parameter}' for parameter in parameters)})",
        "{",
        ".reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<32>, %thread; .reg .b64 %x<16>, %row, %memory;",
        *(f".reg .{register_type(type)} %a{index};" for index, type in enumerate(form.inputs)),
        *(f".reg .{register_type(type)} %d{index};" for index, type in enumerate(form.outputs)),
        thread_index(form),
        "ld.param.u32 %r0, [threads]; setp.ge.u32 %p0, %thread, %r0; @%p0 ret;",
        "ld.param.u64 %memory, [memory]; cvta.to.global.u64 %memory, %memory;" if "%memory" in form.code else "",
        row_address("inputs", len(form.inputs)),
        *(load(index, type) for index, type in enumerate(form.inputs)),
        form.code,
        row_address("outputs", len(form.outputs)),
        *(store(index, type) for index, type in enumerate(form.outputs)),
        "ret;",
        "}",
    ]
    return "\n".join(lines).replace("own_", f"{name}_")


def module(forms):
    """The entries are form0, form1 and so on."""
    target = max(form.target for form in forms)
    header = f".version {PTX_VERSIONS[target]}\n.target sm_{target}\n.address_size 64"
    return "\n".join([header, *(entry(form, f"form{index}") for index, form in enumerate(forms)), ""])
