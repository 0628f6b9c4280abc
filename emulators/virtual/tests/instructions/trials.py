"""Runs a form's trial on a driver, and describes each result that its model does not allow."""

import math
import random
import struct

import numpy as np
from allowed import Field
from bits import ones
from kernel import SLOT_BYTES, module, stored_width

UNWRITTEN = 0xA5A5A5A5A5A5A5A5  # What the outputs of a thread that exits early still hold.


def disagreements(driver, form):
    trial = form.trial(random.Random(form.name))
    threads, columns = len(trial.rows), len(form.outputs)
    grid = form.grid or (-(-threads // math.prod(form.block)), 1, 1)
    inputs = np.array(trial.rows, np.uint64).tobytes() or bytes(SLOT_BYTES)
    outputs = np.full(max(threads * columns, 1), UNWRITTEN, np.uint64).tobytes()
    values = [struct.pack("I", threads), *trial.arguments]

    _, outputs, memory = driver.run(
        module([form]), "form0", grid, form.block, form.shared_bytes, [inputs, outputs, trial.memory], values
    )

    sizes = [stored_width(type) for type in form.outputs]
    got = np.frombuffer(outputs, np.uint64, threads * columns).reshape(threads, columns)
    got = got & np.array([ones(size) for size in sizes], np.uint64)
    return [*wrong_rows(trial, got.tolist(), sizes), *wrong_memory(trial, memory)]


def wrong_rows(trial, results, sizes):
    for thread, (row, got, wanted) in enumerate(zip(trial.rows, results, trial.wanted, strict=True)):
        if got == list(wanted):
            continue
        for column, (bits, value, size) in enumerate(zip(got, wanted, sizes, strict=True)):
            if not (field := Field(value, size)).accepts(bits):
                inputs = ", ".join(map(hex, row))
                yield f"thread {thread}, inputs ({inputs}): got %d{column} = {bits:#x}, wanted {field}"


def wrong_memory(trial, memory):
    if trial.wanted_memory is None or memory == trial.wanted_memory:
        return
    for offset in range(0, len(memory), 4):
        before, got, wanted = (
            int.from_bytes(data[offset : offset + 4], "little") for data in (trial.memory, memory, trial.wanted_memory)
        )
        if got != wanted:
            yield f"memory at byte {offset}, which held {before:#x}: got {got:#x}, wanted {wanted:#x}"
