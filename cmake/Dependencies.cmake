# Finds each dependency by its files, so that one search serves a conda environment, a pip PyTorch
# and the folder that ci/bundle packs.

set(RECRASH_BUNDLE "${PROJECT_SOURCE_DIR}/bundle" CACHE PATH "What ci/bundle packed; searched after CMAKE_PREFIX_PATH")
if(EXISTS "${RECRASH_BUNDLE}/include")
  list(APPEND CMAKE_PREFIX_PATH "${RECRASH_BUNDLE}")
  link_directories("${RECRASH_BUNDLE}/lib") # for its C++ library, which may be newer than the compiler's
endif()

# recrash_find(NAME HEADER [LIBRARY...]) defines the target deps::NAME.
function(recrash_find name header)
  add_library(deps::${name} INTERFACE IMPORTED)
  if(SKBUILD AND name MATCHES "benchmark|gtest") # a wheel builds no tests
    return()
  endif()
  find_path(${name}_INCLUDE "${header}" PATH_SUFFIXES hdf5/serial)
  if(NOT ${name}_INCLUDE)
    message(FATAL_ERROR "${header} is missing. ci/environment/debian.txt lists the packages that recrash needs.")
  endif()
  target_include_directories(deps::${name} INTERFACE "${${name}_INCLUDE}")
  foreach(library IN LISTS ARGN)
    find_library(${library}_LIBRARY "${library}" PATH_SUFFIXES hdf5/serial REQUIRED)
    target_link_libraries(deps::${name} INTERFACE "${${library}_LIBRARY}")
    cmake_path(GET ${library}_LIBRARY PARENT_PATH folder)
    set_property(GLOBAL APPEND PROPERTY RECRASH_LIBRARY_FOLDERS "${folder}")
    # A linker with a sysroot, such as conda's, seeks our libraries' own dependencies only there and in these.
    add_link_options("LINKER:-rpath-link,${folder}")
  endforeach()
endfunction()

recrash_find(benchmark benchmark/benchmark.h benchmark_main benchmark)
recrash_find(boost boost/context/fiber.hpp)
recrash_find(fibers boost/context/fiber.hpp boost_context)
recrash_find(cli11 CLI/CLI.hpp)
recrash_find(dwarf elfutils/libdw.h dw)
recrash_find(fmt fmt/format.h fmt)
recrash_find(gtest gtest/gtest.h gtest_main gmock gtest)
recrash_find(hdf5 hdf5.h hdf5)
recrash_find(json nlohmann/json.hpp)
recrash_find(lz4 lz4.h lz4)
recrash_find(toml toml++/toml.h)
recrash_find(xml pugixml.hpp pugixml)
recrash_find(zip zip.h zip)
recrash_find(zlib zlib.h z)
recrash_find(zstd zstd.h zstd)

find_package(Threads REQUIRED)
find_program(RECRASH_CCACHE ccache DOC "Caches what is compiled for the host device")

if(SKBUILD)
  set(RECRASH_PYTHON "${Python_EXECUTABLE}" CACHE FILEPATH "The Python that pip builds with" FORCE)
endif()
find_program(RECRASH_PYTHON NAMES python3 python DOC "Runs the end-to-end tests, and may hold PyTorch and mmcv")

# Where a Python package is, found without importing it.
function(recrash_python_package result package)
  execute_process(
    COMMAND "${RECRASH_PYTHON}" -c "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

recrash_python_package(mmcv_package mmcv)
find_path(RECRASH_MMCV_SOURCES pytorch/deform_conv.cpp HINTS "${mmcv_package}/ops/csrc" "${RECRASH_BUNDLE}/mmcv/ops/csrc"
          NO_DEFAULT_PATH REQUIRED DOC "The folder mmcv/ops/csrc of an installed mmcv 2.2.0")

# LibTorch's own CMake package would link its CUDA libraries into the host worker, and wants a GPU to pick architectures.
recrash_python_package(torch_package torch)
find_path(TORCH_INCLUDE ATen/ATen.h HINTS "${torch_package}/include" REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS "${TORCH_INCLUDE}/../lib" "${torch_package}/lib" NO_DEFAULT_PATH REQUIRED)
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_libraries)
add_library(deps::torch INTERFACE IMPORTED)
target_include_directories(deps::torch INTERFACE "${TORCH_INCLUDE}" "${TORCH_INCLUDE}/torch/csrc/api/include")
target_link_libraries(deps::torch INTERFACE "${TORCH_CPU_LIBRARY}" "${torch_libraries}/libc10.so")

