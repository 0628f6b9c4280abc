"""Ops on a GPU with a race or an unwritten read, in PTX that gives the lines of a made-up slots.cu."""

import ctypes

import torch

SLOTS = 128
PTX = """
.version 7.0
.target sm_80
.address_size 64
.file 1 "/src/slots.cu"
.entry pass_on(.param .u64 sources, .param .u64 slots, .param .u64 out) {
  .reg .b64 %rd<8>;
  .reg .b32 %r<4>;
  .loc 1 2 1
  ld.param.u64 %rd0, [sources];
  ld.param.u64 %rd1, [slots];
  ld.param.u64 %rd2, [out];
  mov.u32 %r0, %tid.x;
  add.u32 %r1, %r0, 1;
  mad.wide.u32 %rd3, %r0, 4, %rd0;
  ld.global.b32 %r2, [%rd3];
  .loc 1 3 1
  mad.wide.u32 %rd4, %r0, 4, %rd1;
  st.global.b32 [%rd4], %r1;
  BARRIER
  .loc 1 5 1
  mad.wide.u32 %rd5, %r2, 4, %rd1;
  ld.global.b32 %r3, [%rd5];
  .loc 1 6 1
  mad.wide.u32 %rd6, %r0, 4, %rd2;
  st.global.b32 [%rd6], %r3;
}
"""


def pass_on(sources, slots, barrier):
    """Each thread fills its own slot, and then returns the slot that its source names."""
    out = torch.zeros_like(sources)
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuModuleLoadData(ctypes.byref(module), PTX.replace("BARRIER", barrier).encode()) == 0
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"pass_on")
    pointers = [ctypes.c_uint64(tensor.data_ptr()) for tensor in (sources, slots, out)]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, pointers))
    if len(sources) > 0:
        driver.cuLaunchKernel(kernel, 1, 1, 1, len(sources), 1, 1, 0, None, arguments, None)
    return out


def racy(sources):
    return pass_on(sources, sources.new_zeros(SLOTS), "")


def unwritten(sources):
    return pass_on(sources, sources.new_empty(SLOTS), "bar.sync 0;")


def sound(sources):
    return pass_on(sources, sources.new_zeros(SLOTS), "bar.sync 0;")
