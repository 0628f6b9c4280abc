"""Checks of capture that must hold in every Python and PyTorch that it supports. A copy of it is on the path."""

import contextlib
import ctypes
import errno
import gc
import inspect
import io
import json
import os
import pickle
import random
import resource
import signal
import struct
import tempfile
import threading
import time
import traceback
import unittest
import weakref
from pathlib import Path
from unittest import mock

import my_capture
import numpy
import torch
import watched_ops
from watched_ops import hypot, scale, shifted, square

torch.set_num_threads(1)  # these tests fork
NEW_TORCH = int(torch.__version__.split(".")[0]) >= 2


def read(folder):
    """The calls, oldest first, as docs/formats.md defines them."""
    calls = []
    for file in Path(folder).glob("*/*.call"):
        data = file.read_bytes()
        if data[12:13] in (b"", b"S"):
            continue
        (length,) = struct.unpack("<Q", data[16:24])
        call = json.loads(data[1024 : 1024 + length])
        call.update(state=chr(data[12]), device=data[13:14])
        call.update(error=data[24:1024].rstrip(b"\0").decode(), ring=file.parent.name, values=[])
        for about, place in zip(call["tensors"], call["places"]):
            flat = None
            if place is not None:
                dtype = getattr(torch, about["dtype"])
                size = torch.empty(0, dtype=dtype).element_size()
                rest = bytearray(data[1024 + length + place :] + bytes(8))
                flat = torch.frombuffer(rest, dtype=dtype, count=len(rest) // size)
                strides = torch.empty(about["shape"]).stride() if about.get("dense") else about["strides"]
                flat = flat.as_strided(about["shape"], strides)
            call["values"].append(flat)
        calls.append(call)
    return sorted(calls, key=lambda call: (call["ring"], call["number"]))


def in_child(work):
    """Returns the id of a forked process that does it."""
    child = os.fork()
    if child == 0:
        code = 1
        try:
            work()
            code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    return child


def end_of(child):
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class Base(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name
        my_capture._said.clear()
        torch.manual_seed(1)

    def start(self, *names, **settings):
        started = my_capture.capture(self.folder, [f"watched_ops:{name}" for name in names], **settings)
        self.addCleanup(started.stop)
        return started

    def patch(self, owner, name, value):
        patcher = mock.patch.object(owner, name, value)
        patcher.start()
        self.addCleanup(patcher.stop)

    def seen_during(self, phase):
        seen = []
        self.patch(watched_ops, "during", lambda now: seen.extend(read(self.folder)) if now == phase else None)
        return seen

    def same(self, found, wanted):
        self.assertTrue(found is not None and found.dtype == wanted.dtype and torch.equal(found, wanted.detach()))


class Saving(Base):
    def test_inputs_are_on_disk_before_the_call_and_it_is_done_only_after(self):
        self.start("scale")
        seen, x = self.seen_during("forward"), torch.randn(70, 50)
        self.same(scale(x, 3, (1, [2]), mode={"k": float("inf")}), x * 3)
        (call,) = seen
        self.assertEqual((call["state"], call["function"], call["names"]), ("R", "watched_ops:scale", ["x", "factor"]))
        self.assertEqual(call["arguments"], [{"tensor": 0}, 3, {"tuple": [1, [2]]}])
        self.assertEqual(call["keywords"], {"mode": {"dict": {"k": {"float": "inf"}}}})
        self.assertTrue(call["callers"][0].startswith(__file__))
        self.same(call["values"][0], x)
        self.assertEqual([call["state"] for call in read(self.folder)], ["D"])

    def test_every_layout_and_dtype_comes_back(self):
        self.start("scale", keep=1)
        for size in (6, 90):
            for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64, torch.bool):
                whole = (torch.randn(size, size) * 9).to(dtype)
                for x in (whole, whole.t(), whole[2:, 1:], whole[::3, ::5], whole[1].expand(4, size), whole[3, 3]):
                    scale(x, 1)
                    (call,) = read(self.folder)
                    self.same(call["values"][0], x)
                    about = call["tensors"][0]
                    self.assertEqual((tuple(about["strides"]), about["offset"]), (x.stride(), x.storage_offset()))

    def test_numpy_values_and_keys_that_are_not_text_keep_their_types(self):
        self.start("scale")
        large = numpy.arange(2000, dtype=">u2")[::-1]
        scale(torch.ones(1), 1, numpy.array([[1, 2]], "i2"), numpy.float64(3), large, {1: "a", "1": "b", (2, 3): "c"})
        (call,) = read(self.folder)
        self.assertEqual(
            call["arguments"][2:],
            [
                {"numpy": ["<i2", [1, 2], [[1, 2]]]},
                {"numpy": ["<f8", None, 3.0]},
                {"numpy": [">u2", [2000], {"tensor": 1}]},
                {"dict": {"1": "a", "1_": "b", "(2, 3)": "c"}, "keys": [1, "1", {"tuple": [2, 3]}]},
            ],
        )
        self.assertEqual(call["values"][1].tolist(), large.tolist())

    def test_the_ring_keeps_the_latest(self):
        self.start("scale", keep=3)
        for step in range(20):
            scale(torch.ones(2000), step)
        self.assertEqual([call["arguments"][1] for call in read(self.folder)], [17, 18, 19])

    def test_light_mode_keeps_shapes_scalars_and_small_tensors(self):
        self.start("scale", light=True)
        scale(torch.ones(100, 100), torch.tensor(4.0), 7)
        (call,) = read(self.folder)
        self.assertEqual((call["tensors"][0]["shape"], call["values"][0], call["arguments"][2]), ([100, 100], None, 7))
        self.same(call["values"][1], torch.tensor(4.0))
        self.assertLess(sum(file.stat().st_size for file in Path(self.folder).glob("*/*")), 4096)

    def test_an_exception_passes_through_and_its_call_is_kept(self):
        self.start("scale", keep=2)
        with self.assertRaises(RuntimeError):
            scale(torch.ones(2), torch.ones(3))
        for _ in range(5):
            scale(torch.ones(2))
        self.assertEqual([call["state"] for call in read(self.folder)], ["X", "D"])
        self.assertIn("RuntimeError: The size of tensor", read(self.folder)[0]["error"])

    def test_another_threads_exceptions_do_not_push_it_out(self):
        def fail(size):
            with contextlib.suppress(RuntimeError):
                scale(torch.ones(size), torch.ones(9))

        self.start("scale", keep=2)
        fail(2)
        other = threading.Thread(target=lambda: [fail(3) for _ in range(5)])
        other.start()
        other.join()
        self.assertEqual(read(self.folder)[0]["tensors"][0]["shape"], [2])

    def test_what_cannot_be_saved_is_only_described(self):
        self.start("scale")
        odd = [torch.ones(2, 2).to_sparse(), torch.ones(2, device="meta"), threading.Lock(), torch.ones(0, 3)]
        self.same(scale(torch.ones(2), 2, *odd), torch.full((2,), 2.0))
        (call,) = read(self.folder)
        self.assertEqual([next(iter(each)) for each in call["arguments"][2:]], ["object", "tensor", "object", "tensor"])
        self.assertIsNone(call["values"][1])

    def test_threads_share_a_ring(self):
        self.start("scale", keep=2)
        threads = [
            threading.Thread(target=lambda n=n: [scale(torch.full((3000,), n), n) for _ in range(50)]) for n in range(4)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        calls = read(self.folder)
        self.assertEqual(calls[-1]["number"], 199)
        for call in calls:
            self.same(call["values"][0], torch.full((3000,), call["arguments"][1]))


class Watching(Base):
    def test_names_that_were_imported_earlier(self):
        self.start("shifted", "square", "hypot", "Layer", keep=9)
        self.assertEqual(shifted(0, by=2), watched_ops.math.e + 2)
        square(torch.ones(2), "a")
        self.assertEqual(hypot(3, 4), 5)
        watched_ops.Layer()(torch.ones(1))
        names = [call["function"].split(":")[1] for call in read(self.folder)]
        self.assertEqual(names, ["shifted", "Square", "hypot", "Layer.forward"])

    def test_a_watched_function_looks_as_it_did(self):
        started = self.start("scale", "hypot", "scriptable")
        self.assertEqual(str(inspect.signature(scale)), "(x, factor=2.0, *rest, **options)")
        self.assertIs(pickle.loads(pickle.dumps(scale)), scale)
        self.assertEqual(pickle.loads(pickle.dumps(watched_ops.hypot))(3, 4), 5)
        self.same(torch.jit.script(watched_ops.scriptable)(torch.ones(2)), torch.full((2,), 2.0))
        self.same(
            torch.jit.trace(lambda x: scale(x), torch.ones(2), check_trace=False)(torch.ones(2)), torch.full((2,), 2.0)
        )
        started.stop()
        scale(torch.ones(1))
        self.assertEqual([call["function"] for call in read(self.folder)], ["watched_ops:hypot"])

    @unittest.skipUnless(NEW_TORCH, "torch.compile is newer")
    def test_compiled_code_still_runs(self):
        self.start("scale", "square")
        x = torch.ones(3, requires_grad=True)
        torch.compile(lambda x: square(scale(x), "a").sum(), backend="eager", fullgraph=True)(x).backward()
        self.same(x.grad, torch.full((3,), 8.0))

    def test_a_name_that_is_wrong_is_said_or_refused(self):
        with contextlib.redirect_stderr(io.StringIO()) as said:
            self.start("scael")
        self.assertIn("watched_ops:scael is not being watched", said.getvalue())
        for settings in (
            {"watch": ["scale"]},
            {"watch": []},
            {"keep": 0},
            {"small": -1},
            {"budget": "much"},
            {"budget": 9},
        ):
            with self.assertRaises(ValueError):
                my_capture.capture(self.folder, **settings)


class Backward(Base):
    def test_an_autograd_function(self):
        self.start("Square")
        seen, x, gradient = self.seen_during("backward"), torch.randn(3000, requires_grad=True), torch.randn(3000)
        square(x, "label").backward(gradient)
        self.assertEqual([(call["state"], call.get("gradients")) for call in seen], [("D", None), ("R", [1])])
        self.same(seen[1]["values"][0], x)
        self.same(seen[1]["values"][1], gradient)
        self.same(x.grad, 2 * x * gradient)
        self.assertEqual([call["state"] for call in read(self.folder)], ["D", "D"])

    @unittest.skipUnless(NEW_TORCH, "setup_context is newer")
    def test_one_with_setup_context(self):
        self.start("Cube")
        seen, x = self.seen_during("backward"), torch.full((2,), 2.0, requires_grad=True)
        watched_ops.Cube.apply(x).sum().backward()
        self.assertEqual((seen[1]["state"], seen[1]["names"], x.grad.tolist()), ("R", ["x"], [12, 12]))

    def test_a_plain_function_with_two_results(self):
        self.start("blend")
        seen = self.seen_during("backward")
        a, b = torch.randn(3000, requires_grad=True), torch.randn(3000)
        first, second = watched_ops.blend(a * 1, b)
        (3 * first + 5 * second).sum().backward()
        self.assertEqual([call["state"] for call in seen], ["D", "R"])
        for index, factor in zip(seen[1]["gradients"], (3.0, 5.0)):
            self.same(seen[1]["values"][index], torch.full((3000,), factor))
        self.assertEqual([call["state"] for call in read(self.folder)], ["D", "D"])

    def test_an_input_that_changed_since_is_not_passed_off_as_the_same(self):
        self.start("scale")
        x = torch.ones(3000, requires_grad=True) * 1
        y = scale(x)
        x.add_(1)
        y.sum().backward()
        call = read(self.folder)[1]
        self.assertEqual((call["values"][0], call["tensors"][0]["missing"][:14]), (None, "it was changed"))

    def test_nothing_outlives_its_graph(self):
        self.start("scale", "Square")
        gc.disable()
        self.addCleanup(gc.enable)
        for function in (scale, square):
            y = function(torch.ones(3000, requires_grad=True) * 1, 2)
            y.sum().backward()
            calls = [weakref.ref(each) for each in gc.get_objects() if type(each) is my_capture._Call]
            self.assertTrue(calls)
            del y
            self.assertEqual([call() for call in calls], [None] * len(calls))


class Steps(Base):
    def train(self, sizes, steps=5, optimisers=1):
        weight = torch.ones(1, requires_grad=True)
        stepping = [torch.optim.SGD([weight], lr=0.1) for _ in range(optimisers)]
        for step in range(steps):
            for size in sizes(step):
                scale(torch.full((size,), step), step)
            for optimiser in stepping:
                optimiser.step()
        return read(self.folder)

    def bytes_on_disk(self):
        return sum(file.stat().st_size for file in Path(self.folder).glob("*/*.call"))

    def test_the_last_two_steps_are_kept_whole_with_their_numbers_and_few_descriptors(self):
        self.start("scale", budget="1GiB")
        before = len(os.listdir("/proc/self/fd"))
        calls = self.train(lambda _: [3000, 10] * 150, optimisers=2)
        self.assertEqual([call["step"] for call in calls], [3] * 300 + [4] * 300)
        self.assertEqual({(call["step"], call["step_began"]) for call in calls}, {(3, 900), (4, 1200)})
        self.assertTrue(all((call["values"][0] == call["step"]).all() for call in calls))
        self.assertLess(len(os.listdir("/proc/self/fd")), before + 40)

    def test_the_budget_holds_whatever_the_sizes_and_the_latest_calls_stay(self):
        self.start("scale", budget=2**21)
        sizes = random.Random(2)
        calls = self.train(lambda _: [int(2 ** sizes.uniform(1, 16)) for _ in range(40)], steps=12)
        self.assertLessEqual(self.bytes_on_disk(), 2**21)
        self.assertEqual([call["number"] for call in calls][-8:], list(range(472, 480)))
        self.assertTrue(all((call["values"][0] == call["step"]).all() for call in calls))

    def test_a_call_beyond_the_budget_is_kept_light(self):
        self.start("scale", budget="1MiB")
        with contextlib.redirect_stderr(io.StringIO()) as said:
            first, second = self.train(lambda _: [3000, 2**18], steps=1)
        self.assertIn("larger than the budget", said.getvalue())
        self.assertEqual(
            (len(first["values"][0]), second["values"][0], second["tensors"][0]["shape"]), (3000, None, [2**18])
        )

    def test_a_script_may_number_its_own_steps(self):
        started = self.start("scale", budget="1MiB")
        started.step(7000)
        self.assertEqual([call["step"] for call in self.train(lambda _: [1], steps=3)], [7000] * 3)


class Unasked(Base):
    def start_all(self, **settings):
        with contextlib.redirect_stderr(io.StringIO()) as said:
            started = my_capture.capture(self.folder, **settings)
        self.addCleanup(started.stop)
        return said.getvalue()

    def facts(self):
        lines = Path(self.folder, "rank0/process.jsonl").read_text().splitlines()
        return {name: value for line in lines for name, value in json.loads(line).items()}

    def test_what_an_old_pytorch_cannot_follow_is_said(self):
        said = self.start_all(aten=True)
        self.assertEqual(("torch.ops" in said, "ATen's indexing" in said), (not NEW_TORCH,) * 2)

    @unittest.skipUnless(NEW_TORCH, "custom_op is newer")
    def test_an_op_outside_aten_is_followed_forward_and_backward_and_when_compiled(self):
        @torch.library.custom_op("checks::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return 2 * x

        twice.register_fake(torch.empty_like)
        twice.register_autograd(lambda _, gradient: 2 * gradient)
        self.start_all()
        x = torch.ones(3, requires_grad=True)
        torch.ops.aten.add(twice(x), 1).sum().backward()
        torch.compile(lambda x: twice(x + 1), backend="aot_eager", fullgraph=True)(x)
        calls = read(self.folder)
        self.assertEqual({call["function"] for call in calls}, {"capture_checks:torch.ops.checks.twice.default"})
        self.assertEqual(
            [(call["values"][0][0], "gradients" in call) for call in calls], [(1, False), (1, True), (2, False)]
        )
        with contextlib.redirect_stderr(io.StringIO()) as said:
            torch.jit.CompilationUnit("def f(x):\n  return torch.ops.checks.twice(x)\n").f(x)
        self.assertIn("cannot watch checks::twice inside TorchScript", said.getvalue())

    @unittest.skipUnless(NEW_TORCH, "modes are newer")
    def test_indexing_by_tensors_is_followed_on_request(self):
        x, index = torch.zeros(4, 4), torch.tensor([1])
        self.start_all(aten=True)
        x[1:3, 0] = 1
        x[index, ..., 1::2] = 2
        x.index_select(0, index)
        first, second = read(self.folder)
        self.assertEqual(
            (first["function"], second["function"]), ("torch:Tensor.__setitem__", "torch:Tensor.index_select")
        )
        self.assertEqual(first["arguments"][1], {"tuple": [{"tensor": 1}, {"slice": "..."}, {"slice": "1::2"}]})
        self.assertEqual(first["values"][0].sum(), 2)

    def test_running_out_of_memory_records_the_request_its_call_and_the_holders(self):
        with self.assertRaises(RuntimeError), contextlib.redirect_stderr(io.StringIO()), my_capture.capture(
            self.folder
        ):
            near = torch.cdist(torch.ones(3000, 2), torch.ones(2000, 2))
            history = [torch.ones(2**20) for _ in range(3)]
            watched_ops.outer(torch.ones(1).expand(2**24))
        shortage = self.facts()["out_of_memory"]
        self.assertEqual((shortage["request"], shortage["call"], shortage["fatal"]), (2**50, 1, True))
        first, second = shortage["holders"][:2]
        self.assertEqual((first["what"][:16], first["bytes"], first["call"]), ("near [3000,2000]", 4 * near.numel(), 0))
        self.assertEqual((second["what"][:20], second["bytes"]), ("history, a list of 3", len(history) * 2**22))
        self.assertEqual(
            [call["function"] for call in read(self.folder)], ["torch.functional:cdist", "watched_ops:outer"]
        )


class Dying(Base):
    def test_abort_and_kill_leave_the_call_unfinished_and_a_restart_keeps_it(self):
        def die_of(number):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with contextlib.redirect_stderr(io.StringIO()):
                self.start("scale")
                scale(torch.zeros(3000))
            watched_ops.during = lambda _: os.kill(os.getpid(), number)
            scale(torch.full((3000,), int(number)))

        for number in (signal.SIGABRT, signal.SIGKILL):
            self.assertEqual(end_of(in_child(lambda number=number: die_of(number))), -number)
        unfinished = [
            (call["ring"], call["values"][0][-1].item()) for call in read(self.folder) if call["state"] == "R"
        ]
        self.assertEqual(unfinished, [("rank0", 6), ("rank0-1", 9)])

    def test_a_kill_at_any_moment_leaves_no_call_half_written(self):
        def train(folder, ready):
            my_capture.capture(folder, ["watched_ops:scale"], keep=2)
            for step in range(10**9):
                scale(torch.full((50_000 + step % 7 * 40_000,), step), step, torch.full((9,), step))
                if step == 1:
                    os.write(ready, b".")

        moments = random.Random(1)
        for turn in range(30):
            folder, (wait, ready) = f"{self.folder}/{turn}", os.pipe()
            child = in_child(lambda folder=folder, ready=ready: train(folder, ready))
            os.close(ready)
            os.read(wait, 1)
            time.sleep(moments.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            self.assertEqual(end_of(child), -9)
            calls = read(folder)
            self.assertTrue(calls)
            for call in calls:
                self.assertTrue(all((values == call["arguments"][1]).all() for values in call["values"]))


class FullDisk(Base):
    def train(self):
        x = torch.ones(100_000, requires_grad=True)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            for _ in range(6):
                square(scale(x), "a").sum().backward()
        self.same(x.grad, torch.full((100_000,), 48.0))
        return said.getvalue()

    def test_with_room_for_shapes_those_are_kept(self):
        self.start("scale", "Square")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        self.assertEqual(self.train().count("large tensors are being left out"), 1)
        self.assertEqual({(call["state"], call["values"][0]) for call in read(self.folder)}, {("D", None)})

    def test_with_no_room_training_goes_on_and_capture_resumes_later(self):
        self.start("scale", "Square")
        with mock.patch("os.pwrite", side_effect=OSError(errno.ENOSPC, "No space left on device")):
            self.assertIn("No space left", self.train())
        self.assertEqual(self.train(), "")
        self.assertEqual([call["values"][0].numel() for call in read(self.folder)], [100_000] * 4)

    def test_a_folder_that_cannot_be_made(self):
        self.folder = "/dev/null/capture"
        with contextlib.redirect_stderr(io.StringIO()) as said:
            self.start("scale", "Square")
        self.train()
        self.assertIn("nothing can be saved", said.getvalue())


class OnGpu(torch.Tensor):
    """Claims to be on a GPU, whose events the test then controls."""

    is_cuda = True

    def get_device(self):
        return 0


class ThreadsMode(threading.local):
    """Stands in for the CUDA driver's capture mode, which each thread has, and which starts as global."""

    value = 0


class Asynchronous(Base):
    def setUp(self):
        super().setUp()
        self.events = events = []
        self.modes_seen = modes_seen = []
        self.mode = mode = ThreadsMode()

        def exchange(pointer):
            pointer[0], mode.value = mode.value, pointer[0]
            return 0

        swap = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int))(exchange)
        self.patch(my_capture, "_cuda_driver", lambda: mock.Mock(cuThreadExchangeStreamCaptureMode=swap))

        class Event:
            def __init__(self, **_):
                self.settled, self.failed = threading.Event(), False
                events.append(self)

            def record(self, stream):
                pass

            def query(self):
                modes_seen.append((threading.current_thread() is threading.main_thread(), mode.value))
                if self.failed:
                    raise RuntimeError("CUDA error: an illegal memory access was encountered")
                return self.settled.is_set()

            def synchronize(self):
                self.settled.wait()
                self.query()

        self.patch(torch.cuda, "Event", Event)
        for name in ("current_stream", "set_device", "is_current_stream_capturing"):
            if hasattr(torch.cuda, name):
                self.patch(torch.cuda, name, lambda *_: None)

    def launch(self, step):
        scale(torch.full((3000,), step).as_subclass(OnGpu), step)

    def states(self):
        return {call["arguments"][1]: call["state"] for call in read(self.folder)}

    def test_a_call_is_done_when_the_device_says_so_and_is_never_overwritten_before(self):
        self.start("scale", keep=2)
        self.launch(0)
        self.launch(1)
        third = threading.Thread(target=self.launch, args=(2,))
        third.start()
        third.join(0.2)
        self.assertEqual((third.is_alive(), self.states()), (True, {0: "R", 1: "R"}))
        self.assertEqual([call["device"] for call in read(self.folder)], [b"Q"] * 2)
        self.events[0].settled.set()
        third.join()
        self.assertEqual(self.states(), {1: "R", 2: "R"})
        for event in self.events:
            event.settled.set()
        while "R" in self.states().values():  # with no further call to prompt it
            time.sleep(0.001)

    def test_every_thread_asks_after_events_in_relaxed_mode_and_the_script_keeps_its_own(self):
        self.start("scale")
        self.patch(watched_ops, "during", lambda _: self.assertEqual(self.mode.value, 0))
        self.launch(0)
        scale(torch.ones(1), 1)  # a call on the CPU asks too
        self.events[0].settled.set()
        while "R" in self.states().values():
            time.sleep(0.001)
        self.assertEqual((set(self.modes_seen), self.mode.value), ({(True, 2), (False, 2)}, 0))

    def test_a_call_on_which_the_device_failed_keeps_its_slot(self):
        self.start("scale", keep=2)
        for step in range(6):
            self.launch(step)
            self.events[-1].failed = step == 1
            self.events[-1].settled.set()
        self.assertEqual((self.states()[1], read(self.folder)[0]["device"]), ("R", b"F"))
        self.same(read(self.folder)[0]["values"][0], torch.full((3000,), 1))


if __name__ == "__main__":
    unittest.main()
