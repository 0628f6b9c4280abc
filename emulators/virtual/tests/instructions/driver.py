"""The few calls of CUDA's driver API that run one kernel, on whichever libcuda.so.1 the process finds."""

import contextlib
import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


class DriverError(Exception):
    def __init__(self, call, code):
        super().__init__(f"{call} returned CUDA error {code}")
        self.call = call


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.device = c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.open_context()
        self.capability = 10 * self.attribute(CAPABILITY_MAJOR) + self.attribute(CAPABILITY_MINOR)

    def call(self, name, *arguments):
        if code := getattr(self.library, name)(*arguments):
            raise DriverError(name, code)

    def open_context(self):
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)

    def recover(self):
        """An error is sticky, and would fail every later kernel. Where the driver cannot clear it, they do fail."""
        with contextlib.suppress(AttributeError, DriverError):
            self.call("cuDevicePrimaryCtxReset_v2", self.device)
            self.open_context()

    def attribute(self, which):
        value = c_int()
        self.call("cuDeviceGetAttribute", byref(value), which, self.device)
        return value.value

    def run(self, ptx, entry, grid, block, shared_bytes, buffers, values):
        """Passes a device copy of each buffer, then each value's bytes, and returns what the buffers then hold."""
        # Releasing is unchecked: after a fault it fails too, and the fault is the error to report.
        with contextlib.ExitStack() as cleanup:
            module, function = c_void_p(), c_void_p()
            self.call("cuModuleLoadData", byref(module), c_char_p(ptx.encode()))
            cleanup.callback(self.library.cuModuleUnload, module)
            self.call("cuModuleGetFunction", byref(function), module, c_char_p(entry.encode()))

            pointers = [c_uint64() for _ in buffers]
            for pointer, data in zip(pointers, buffers, strict=True):
                self.call("cuMemAlloc_v2", byref(pointer), c_size_t(len(data)))
                cleanup.callback(self.library.cuMemFree_v2, pointer)
                self.call("cuMemcpyHtoD_v2", pointer, data, c_size_t(len(data)))

            arguments = pointers + [ctypes.create_string_buffer(value, len(value)) for value in values]
            addresses = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
            self.call("cuLaunchKernel", function, *grid, *block, shared_bytes, None, addresses, None)
            self.call("cuCtxSynchronize")
            return [self.download(pointer, len(data)) for pointer, data in zip(pointers, buffers, strict=True)]

    def download(self, pointer, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, pointer, c_size_t(size))
        return data.raw
