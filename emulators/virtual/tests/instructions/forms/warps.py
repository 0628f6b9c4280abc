"""Instructions in which the lanes of a warp exchange values, under each way of choosing who takes part."""

import functools
import operator
import re

from allowed import UNSPECIFIED
from bits import number, ones, width
from elementwise import spellings
from inputs import operand
from kernel import Form, Trial
from trials import UNWRITTEN

WARPS = 16
FULL = ones(32)
LANES = range(32)

# whole: all 32 lanes.
# groups: the warp splits into groups, each with its own mask, that reach one instruction together.
# branches: the lanes of one mask reach two copies of the instruction, which name different registers.
# exited: some lanes of the mask have exited.
ARRANGEMENTS = ["whole", "groups", "branches", "exited"]


def mask_of(lanes):
    return sum(1 << lane for lane in lanes)


def arrange(arrangement, rng):
    """Gives each lane's mask, and whether it takes the other branch or exits."""
    if arrangement == "groups":
        size = rng.choice([2, 8, 16, None])
        labels = [lane // size if size else rng.randrange(3) for lane in LANES]
        return [(mask_of(other for other in LANES if labels[other] == label), 0) for label in labels]
    return [(FULL, arrangement != "whole" and rng.random() < 0.3) for _ in LANES]


def arranged_code(arrangement, instruction, inputs):
    mask, aside = f"%a{len(inputs)}", f"%a{len(inputs) + 1}"
    instruction = f"{instruction}, {'0xffffffff' if arrangement == 'whole' else mask};"
    if arrangement != "branches":
        return f"@{aside} exit;" * (arrangement == "exited") + instruction
    kind = "pred" if inputs[0] == "pred" else f"b{width(inputs[0])}"
    return f"""
        .reg .{kind} moved; not.{kind} moved, %a0;
        @{aside} bra ASIDE;
        {instruction}
        bra JOIN;
        ASIDE: not.{kind} moved, moved; not.{kind} %a0, %a0;
        {instruction.replace("%a0", "moved")}
        JOIN:"""


def collective(instruction, outputs, inputs, draw, model):
    """`draw` gives one warp's rows, and `model` gets a lane and the rows of its group, by lane."""

    def trial(arrangement, rng):
        rows, wanted = [], []
        for _ in range(WARPS):
            values, places = draw(rng), arrange(arrangement, rng)
            alive = [lane for lane in LANES if not (arrangement == "exited" and places[lane][1])]
            for lane, (mask, aside) in enumerate(places):
                group = {other: values[other] for other in alive if mask >> other & 1}
                rows.append([*values[lane], mask, aside])
                wanted.append(model(lane, group) if lane in alive else [UNWRITTEN] * len(outputs))
        return Trial(rows, wanted)

    name = re.sub(r" .*", "", instruction) + " d|p" * ("|" in instruction) + " !a" * ("!" in instruction)
    for arrangement in ARRANGEMENTS:
        code = arranged_code(arrangement, instruction, inputs)
        yield Form(
            f"{name}, {arrangement}", code, [*inputs, "b32", "pred"], outputs, functools.partial(trial, arrangement)
        )


def shuffle(mode, with_predicate):
    def draw(rng):
        segment = 32 - rng.choice([32, 32, 16, 8, 4, 2, 1]) << 8
        control = rng.getrandbits(13) if rng.random() < 0.25 else segment | (0 if mode == "up" else 31)
        common = rng.choice([None, None, 0, 1, 2, 16, 33])
        return [[rng.getrandbits(32), rng.randrange(64) if common is None else common, control] for _ in LANES]

    def model(lane, group):
        _, step, control = group[lane]
        step, segment = step % 32, control >> 8 & 31
        bound = lane & segment | control & 31 & ~segment
        source = {"up": lane - step, "down": lane + step, "bfly": lane ^ step, "idx": lane & segment | step & ~segment}[
            mode
        ]
        valid = source >= bound if mode == "up" else source <= bound
        source = source if valid else lane
        return [group[source][0] if source in group else UNSPECIFIED, valid][: 1 + with_predicate]

    instruction = f"shfl.sync.{mode}.b32 %d0{'|%d1' * with_predicate}, %a0, %a1, %a2"
    return collective(instruction, ["b32", "pred"][: 1 + with_predicate], ["b32"] * 3, draw, model)


def vote(name, negated):
    def draw(rng):
        share = rng.choice([0, 0.03, 0.5, 0.97, 1])
        return [[rng.random() < share] for _ in LANES]

    def model(lane, group):
        yes = mask_of(other for other, (truth,) in group.items() if truth != negated)
        every = yes == mask_of(group)
        results = {"all": every, "any": yes != 0, "uni": every or yes == 0, "ballot": yes}
        return [results[word] for word in name.split(".") if word in results]

    return collective(f"{name} %d0, {'!' * negated}%a0", [name.rpartition(".")[2]], ["pred"], draw, model)


def matches(type):
    def draw(rng):
        first = rng.getrandbits(width(type))
        values = [first, first ^ 1 << width(type) - 1, first ^ 1, 0][: rng.choice([1, 1, 2, 4])]
        return [[rng.choice(values)] for _ in LANES]

    def equal(lane, group):
        return [mask_of(other for other in group if group[other] == group[lane])]

    def all_equal(lane, group):
        return [mask_of(group), 1] if equal(lane, group) == [mask_of(group)] else [0, 0]

    yield from collective(f"match.any.sync.{type} %d0, %a0", ["b32"], [type], draw, equal)
    yield from collective(f"match.all.sync.{type} %d0|%d1, %a0", ["b32", "pred"], [type], draw, all_equal)


def reduction(name):
    *_, operation, type = name.split(".")
    combine = {"min": min, "max": max}.get(operation) or getattr(operator, f"__{operation}__")

    def draw(rng):
        common = rng.getrandbits(32)
        if operation in ("and", "or"):
            return [[common ^ 1 << rng.randrange(16)] for _ in LANES]
        return [[operand(type).draw(rng)] for _ in LANES]

    def model(lane, group):
        return [functools.reduce(combine, (number(value, type) for (value,) in group.values()))]

    return collective(f"{name} %d0, %a0", [type], [type], draw, model)


def shuffle_in_place():
    """A butterfly sum, with immediates, in which each shuffle overwrites its own source."""
    steps = "".join(
        f"mov.b32 %r0, %d0; shfl.sync.bfly.b32 %r0, %r0, {step}, 31, -1; add.u32 %d0, %d0, %r0;\n"
        for step in (16, 8, 4, 2, 1)
    )

    def trial(rng):
        values = [rng.getrandbits(32) for _ in range(64)]
        return Trial([[each] for each in values], [[sum(values[i & 32 :][:32])] for i in range(64)])

    return Form("shfl.sync onto its source", f"mov.u32 %d0, %a0;\n{steps}", ["u32"], ["u32"], trial)


def active_masks():
    """The block's second warp has only 13 lanes."""
    code = """
        activemask.b32 %d0;
        @%a0 bra TAKEN; activemask.b32 %d1; vote.sync.ballot.b32 %d2, %a1, %d1; bra JOIN;
        TAKEN: activemask.b32 %d1; vote.sync.ballot.b32 %d2, !%a1, %d1;
        JOIN: vote.sync.ballot.b32 %d3, %a0, 0xffffffff;"""

    def model(warp, taken):
        side = [lane for lane, row in enumerate(warp) if row[0] == taken]
        ballots = [lane for lane in side if warp[lane][1] != taken], [lane for lane, row in enumerate(warp) if row[0]]
        return [ones(len(warp)), mask_of(side), *map(mask_of, ballots)]

    def trial(rng):
        rows = [[rng.getrandbits(1), rng.getrandbits(1)] for _ in range(45)]
        return Trial(rows, [model(warp, taken) for warp in (rows[:32], rows[32:]) for taken, _ in warp])

    return Form("activemask.b32", code, ["pred", "pred"], ["b32"] * 4, trial, block=(45, 1, 1))


def forms():
    for mode in ["up", "down", "bfly", "idx"]:
        yield from shuffle(mode, False)
        yield from shuffle(mode, True)
    for name in [*spellings("vote.sync", ["all", "any", "uni"], "pred"), "vote.sync.ballot.b32"]:
        yield from vote(name, False)
        yield from vote(name, True)
    yield from vote("vote.ballot.sync.b32", False)
    yield from matches("b32")
    yield from matches("b64")
    for name in spellings(
        "redux.sync", [*spellings(["add", "min", "max"], ["u32", "s32"]), "and.b32", "or.b32", "xor.b32"]
    ):
        yield from reduction(name)
    yield shuffle_in_place()
    yield active_masks()
