add_library(hostcuda_rewriter STATIC rewrite/rewrite.cpp)
add_executable(hostcuda-rewrite rewrite/main.cpp)
target_link_libraries(hostcuda-rewrite PRIVATE hostcuda_rewriter)

set(stand_ins "${CMAKE_CURRENT_BINARY_DIR}/include")
foreach(header cuda.h cuda_runtime_api.h THC/THCAtomics.cuh ATen/cuda/CUDAApplyUtils.cuh)
  recrash_forward_header("${stand_ins}/${header}" cuda_runtime.h)
endforeach()
recrash_forward_header("${stand_ins}/c10/cuda/CUDAGuard.h" ATen/cuda/CUDAContext.h)

# Object libraries, because the scheduler and a back end call each other.
add_library(hostcuda_scheduler OBJECT block.cpp limits.cpp)
target_link_libraries(hostcuda_scheduler PUBLIC deps::fibers)
add_library(hostcuda_fast_backend OBJECT fast_backend.cpp)
target_link_libraries(hostcuda_fast_backend PUBLIC OpenMP::OpenMP_CXX)

# How kernel source is compiled for each back end. The stand-ins come first, ahead of any real CUDA headers.
add_library(hostcuda_fast INTERFACE)
target_include_directories(hostcuda_fast INTERFACE include "${stand_ins}")

# -fwrapv would turn the overflow check off. -g1 is enough to name lines.
set(sanitizers -fsanitize=address,signed-integer-overflow,alignment,float-cast-overflow,integer-divide-by-zero)
add_library(hostcuda_checked INTERFACE)
target_link_libraries(hostcuda_checked INTERFACE hostcuda_fast)
target_compile_definitions(hostcuda_checked INTERFACE HOSTCUDA_CHECKED)
target_compile_options(hostcuda_checked INTERFACE ${sanitizers} -g1 -fno-omit-frame-pointer
  -fno-sanitize-address-use-after-scope --param=asan-use-after-return=0)
add_library(hostcuda_sanitizers INTERFACE)
target_link_options(hostcuda_sanitizers INTERFACE ${sanitizers})

recrash_host_kernels(hostcuda_test_kernels hostcuda_fast launch_test.cu)
target_link_libraries(hostcuda_test_kernels PRIVATE deps::gtest)
recrash_test(hostcuda_test SOURCES rewrite/rewrite_test.cpp
  LIBRARIES hostcuda_rewriter hostcuda_test_kernels hostcuda_scheduler hostcuda_fast_backend)
