"""Builds the forms in which a thread's results depend on its own inputs alone."""

import itertools

from bits import ones
from inputs import operand, rows_of
from kernel import Form, Trial, registers, stored_width

KEPT = 0x3C5A3C5A3C5A3C5A
BYSTANDERS = 24


def spellings(*parts):
    """spellings("add", ["", "sat"], "s32") gives add.s32 and add.sat.s32."""
    choices = [[part] if isinstance(part, str) else part for part in parts]
    return [".".join(filter(None, words)) for words in itertools.product(*choices)]


def kept(type):
    return 1 if type == "pred" else KEPT & ones(stored_width(type))


def elementwise(name, outputs, inputs, model, code=None, more_rows=None, **settings):
    """The default code is the instruction `name`. With one output type, not a list, the model returns one value.

    Among the last rows are threads that branch around the code, and whose registers it must leave alone.
    """
    single = isinstance(outputs, str)
    outputs = [outputs] if single else outputs
    operands = [operand(each) for each in inputs]
    code = code or f"{name} %d0, {registers('a', len(inputs))};"
    presets = [
        f"mov.pred %d{index}, 1;" if type == "pred" else f"mov.b{stored_width(type)} %d{index}, {literal(type)};"
        for index, type in enumerate(outputs)
    ]
    code = "\n".join([*presets, f"@!%a{len(inputs)} bra PAST;", code, "PAST:"])

    def trial(rng):
        rows = [*(more_rows(rng) if more_rows else []), *rows_of(operands, rng)]
        wanted = [(model(*row),) if single else model(*row) for row in rows]
        rows = [(*row, 1) for row in rows]
        untouched = [kept(type) for type in outputs]
        for _ in range(BYSTANDERS):
            place = len(rows) - rng.randrange(1, 64)
            rows.insert(place, (*rows[place][:-1], 0))
            wanted.insert(place, untouched)
        return Trial(rows, wanted)

    return Form(name, code, [*(each.type for each in operands), "pred"], outputs, trial, **settings)


def literal(type, bits=None):
    bits = kept(type) if bits is None else bits
    return {"f32": f"0f{bits:08X}", "f64": f"0d{bits:016X}"}.get(type, hex(bits))
