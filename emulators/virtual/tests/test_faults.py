"""Each kind of fault, in a program that real nvcc compiles."""

import sys

import pytest

FAULTS = "programs/faults.cu"
ARGUMENT = "the kernel's argument 1"


@pytest.fixture
def case(run, compiled):
    return lambda name, *options, **more: run(compiled(FAULTS), name, options=("--gpus", "2", *options), **more)


@pytest.mark.parametrize(
    "name",
    [
        "within",
        "difference",
        "passed_within",
        "pinned",
        "peer",
        "shared_within",
        "dynamic_within",
        "own_within",
        "loaded_within",
        "barrier_for_all",
        "mask_right",
        "met",
        "recursion",
        "registers_enough",
        "opted_in",
        "hungry",
        "texture_unreached",
    ],
)
def test_a_right_twin_is_clean(case, name):
    ran = case(name)
    assert (ran.code, ran.cell["findings"], ran.cell["outcome"]) == (0, [], "ok"), ran.err
    assert ran.out.endswith("end: cudaSuccess\n")


@pytest.mark.parametrize(
    ("name", "mark", "access", "buffer", "size", "offset", "block", "thread", "cause"),
    [
        ("past_end", "fetch", "read", ARGUMENT, 1000, 1000, 3, 58, None),
        ("before_start", "fetch", "read", ARGUMENT, 128, -4, 0, 0, None),
        ("freed", "fetch", "read", ARGUMENT, 128, 0, 0, 0, "has been freed"),
        ("null", "fetch", "read", ARGUMENT, None, None, 0, 0, "is null"),
        ("host_pointer", "fetch", "read", ARGUMENT, None, None, 0, 0, "host's memory"),
        ("other_gpu", "fetch", "read", ARGUMENT, 128, 0, 0, 0, "on GPU 1, and this runs on GPU 0"),
        ("atomic", "atomic", "write", ARGUMENT, 16, 16, 0, 0, None),
        ("wrapped", "wrapped", "write", ARGUMENT, 16, 4 * (70000 * 40000 - 2**32), 0, 0, "is 2800000000"),
        ("shared", "shared", "write", "the shared array first", 128, 128, 0, 31, None),
        ("shared_jump", "shared", "write", "the shared array first", 128, -256, 0, 0, None),
        ("dynamic", "dynamic", "write", "dynamic shared memory", 32, 32, 0, 8, None),
        ("own", "own", "write", "a per-thread array", 40, 40, 0, 0, None),
        ("passed", "passed", "write", "a per-thread array", 32, 32, 0, 0, None),
        ("constant", "constant", "read", "the variable table", 16, 16, 0, 0, None),
        ("misaligned", "vector", "read", ARGUMENT, 32, 4, 0, 0, "misaligned for 16 bytes"),
        ("vector_tail", "vector", "read", ARGUMENT, 12, 12, 0, 0, "its 16 bytes start at byte 0"),
        ("loaded", "loaded", "write", "device memory", 16, 16, 0, 1, None),
        ("heap", "heap", "write", "memory from a kernel's malloc", 16, 16, 0, 0, None),
    ],
)
def test_a_stray_access_is_placed(case, marked, name, mark, access, buffer, size, offset, block, thread, cause):
    ran = case(name)
    fault = ran.finding["fault"]
    assert (ran.code, ran.finding["outcome"], fault["source"]) == (1, "illegal_access", marked(FAULTS, mark))
    assert (fault["access"], fault["buffer"], fault["buffer_bytes"], fault["byte_offset"]) == (
        access,
        buffer,
        size,
        offset,
    )
    assert (fault["block"], fault["thread"]) == ([block, 0, 0], [thread, 0, 0])
    assert cause in fault["cause"] if cause else fault["cause"] is None
    assert ran.out == f"end: cudaError{'Misaligned' if name == 'misaligned' else 'Illegal'}Address\n"


def test_the_wrapped_product_has_its_own_line(case, marked):
    assert case("wrapped").finding["fault"]["cause"].startswith(marked(FAULTS, "product") + ": ")


def test_landing_in_another_buffer_is_a_fault_only_for_the_bounds_check(case):
    assert "lands in another buffer" in case("into_another").finding["fault"]["cause"]
    assert case("into_another", "--checks", "sync").code == 0
    assert case("null", "--checks", "sync").finding["outcome"] == "illegal_access"


@pytest.mark.parametrize(("name", "block"), [("append", 3125), ("order", 20)])
def test_the_fault_does_not_depend_on_the_cores(case, name, block):
    alone = case(name, before=("taskset", "1")).finding
    assert alone["fault"]["block"] == [block, 0, 0]
    assert [case(name).finding for _ in range(3)] == [alone] * 3


@pytest.mark.parametrize(
    ("name", "mark", "text", "error"),
    [
        ("barrier", "barrier", "thread (32,0,0) never reaches this barrier", "Success"),
        ("mask_too_wide", "mask", "names thread (16,0,0), which waits elsewhere", "Success"),
        ("mask_too_narrow", "mask", "leaves out the thread", "Success"),
        ("deadlock", "deadlock", "a GPU would hang", "ErrorLaunchFailure"),
        ("assert", "assert", "`value < 3` fails", "ErrorAssert"),
    ],
)
def test_barriers_masks_and_assertions(case, marked, name, mark, text, error):
    ran = case(name)
    assert (ran.code, ran.finding["outcome"], ran.finding["fault"]["source"]) == (1, "crashed", marked(FAULTS, mark))
    assert text in ran.finding["message"]
    assert ran.out == f"end: cuda{error}\n"
    assert case(name, "--checks", "bounds").code == (0 if error == "Success" else 1)


