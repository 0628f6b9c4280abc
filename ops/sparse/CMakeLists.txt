recrash_family(
  REFERENCES judges.cpp reference.cpp spconv_log.cpp
  KERNELS convolution_kernels.cu rulebook_kernels.cu
  DRIVERS convolution.cpp pairs.cpp rulebook.cpp
  ORIGINALS originals.cu
  ORIGINAL_CALLERS original_spconv1.cu
  INCLUDED original_spconv1_kernels.cu original_spconv2.cu
  UPSTREAM pytorch/cuda/sparse_indice.cu
  FIXTURE_SOURCES lidar.cpp
  MODULES modules/_sparse_layer.py modules/_sparse_tensor.py modules/spconv.py modules/spconv1.py
  TESTS properties_test.cpp sparse_test.cpp)

recrash_test(lidar_test SOURCES lidar_test.cpp LIBRARIES fixture_makers)
