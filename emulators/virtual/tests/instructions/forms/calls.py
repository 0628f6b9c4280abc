"""Device functions: parameters, frames, recursion and pointers to functions."""

from bits import number, signed
from elementwise import elementwise
from inputs import up_to
from kernel import Form, Trial
from trials import UNWRITTEN


def function(name, body):
    """A function from a word to a word. The body finds its argument in x, and leaves its result in y."""
    return f"""
        .func (.param .b32 result) own_{name}(.param .b32 argument)
        {{
            .reg .pred p; .reg .b32 x, y, t; .reg .b64 address;
            ld.param.b32 x, [argument];
            {body}
            st.param.b32 [result], y; ret;
        }}"""


def call(callee, result, argument, opcode="call", prototype=""):
    return f"""{{
        .param .b32 in; .param .b32 out; st.param.b32 [in], {argument};
        {opcode} (out), {callee}, (in){prototype};
        ld.param.b32 {result}, [out];
    }}"""


def in_every_thread(name, code, declarations, model):
    """For code that the whole block must reach. The model gets a thread's index and the block's values."""

    def trial(rng):
        values = [rng.getrandbits(32) for _ in range(64)]
        return Trial([[value] for value in values], [[model(thread, values)] for thread in range(64)])

    return Form(name, code, ["u32"], ["u32"], trial, declarations=declarations)


def passing(type):
    size = f"b{type[1:]}"
    declarations = f"""
        .func (.param .{size} result) own_choose(.param .{size} first, .param .b32 which, .param .{size} second)
        {{
            .reg .pred p; .reg .b32 w; .reg .{type} v;
            ld.param.u32 w, [which]; setp.eq.u32 p, w, 0; @p bra SECOND;
            ld.param.{type} v, [first]; st.param.{type} [result], v; ret;
            SECOND: ld.param.{type} v, [second]; st.param.{type} [result+0], v; ret;
        }}"""
    code = f"""{{
        .param .{size} first; .param .b32 which; .param .{size} second; .param .{size} result;
        st.param.{type} [first], %a0; st.param.b32 [which], %a1; st.param.{type} [second+0], %a2;
        call (result), own_choose, (first, which, second);
        ld.param.{type} %d0, [result];
    }}"""
    inputs = [type, up_to(1), type]
    return elementwise(
        f"call with {type}", type, inputs, lambda a, w, b: a if w else b, code, declarations=declarations
    )


def structs():
    declarations = """
        .func (.param .align 8 .b8 result[16]) own_mix(.param .align 8 .b8 record[24])
        {
            .reg .b32 a, b, c, d; .reg .b64 wide;
            ld.param.s8 a, [record+1]; ld.param.u16 b, [record+2];
            ld.param.v2.u32 {c, d}, [record+8]; ld.param.u64 wide, [record+16];
            add.u32 a, a, b; sub.u32 c, c, d; not.b64 wide, wide;
            st.param.b64 [result], wide; st.param.v2.b32 [result+8], {a, c}; ret;
        }"""
    code = """{
        .param .align 8 .b8 record[24]; .param .align 8 .b8 result[16];
        st.param.b8 [record+1], %a0; st.param.b16 [record+2], %a1;
        st.param.b64 [record+8], %a2; st.param.v2.b32 [record+16], {%a3, 7};
        call (result), own_mix, (record);
        ld.param.v2.b32 {%d0, %d1}, [result]; ld.param.b32 %d2, [result+8]; ld.param.b32 %d3, [result+12];
    }"""

    def model(byte, half, pair, word):
        return ~word, ~7, signed(byte, 8) + half, number(pair, "u32") - (pair >> 32)

    return elementwise(
        "call with structs", ["b32"] * 4, ["b16", "b16", "b64", "b32"], model, code, declarations=declarations
    )


def recursions():
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    # The depths are small, since a card's default stack is 1 KiB for each thread.
    body = f"""
        mov.u32 y, x; setp.lt.u32 p, x, 2; @p bra DONE;
        sub.u32 t, x, 1; {call("own_fibonacci", "y", "t")}
        sub.u32 t, x, 2; {call("own_fibonacci", "t", "t")}
        add.u32 y, y, t;
        DONE:"""
    code, declarations = call("own_fibonacci", "%d0", "%a0"), function("fibonacci", body)
    yield elementwise("call, recursive", "u32", [up_to(7)], fibonacci, code, declarations=declarations)

    def with_frame(callee, factor):
        return f"""
            .local .align 4 .b8 frame[8]; st.local.u32 [frame+4], x;
            mov.u32 y, 1; setp.eq.u32 p, x, 0; @p bra DONE;
            sub.u32 t, x, 1; {call(callee, "y", "t")}
            ld.local.u32 t, [frame+4]; mad.lo.u32 y, y, {factor}, t;
            DONE:"""

    def alternating(n, factor=3):
        return alternating(n - 1, 8 - factor) * factor + n if n else 1

    declarations = ".func (.param .b32 result) own_fives(.param .b32 argument);"
    declarations += function("threes", with_frame("own_fives", 3)) + function("fives", with_frame("own_threes", 5))
    code = call("own_threes", "%d0", "%a0")
    yield elementwise(
        "call, mutual, with local memory", "u32", [up_to(6)], alternating, code, declarations=declarations
    )


