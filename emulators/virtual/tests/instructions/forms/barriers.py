"""Barriers. Threads swap values through shared memory, after delays that differ, so that a weak barrier shows."""

from kernel import Form, Trial
from trials import UNWRITTEN

THREADS = 128
BLOCKS = 3
# %r1 is the thread's index in its block, and %r2 the address of its word.
PROLOGUE = f"""
    .shared .u32 words[{THREADS}];
    mov.u32 %r1, %tid.x; mov.u32 %r0, words; mad.lo.u32 %r2, %r1, 4, %r0;
    and.b32 %r3, %a0, 15;
    DELAY: sub.u32 %r3, %r3, 1; setp.ge.s32 %p0, %r3, 0; @%p0 bra DELAY;
    bar.warp.sync 0xffffffff;
"""
WRITE = "st.shared.u32 [%r2], %a0;"


def read(partner, to="%d0"):
    """Reads the word of the thread whose index differs in the bits of `partner`."""
    return f"xor.b32 %r3, %r1, {partner}; mad.lo.u32 %r3, %r3, 4, %r0; ld.shared.u32 {to}, [%r3];"


def in_blocks(name, code, model, outputs=("u32",), threads=THREADS):
    """The model gets a thread's index and the values of its block."""

    def trial(rng):
        blocks = [[rng.getrandbits(32) for _ in range(threads)] for _ in range(BLOCKS)]
        wanted = [model(thread, values) for values in blocks for thread in range(threads)]
        return Trial([[value] for values in blocks for value in values], wanted)

    return Form(name, PROLOGUE + code, ["u32"], outputs, trial, block=(threads, 1, 1))


def swap(name, barrier, partner=THREADS - 1, threads=THREADS):
    code = f"{WRITE} {barrier} {read(partner)}"
    return in_blocks(name, code, lambda thread, values: [values[thread ^ partner]], threads=threads)


def reduction(name, negated, group):
    """With a group of 64, each half of the block has a barrier of its own."""
    operation, type = name.split(".")[-2:]
    operands = f"%r4, {group}" if group < THREADS else "0"
    code = f"shr.u32 %r4, %thread, 6; and.b32 %r4, %r4, 1; {name} %d0, {operands}, {'!' * negated}%a0;"
    combine = {"popc": sum, "and": all, "or": any}[operation]

    def trial(rng):
        groups = [[rng.random() < share for _ in range(group)] for share in (0, 1, 0.01, 0.99, 0.5, 0.02, 1, 0)]
        wanted = [[combine(truth != negated for truth in truths)] for truths in groups]
        return Trial([[truth] for truths in groups for truth in truths], [row for row in wanted for _ in range(group)])

    return Form(f"{name} of {group}" + " !c" * negated, code, ["pred"], [type], trial, block=(THREADS, 1, 1))


def producers_and_consumers(opcode):
    """The later warps produce, so running warps in order is not enough. Barrier 2 hands the words back."""
    code = f"""
        mov.u32 %d0, 0; mov.u32 %d1, 0; setp.lt.u32 %p0, %r1, 64; @%p0 bra CONSUME;
        {WRITE} {opcode}.arrive 1, {THREADS};
        {opcode}.sync 2, {THREADS}; st.shared.u32 [%r2], %r1; {opcode}.arrive 1, {THREADS};
        bra DONE;
        CONSUME: {opcode}.sync 1, {THREADS}; {read(64)} {opcode}.arrive 2, {THREADS};
        {opcode}.sync 1, {THREADS}; {read(64, "%d1")}
        DONE:"""

    def model(thread, values):
        return [values[thread + 64], thread + 64] if thread < 64 else [0, 0]

    return in_blocks(f"{opcode}.arrive and {opcode}.sync", code, model, ["u32", "u32"])


