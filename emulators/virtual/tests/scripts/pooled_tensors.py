"""A kernel that reads from one of two tensors, which lie side by side in PyTorch's pool. usage: ... CASE"""

import ctypes
import sys

import torch

GATHER = b"""
.version 7.0
.target sm_80
.address_size 64
.entry gather(.param .u64 values, .param .u64 indices, .param .u64 out) {
  .reg .b64 %rd<8>;
  .reg .b32 %r<2>;
  ld.param.u64 %rd0, [values];
  ld.param.u64 %rd1, [indices];
  ld.param.u64 %rd2, [out];
  mov.u32 %r0, %tid.x;
  mad.wide.u32 %rd3, %r0, 8, %rd1;
  ld.global.u64 %rd4, [%rd3];
  mad.lo.s64 %rd5, %rd4, 4, %rd0;
  ld.global.b32 %r1, [%rd5];
  mad.wide.u32 %rd6, %r0, 4, %rd2;
  st.global.b32 [%rd6], %r1;
}
"""


def gather(address, places):
    driver, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), GATHER)
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"gather")
    pointers = [ctypes.c_uint64(each) for each in (address, places.data_ptr(), out.data_ptr())]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, pointers))
    driver.cuLaunchKernel(kernel, 1, 1, 1, len(places), 1, 1, 0, None, arguments, None)  # [launch]
    return out.tolist()


first, second = torch.arange(128.0, device="cuda"), torch.arange(128.0, 256, device="cuda")
assert second.data_ptr() == first.data_ptr() + 512
out, indices = torch.zeros(2, device="cuda"), torch.tensor([[0, 127], [0, 128], [0, -1], [-1, -128]], device="cuda")
print(gather(first.data_ptr(), indices[0]), gather(second.data_ptr(), indices[3]))
if sys.argv[1] == "after":
    gather(first.data_ptr(), indices[1])
elif sys.argv[1] == "before":
    gather(second.data_ptr(), indices[2])
else:
    dangling = second.data_ptr()
    del second
    gather(dangling, indices[0])
