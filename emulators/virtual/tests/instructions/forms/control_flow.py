"""Branches, loops and guards, with the lanes of a warp going different ways."""

from elementwise import elementwise
from inputs import up_to
from kernel import Form, Trial
from trials import UNWRITTEN


def nested_branches():
    code = """
        @%a0 bra OUTER;
        @!%a1 bra SECOND; add.u32 %d0, %a2, 1; bra JOIN;
        SECOND: add.u32 %d0, %a2, 2; bra JOIN;
        OUTER: add.u32 %d0, %a2, 3; @%a1 bra JOIN; add.u32 %d0, %d0, 1;
        JOIN: shl.b32 %d0, %d0, 1;"""
    return elementwise("bra, nested", "u32", ["pred", "pred", "u32"], lambda p, q, a: 2 * (a + 2 + 2 * p - q), code)


def loop_with_two_exits():
    code = """
        mov.u32 %d0, 0; add.u32 %d1, %a0, 1;
        STEP: setp.eq.u32 %p0, %d1, 1; @%p0 bra DONE; setp.eq.u32 %p0, %d0, %a1; @%p0 bra DONE;
        add.u32 %d0, %d0, 1; and.b32 %r0, %d1, 1; setp.eq.u32 %p0, %r0, 0; @%p0 bra EVEN;
        mad.lo.u32 %d1, %d1, 3, 1; bra STEP;
        EVEN: shr.u32 %d1, %d1, 1; bra STEP;
        DONE:"""

    def collatz(start, limit):
        steps, value = 0, start + 1
        while value != 1 and steps != limit:
            steps, value = steps + 1, 3 * value + 1 if value % 2 else value // 2
        return steps, value

    return elementwise("bra, a loop with two exits", ["u32", "u32"], [up_to(1000), up_to(80)], collatz, code)


def loop_with_two_entries():
    code = """
        mov.u32 %d0, 1; @%a0 bra MIDDLE;
        TOP: mul.lo.u32 %d0, %d0, 3;
        MIDDLE: add.u32 %d0, %d0, %a1; sub.u32 %a1, %a1, 1; setp.ge.s32 %p0, %a1, 0; @%p0 bra TOP;"""

    def model(skips, count):
        value = (1 if skips else 3) + count
        for left in reversed(range(count)):
            value = 3 * value + left
        return value

    return elementwise("bra, a loop with two entries", "u32", ["pred", up_to(9)], model, code)


def value_carried_around_a_loop():
    """%r1 is read before it is written in the text, and lanes that have left still need theirs."""
    code = """
        mov.u32 %r0, 0; mov.u32 %d0, 0; bra TEST;
        BODY: add.u32 %d0, %d0, %r1; mul.lo.u32 %r2, %r0, 5; xor.b32 %r3, %r2, 1; add.u32 %d0, %d0, %r3;
        add.u32 %r0, %r0, 1;
        TEST: mul.lo.u32 %r1, %r0, %r0; setp.lt.u32 %p0, %r0, %a0; @%p0 bra BODY;
        mov.u32 %d1, %r1;"""

    def model(count):
        return sum(i * i + (5 * i ^ 1) for i in range(count)), count * count

    return elementwise("bra into a loop's test", ["u32", "u32"], [up_to(12)], model, code)


def jump_table():
    code = """
        table: .branchtargets ZERO, ONE, TWO, ONE, DONE;
        mov.u32 %d0, %a1; brx.idx %a0, table;
        TWO: add.u32 %d0, %d0, 100;
        ZERO: add.u32 %d0, %d0, 10; bra DONE;
        ONE: not.b32 %d0, %d0;
        DONE:"""
    return elementwise("brx.idx", "u32", [up_to(4), "u32"], lambda i, a: [a + 10, ~a, a + 110, ~a, a][i], code)


def uniform_branches():
    code = """
        table: .branchtargets EVEN, ODD;
        mov.u32 %r0, %ctaid.x; and.b32 %r1, %r0, 1; brx.idx.uni %r1, table;
        EVEN: mov.u32 %d0, 10; bra.uni JOIN;
        ODD: mov.u32 %d0, 20;
        JOIN: setp.lt.u32 %p0, %r0, 2; @%p0 bra.uni DONE; add.u32 %d0, %d0, 1;
        DONE:"""
    wanted = [[value] for value in (10, 20, 11, 21) for _ in range(64)]
    return Form("bra.uni and brx.idx.uni", code, [], ["u32"], lambda rng: Trial([()] * 256, wanted))


def guards():
    yield elementwise(
        "@p and @!p",
        ["u64", "pred"],
        ["pred", "u64"],
        lambda p, a: (a + 1, 0) if p else (a - 1, 1),
        "mov.u64 %d0, %a1; @%a0 add.u64 %d0, %d0, 1; @!%a0 sub.u64 %d0, %d0, 1; @%a0 setp.ne.u64 %d1, %a1, %a1;",
    )
    yield elementwise(
        "a guard that its instruction overwrites",
        ["pred", "pred"],
        ["pred", "u32"],
        lambda p, a: (a < 7, a >= 7) if p else (0, 1),
        "@%a0 setp.lt.u32 %a0|%d1, %a1, 7; mov.pred %d0, %a0;",
    )
    yield elementwise(
        "a false guard makes no access",
        "u32",
        ["pred"],
        lambda p: 0 if p else 5,
        """selp.b64 %x0, %memory, 1, %a0; mov.u32 %d0, 5; @%a0 ld.global.u32 %d0, [%x0];
        setp.eq.u32 %p0, %thread, -1; @%p0 st.global.u32 [%x0], 1; @%p0 red.global.add.u32 [%x0], 1; @%p0 trap;""",
    )
    yield elementwise(
        "labels in separate scopes",
        "u32",
        ["pred", "u32"],
        lambda p, a: a + (2 if p else 1),
        "mov.u32 %d0, %a1; { @%a0 bra SKIP; add.u32 %d0, %d0, 1; SKIP: }\n"
        "{ @!%a0 bra SKIP; add.u32 %d0, %d0, 2; SKIP: }",
    )


def leaving(opcode):
    def trial(rng):
        rows = [[thread < 32 or rng.getrandbits(1)] for thread in range(128)]
        return Trial(rows, [[UNWRITTEN if leaves else 1] for (leaves,) in rows])

    return Form(f"@p {opcode}", f"@%a0 {opcode}; mov.u32 %d0, 1;", ["pred"], ["u32"], trial)


def forms():
    yield from [nested_branches(), loop_with_two_exits(), loop_with_two_entries(), value_carried_around_a_loop()]
    yield from [jump_table(), uniform_branches()]
    yield from guards()
    yield from map(leaving, ["ret", "exit"])