def tree_sum():
    code = f"""
        {WRITE} mov.u32 %r4, {THREADS // 2};
        LEVEL: bar.sync 0; setp.ge.u32 %p0, %r1, %r4; @%p0 bra IDLE;
        {read("%r4", "%r5")} ld.shared.u32 %r6, [%r2]; add.u32 %r6, %r6, %r5; st.shared.u32 [%r2], %r6;
        IDLE: shr.u32 %r4, %r4, 1; setp.ne.u32 %p0, %r4, 0; @%p0 bra LEVEL;
        bar.sync 0; ld.shared.u32 %d0, [words];"""
    return in_blocks("bar.sync in a loop", code, lambda thread, values: [sum(values)])


def after_exits(name, exits, code):
    """A barrier does not wait for threads that have exited."""
    code = f"{code} @%p0 exit; {WRITE} bar.sync 0; {read(32)}"
    return in_blocks(name, code, lambda thread, values: [UNWRITTEN if exits(thread) else values[thread ^ 32]])


def waiting_on_a_flag(partner):
    """The waiter comes first in the code. It gives up in the end, so a failure is not a hang."""
    code = f"""
        .shared .u32 flag; setp.eq.u32 %p0, %r1, 0; @%p0 st.shared.u32 [flag], 0; bar.sync 0;
        mov.u32 %d0, 0; @!%p0 bra OTHERS;
        mov.u32 %r4, 0;
        WAIT: add.u32 %r4, %r4, 1; setp.gt.u32 %p1, %r4, 2000000; @%p1 exit;
        ld.acquire.cta.shared.u32 %r5, [flag]; setp.eq.u32 %p1, %r5, 0; @%p1 bra WAIT;
        {read(partner)} bra DONE;
        OTHERS: setp.ne.u32 %p0, %r1, {partner}; @%p0 bra DONE;
        {WRITE} st.release.cta.shared.u32 [flag], 1;
        DONE:"""
    return in_blocks(
        f"thread 0 spins until thread {partner} writes", code, lambda i, values: [0 if i else values[partner]]
    )


def forms():
    for opcode in ["bar.sync", "bar.cta.sync", "barrier.sync", "barrier.sync.aligned", "barrier.cta.sync"]:
        yield swap(opcode, f"{opcode} 0;")
    yield swap("bar.sync 15 with a count", f"bar.sync 15, {THREADS};")
    yield swap("bar.sync with a partial warp", "bar.sync 0;", partner=7, threads=72)
    yield swap(
        "bar.sync for each half", "shr.u32 %r4, %r1, 6; add.u32 %r4, %r4, 1; mov.u32 %r5, 64; bar.sync %r4, %r5;", 63
    )
    branch = "and.b32 %r4, %a0, 16; setp.eq.u32 %p0, %r4, 0; @%p0 bra ASIDE; {0} bra JOIN; ASIDE: {0} JOIN:"
    yield swap("barrier.sync in two branches", branch.format("barrier.sync 0;"))
    yield swap("bar.warp.sync", "bar.warp.sync -1;", partner=31)
    yield swap("bar.warp.sync in two branches", branch.format("bar.warp.sync -1;"), partner=31)
    yield swap("bar.warp.sync for each half", "and.b32 %r4, %r1, 16; shl.b32 %r4, 0xffff, %r4; bar.warp.sync %r4;", 15)
    for opcode in ["bar", "barrier"]:
        yield producers_and_consumers(opcode)
        for operation in ["popc.u32", "and.pred", "or.pred"]:
            yield reduction(f"{opcode}.red.{operation}", False, THREADS)
            yield reduction(f"{opcode}.red.{operation}", True, 64)
    yield tree_sum()
    yield after_exits("bar.sync after warps exit", lambda thread: thread >= 64, "setp.ge.u32 %p0, %r1, 64;")
    yield after_exits(
        "bar.sync after lanes exit", lambda thread: thread % 2, "and.b32 %r4, %r1, 1; setp.ne.u32 %p0, %r4, 0;"
    )
    yield from map(waiting_on_a_flag, [5, 100])
