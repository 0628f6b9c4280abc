recrash_family(
  REFERENCES reference.cpp
  KERNELS kernels.cu
  DRIVERS attention.cpp
  ORIGINALS original.cu
  UPSTREAM pytorch/cuda/ms_deform_attn_cuda.cu
  TESTS attention_test.cpp properties_test.cpp)