@pytest.mark.parametrize(
    ("name", "outcome", "text", "error"),
    [
        ("empty_grid", "launch_error", "the grid (0,1,1) is empty", "InvalidConfiguration"),
        ("launch_bounds", "launch_error", "launch bounds of 64 threads", "InvalidValue"),
        ("registers", "launch_error", "registers a thread", "LaunchOutOfResources"),
        ("dead_stream", "launch_error", "its stream has been destroyed", "InvalidResourceHandle"),
        ("no_opt_in", "launch_error", "outside the limit of 49152", "InvalidValue"),
        ("endless_recursion", "illegal_access", "stack overflows", "HardwareStackError"),
        ("copy", "illegal_access", "cudaMemcpy writes just past the end of a buffer of 252 B", "IllegalAddress"),
        ("copy_to_pinned", "illegal_access", "past the end of a buffer of 128 B", "IllegalAddress"),
        ("fill", "illegal_access", "cudaMemset writes just past the end of a buffer of 32 B", "IllegalAddress"),
    ],
)
def test_launches_and_copies(case, name, outcome, text, error):
    ran = case(name)
    assert (ran.code, ran.finding["outcome"], ran.out) == (1, outcome, f"end: cudaError{error}\n")
    assert text in ran.finding["message"]


@pytest.mark.parametrize(("floats", "offsets"), [(12, []), (11, [44])])
def test_a_cublas_operand_is_held_to_its_buffer(run, floats, offsets):
    script = f"""from ctypes import *
cuda, handle, a, b, one = CDLL(None), c_void_p(), c_void_p(), c_void_p(), byref(c_float(1))
cuda.cublasCreate_v2(byref(handle)), cuda.cudaMalloc(byref(a), 4 * {floats}), cuda.cudaMalloc(byref(b), 128)
cuda.cudaMemset(a, 0, 4 * {floats}), cuda.cudaMemset(b, 0, 128)
cuda.cublasSgemm_v2(handle, 0, 0, 3, 2, 4, one, a, 3, b, 4, one, c_void_p(b.value + 64), 3)"""
    ran = run(sys.executable, "-c", script)
    assert [finding["fault"]["byte_offset"] for finding in ran.cell["findings"]] == offsets
    assert ran.code == len(offsets)


def test_a_library_can_be_unloaded_and_another_take_its_place(run, compiled):
    flags = ("-arch=compute_80", "-cudart=shared", "-shared", "-Xcompiler=-fPIC")
    libraries = [str(compiled("programs/plug_in.cu", *flags, f"-DVALUE={value}")) for value in (3, 4)]
    script = f"""import ctypes, _ctypes
for path in {libraries}:
    library = ctypes.CDLL(path)
    print(library.value())
    _ctypes.dlclose(library._handle)"""
    assert run(sys.executable, "-c", script).out == "3\n4\n"


def test_the_limit_on_shared_memory_is_the_profiles(case):
    ran = case("opted_in", "--gpu", "t4-16g")
    assert ran.out.startswith("opting in: cudaErrorInvalidValue")
    assert ran.finding["outcome"] == "launch_error"


def test_local_memory_is_reserved_for_every_thread_of_the_card(case):
    assert case("hungry").cell["memory"]["driver_reserved"] == 65536 * 108 * 2048
    ran = case("hungry", "--memory", "12GiB")
    assert (ran.finding["outcome"], ran.out) == ("out_of_memory", "end: cudaErrorMemoryAllocation\n")


def test_host_code_cannot_read_device_memory(case):
    ran = case("host_reads")
    assert (ran.code, ran.out, ran.finding["outcome"], ran.finding["fault"]["byte_offset"]) == (
        1,
        "",
        "illegal_access",
        12,
    )


@pytest.mark.parametrize(("blocking", "quiet"), [("0", 2), ("1", 0)])
def test_an_error_surfaces_late_and_stays(case, blocking, quiet):
    launches = ["launch: cudaSuccess"] * quiet + ["launch: cudaErrorIllegalAddress"] * (3 - quiet)
    ran = case("surfacing", env={"CUDA_LAUNCH_BLOCKING": blocking})
    assert ran.out.splitlines() == [*launches, "free: cudaSuccess", "end: cudaErrorIllegalAddress"]


@pytest.mark.parametrize(
    ("name", "flags", "text"),
    [
        ("texture", (), "does not know the instruction tex.1d"),
        ("graph", (), "has no cudaStreamBeginCapture"),
        ("within", ("-arch=compute_80",), "-cudart shared"),
        ("within", ("-gencode=arch=compute_80,code=sm_80", "-cudart=shared"), "has machine code but no PTX"),
    ],
)
def test_what_cannot_run_is_refused_by_name(run, compiled, name, flags, text):
    ran = run(compiled(FAULTS, *flags), name)
    assert (ran.code, ran.cell["status"]) == (2, "fail")
    assert text in ran.err
    assert "end: cudaSuccess" not in ran.out