def pointer_to_callers_frame():
    declarations = """
        .func own_double(.param .b64 pointer)
        {
            .local .u32 scratch; .reg .b64 address; .reg .b32 x;
            st.local.u32 [scratch], 0; ld.param.u64 address, [pointer];
            ld.u32 x, [address]; add.u32 x, x, x; st.u32 [address], x; ret;
        }"""
    code = """
        .local .align 8 .b8 depot[16]; st.local.v2.u32 [depot], {%a0, %a0};
        mov.u64 %x0, depot; cvta.local.u64 %x0, %x0; mad.wide.u32 %x0, %a1, 4, %x0;
        { .param .b64 pointer; st.param.b64 [pointer], %x0; call own_double, (pointer); }
        ld.local.v2.u32 {%d0, %d1}, [depot];"""

    def model(a, index):
        return (a, 2 * a) if index else (2 * a, a)

    return elementwise(
        "call with a local pointer", ["u32"] * 2, ["u32", up_to(1)], model, code, declarations=declarations
    )


def indirect_calls():
    bodies = {"next": "add.u32 y, x, 1;", "square": "mul.lo.u32 y, x, x;", "flip": "not.b32 y, x;"}
    functions = "".join(map(function, bodies, bodies.values()))
    table = ".global .u64 own_table[3] = {own_next, own_square, own_flip};"
    from_table = "mov.u64 %x0, own_table; mad.wide.u32 %x0, %a0, 8, %x0; ld.global.u64 %x0, [%x0];"
    by_name = "".join(f"setp.eq.u32 %p0, %a0, {i}; @%p0 mov.u64 %x0, own_{name};" for i, name in enumerate(bodies))
    prototype = "callees: .callprototype (.param .b32 _) _ (.param .b32 _);"
    targets = "callees: .calltargets own_next, own_square, own_flip;"
    for name, code in {
        "a table": from_table + prototype,
        "mov": by_name + prototype,
        ".calltargets": by_name + targets,
    }.items():
        yield elementwise(
            f"call, indirect, by {name}",
            "u32",
            [up_to(2), "u32"],
            lambda index, a: [a + 1, a * a, ~a][index],
            code + call("%x0", "%d0", "%a1", prototype=", callees"),
            declarations=functions + table,
        )


def collectives_in_functions():
    swap = """
        .shared .u32 words[64];
        mov.u32 t, %tid.x; mov.u64 address, words; mad.wide.u32 address, t, 4, address; st.shared.u32 [address], x;
        bar.sync 0;
        xor.b32 t, t, 63; mov.u64 address, words; mad.wide.u32 address, t, 4, address; ld.shared.u32 y, [address];"""
    code = call("own_swap", "%d0", "%a0", "call.uni")
    yield in_every_thread("call.uni with bar.sync", code, function("swap", swap), lambda i, values: values[i ^ 63])

    neighbour = function("neighbour", "shfl.sync.bfly.b32 y, x, 1, 31, -1;")
    deeper = function("deeper", call("own_neighbour", "y", "x") + "add.u32 y, y, 1;")
    code = f"""
        and.b32 %r0, %a0, 1; setp.eq.u32 %p0, %r0, 1; @%p0 bra ODD;
        {call("own_neighbour", "%d0", "%a0")} bra JOIN;
        ODD: {call("own_deeper", "%d0", "%a0")}
        JOIN:"""
    yield in_every_thread("shfl.sync at two depths of call", code, neighbour + deeper, lambda i, v: v[i ^ 1] + v[i] % 2)

    leave = function("leave", "and.b32 t, x, 1; setp.eq.u32 p, t, 1; @p exit; mov.u32 y, x;")
    code = call("own_leave", "%d0", "%a0", "call.uni")
    yield in_every_thread(
        "exit in a function", code, leave, lambda i, values: UNWRITTEN if values[i] % 2 else values[i]
    )


def forms():
    yield from map(passing, ["b32", "b64", "s32", "f32", "f64"])
    yield from [structs(), pointer_to_callers_frame()]
    yield from recursions()
    yield from indirect_calls()
    yield from collectives_in_functions()
