# References, and the arrays that they work on. No LibTorch.
add_library(recrash_references STATIC common/array.cpp common/shape.cpp
  assignment/reference.cpp attention/reference.cpp boxes/reference.cpp deform_conv/reference.cpp sparse/reference.cpp)
target_link_libraries(recrash_references PRIVATE deps::boost)
set_source_files_properties(sparse/reference.cpp PROPERTIES COMPILE_OPTIONS -O3)

set(kernels assignment/kernels.cu attention/kernels.cu boxes/kernels.cu deform_conv/kernels.cu sparse/kernels.cu)
set(drivers assignment/assignment.cpp attention/attention.cpp boxes/boxes.cpp deform_conv/deform_conv.cpp
  sparse/convolution.cpp sparse/rulebook.cpp)
set(original_kernels attention/original.cu boxes/original.cu deform_conv/original.cu
  sparse/original_spconv1_kernels.cu sparse/original_spconv2.cu)
set(originals ${original_kernels} sparse/original_spconv1.cu)

# What every target shares, and the host code that is the same at full speed and checked.
add_library(ops_support OBJECT common/checks.cpp common/gemm.cpp common/tensor_array.cpp deform_conv/checks.cpp)
target_link_libraries(ops_support PUBLIC deps::torch recrash_references)
add_library(ops_host_drivers OBJECT ${drivers})
target_link_libraries(ops_host_drivers PRIVATE deps::torch)

# recrash_ops is the library: the fixed ops at full speed, for CPU tensors and, in a CUDA build, for CUDA tensors.
recrash_host_kernels(ops_fast_kernels hostcuda_fast ${kernels})
set(library_parts ops_support ops_host_drivers ops_fast_kernels hostcuda_scheduler hostcuda_fast_backend)
if(RECRASH_CUDA)
  recrash_cuda_kernels(ops_cuda_kernels ${kernels})
  add_library(ops_cuda_drivers OBJECT ${drivers})
  target_link_libraries(ops_cuda_drivers PRIVATE deps::torch_cuda)
  list(APPEND library_parts ops_cuda_kernels ops_cuda_drivers)
  recrash_cuda_kernels(ops_cuda_originals ${originals})
  target_compile_definitions(ops_cuda_originals PRIVATE MMCV_WITH_CUDA)
  recrash_object_set(recrash_cuda_ops ops_cuda_kernels ops_cuda_originals ops_cuda_drivers)
endif()
recrash_object_set(recrash_ops ${library_parts})

# The same kernels with every access checked, and the originals. Only the host worker links these.
set(mmcv_mirror "${CMAKE_CURRENT_BINARY_DIR}/mmcv")
file(GLOB_RECURSE mmcv_headers RELATIVE "${RECRASH_MMCV_SOURCES}" "${RECRASH_MMCV_SOURCES}/common/utils/spconv/*"
  "${RECRASH_MMCV_SOURCES}/common/cuda/spconv/indice.cuh" "${RECRASH_MMCV_SOURCES}/common/pytorch_*.hpp"
  "${RECRASH_MMCV_SOURCES}/common/cuda/*deform_*.cuh" "${RECRASH_MMCV_SOURCES}/common/cuda/common_cuda_helper.hpp")
recrash_rewrite(mmcv_rewritten "${RECRASH_MMCV_SOURCES}" "${mmcv_mirror}" mmcv/ops/csrc ${mmcv_headers}
  pytorch/deform_conv.cpp pytorch/modulated_deform_conv.cpp pytorch/spconv_utils.h pytorch/cpu/sparse_indice.cpp
  pytorch/cuda/deform_conv_cuda.cu pytorch/cuda/modulated_deform_conv_cuda.cu pytorch/cuda/ms_deform_attn_cuda.cu
  pytorch/cuda/sparse_indice.cu pytorch/cuda/spconv_ops_cuda.cu)
add_custom_target(mmcv_for_host DEPENDS ${mmcv_rewritten})
list(TRANSFORM mmcv_include_folders PREPEND "${mmcv_mirror}" OUTPUT_VARIABLE mirror_includes)

recrash_host_kernels(ops_checked_kernels hostcuda_checked ${kernels})
recrash_host_kernels(ops_checked_originals hostcuda_checked ${originals})
add_dependencies(ops_checked_originals mmcv_for_host)
target_include_directories(ops_checked_originals SYSTEM PRIVATE ${mirror_includes})
target_compile_definitions(ops_checked_originals PRIVATE MMCV_WITH_CUDA)
recrash_object_set(recrash_checked_ops ops_checked_kernels ops_checked_originals ops_host_drivers)
recrash_ptxas_reports(ptxas_reports ${kernels} ${original_kernels})

recrash_test(ops_test LIBRARIES recrash_ops SOURCES assignment/assignment_test.cpp attention/attention_test.cpp
  boxes/boxes_test.cpp common/array_test.cpp deform_conv/deform_conv_test.cpp sparse/sparse_test.cpp)
set_target_properties(ops_test PROPERTIES UNITY_BUILD ON) # ATen's headers are then read once
if(RECRASH_CUDA)
  target_compile_definitions(ops_test PRIVATE RECRASH_TEST_CUDA)
endif()
recrash_test(reconstruction_test SOURCES boxes/triangle_clipping_test.cpp LIBRARIES recrash_harness hostcuda_fast)