# A pip PyTorch has fmt's headers, which come ahead of ours, and no library for them.
if(EXISTS "${TORCH_INCLUDE}/fmt" AND NOT TORCH_INCLUDE STREQUAL fmt_INCLUDE)
  target_compile_definitions(deps::torch INTERFACE FMT_HEADER_ONLY)
endif()

# Our threads must be PyTorch's own, and a pip PyTorch brings its OpenMP with it.
if(EXISTS "${torch_libraries}/libgomp.so.1")
  set(OpenMP_gomp_LIBRARY "${torch_libraries}/libgomp.so.1" CACHE FILEPATH "The OpenMP that PyTorch uses")
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)

# ATen's CUDA headers include those of three libraries that a small toolkit leaves out. A pip PyTorch brings them, in one
# folder for CUDA 13 and in three for CUDA 12. Only these are taken, since the runtime's headers must be nvcc's own.
set(nvcc_shims "${PROJECT_BINARY_DIR}/nvcc-shims")
file(MAKE_DIRECTORY "${nvcc_shims}")
foreach(library cublas cusolver cusparse)
  set(pip "${torch_libraries}/../../nvidia")
  file(GLOB headers "${pip}/cu[0-9]*/include/${library}*.h" "${pip}/${library}/include/${library}*.h")
  file(COPY ${headers} DESTINATION "${nvcc_shims}" NO_SOURCE_PERMISSIONS)
endforeach()

find_program(RECRASH_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(RECRASH_CUDA STREQUAL "AUTO")
  set(RECRASH_CUDA OFF)
  if(RECRASH_NVCC AND EXISTS "${torch_libraries}/libtorch_cuda.so")
    execute_process(COMMAND "${RECRASH_NVCC}" --version OUTPUT_VARIABLE nvcc_says)
    string(REGEX MATCH "release ([0-9]+)" release "${nvcc_says}")
    file(STRINGS "${torch_libraries}/libc10_cuda.so" runtime REGEX "^libcudart\\.so\\.${CMAKE_MATCH_1}$" LIMIT_COUNT 1)
    if(runtime)
      set(RECRASH_CUDA ON)
    else()
      message(WARNING "${RECRASH_NVCC} (${release}) is not for PyTorch's CUDA, so only the host device is built")
    endif()
  endif()
endif()
message(STATUS "LibTorch: ${torch_libraries}; cuda device: ${RECRASH_CUDA}; nvcc: ${RECRASH_NVCC}")

if(RECRASH_CUDA)
  if(NOT EXISTS "${torch_libraries}/libtorch_cuda.so")
    message(FATAL_ERROR "RECRASH_CUDA is ON, but the LibTorch in ${torch_libraries} was built without CUDA")
  endif()
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER "${RECRASH_NVCC}")
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE present ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${present}")
    list(TRANSFORM present REPLACE "\\." "")
    list(REMOVE_DUPLICATES present)
    if(NOT present)
      set(present 80)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES "${present}" CACHE STRING "By default those of the GPUs present, or else 80")
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # one runtime, shared with LibTorch
  enable_language(CUDA)
  if(NOT CMAKE_CUDA20_EXTENSION_COMPILE_OPTION) # CMake learnt nvcc's flag in 3.25.2
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
  endif()
  find_package(CUDAToolkit REQUIRED)
  add_library(deps::torch_cuda INTERFACE IMPORTED)
  # Nothing names a symbol of libtorch_cuda: loading it registers its kernels.
  target_link_libraries(deps::torch_cuda INTERFACE
    "-Wl,--push-state,--no-as-needed" "${torch_libraries}/libtorch_cuda.so" "-Wl,--pop-state"
    "${torch_libraries}/libc10_cuda.so" deps::torch CUDA::cudart)
  target_include_directories(deps::torch_cuda INTERFACE "${nvcc_shims}")
  target_compile_definitions(deps::torch_cuda INTERFACE RECRASH_FOR_CUDA)
endif()
