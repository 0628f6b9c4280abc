# recrash_family(...) is the whole of a family's CMakeLists.txt. The family has its folder's name.
#
#   REFERENCES        what descriptor.cpp calls, with no LibTorch
#   KERNELS, DRIVERS  the fixed ops' .cu files, and the host code that checks their arguments and launches them
#   ORIGINALS         .cu files of upstream's kernels, or of reconstructions; and NVCC_OPTIONS for them
#   ORIGINAL_CALLERS  more of those, which hold no kernel that is launched
#   UPSTREAM, INCLUDED  files with a launch in them that an original includes: under mmcv/ops/csrc, and in this folder
#   USES              an earlier family, whose fixed ops these call
#   TESTS             GoogleTest suites of the fixed ops
#   MODULES           Python files that become modules of the package
#
# The folder must have descriptor.cpp and mutation_test.cpp, and calls.cpp if it has kernels or originals. It may have
# fixtures.cpp, with FIXTURE_SOURCES; benchmark.cpp; placement_test.cpp; FAMILY.py; and FAMILY_swaps.py.

# Adds files of the current folder to a list that a later folder makes a target of.
function(recrash_gather kind)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" OUTPUT_VARIABLE files)
  set_property(GLOBAL APPEND PROPERTY RECRASH_${kind} ${files})
endfunction()

function(recrash_gathered result kind)
  get_property(items GLOBAL PROPERTY RECRASH_${kind})
  set(${result} ${items} PARENT_SCOPE)
endfunction()

# Defines the macro RECRASH_FAMILIES, for one source file, from a gathered list of names.
function(recrash_list_families source kind)
  recrash_gathered(names ${kind})
  list(TRANSFORM names REPLACE ".+" "RECRASH_FAMILY(\\0)")
  list(JOIN names " " names)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS "RECRASH_FAMILIES=${names}")
endfunction()

# What a worker on DEVICE loads as FOLDER/FAMILY-DEVICE.so. Further arguments are what it links.
# Its symbols are hidden, so that the linker drops those of upstream's functions that nothing calls.
function(recrash_plug_in target family device folder)
  file(CONFIGURE OUTPUT nothing.cpp CONTENT "") # CMake wants a source besides the linked objects
  add_library(${target} MODULE "${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp")
  target_link_libraries(${target} PRIVATE ${ARGN} ${device}_plug_in)
  target_link_options(${target} PRIVATE LINKER:--no-undefined,-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${family}-${device} LIBRARY_OUTPUT_DIRECTORY "${folder}")
endfunction()

# A family's kernels, compiled each way. ops/core's come this way too.
function(recrash_family_kernels)
  foreach(variant "" _avx2 _avx512)
    recrash_host_kernels(${family}_kernels_fast${variant} hostcuda_fast ${ARGN})
    target_compile_options(${family}_kernels_fast${variant} PRIVATE -O3 -fopenmp-simd -fno-math-errno)
  endforeach()
  target_compile_options(${family}_kernels_fast PRIVATE -mno-avx)
  target_compile_options(${family}_kernels_fast_avx2 PRIVATE -mavx2 -mf16c -mfma -ffp-contract=fast)
  target_compile_options(${family}_kernels_fast_avx512 PRIVATE -march=x86-64-v4 -mprefer-vector-width=256 -ffp-contract=fast)
  recrash_host_kernels(${family}_kernels_host hostcuda_checked ${ARGN})
  if(RECRASH_CUDA)
    recrash_cuda_kernels(${family}_kernels_cuda ${ARGN})
  endif()
  set_property(GLOBAL APPEND PROPERTY RECRASH_WITH_KERNELS ${family})
endfunction()

function(recrash_family_originals)
  set(originals ${arg_ORIGINALS} ${arg_ORIGINAL_CALLERS})
  set_source_files_properties(${originals} PROPERTIES COMPILE_OPTIONS "${arg_NVCC_OPTIONS}")
  recrash_checked_originals(${family}_originals_host ${originals})
  if(RECRASH_CUDA)
    recrash_cuda_kernels(${family}_originals_cuda ${originals})
    target_compile_definitions(${family}_originals_cuda PRIVATE MMCV_WITH_CUDA)
    set_property(GLOBAL APPEND PROPERTY RECRASH_CUDA_ORIGINALS ${family}_originals_cuda)
  endif()

  # clang-tidy needs them with their comments and macros, and with no launch left in any file that they include.
  set(mirror "${PROJECT_BINARY_DIR}/ops/for_lint")
  if(arg_UPSTREAM)
    recrash_rewrite(upstream "${RECRASH_MMCV_SOURCES}" "${mirror}/mmcv" mmcv/ops/csrc ${arg_UPSTREAM})
  endif()
  recrash_rewrite(own "${CMAKE_CURRENT_SOURCE_DIR}" "${mirror}/ops/${family}" ops/${family} ${originals} ${arg_INCLUDED})
  add_custom_target(${family}_mirror ALL DEPENDS ${upstream} ${own})
  foreach(kind ORIGINALS ORIGINAL_CALLERS)
    list(TRANSFORM arg_${kind} PREPEND "${mirror}/ops/${family}/" OUTPUT_VARIABLE mirrored)
    set_property(GLOBAL APPEND PROPERTY RECRASH_MIRRORED_${kind} ${mirrored})
  endforeach()
endfunction()

function(recrash_family_plug_in device)
  set(drivers)
  set(linked ${family}_calls_${device})
  foreach(each IN LISTS family arg_USES)
    get_property(own GLOBAL PROPERTY RECRASH_DRIVERS_OF_${each})
    list(APPEND drivers ${own})
    list(APPEND linked $<TARGET_NAME_IF_EXISTS:${each}_kernels_${device}>)
  endforeach()
  add_library(${family}_calls_${device} OBJECT calls.cpp ${drivers})
  target_link_libraries(${family}_calls_${device} PRIVATE $<IF:$<STREQUAL:${device},cuda>,deps::torch_cuda,deps::torch>)
  target_compile_options(${family}_calls_${device} PRIVATE -O1)
  set_target_properties(${family}_calls_${device} PROPERTIES UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
  recrash_plug_in(${family}-${device} ${family} ${device} "${PROJECT_BINARY_DIR}/bin" ${linked}
                  $<TARGET_NAME_IF_EXISTS:${family}_originals_${device}>)
  recrash_install(${family}-${device})
  recrash_part(${family}-${device} "the ${family} ops for the ${device} device" ${family}-${device} ${ARGN})
endfunction()

function(recrash_family)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" ""
    "REFERENCES;KERNELS;DRIVERS;ORIGINALS;NVCC_OPTIONS;ORIGINAL_CALLERS;UPSTREAM;INCLUDED;USES;TESTS;FIXTURE_SOURCES;MODULES")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME family)
  if(arg_UNPARSED_ARGUMENTS OR NOT family MATCHES "^[a-z][a-z0-9_]*$")
    message(FATAL_ERROR "recrash_family takes no ${arg_UNPARSED_ARGUMENTS}, or '${family}' is no lower-case C++ name")
  endif()
  set_property(GLOBAL APPEND PROPERTY RECRASH_FAMILIES ${family})
  recrash_gather(DESCRIPTORS descriptor.cpp)
  recrash_gather(REFERENCES ${arg_REFERENCES})
  recrash_gather(DRIVERS ${arg_DRIVERS})
  recrash_gather(DRIVERS_OF_${family} ${arg_DRIVERS})
  recrash_gather(OP_TESTS ${arg_TESTS})
  recrash_gather(PYTHON_MODULES ${arg_MODULES})
  recrash_gather(MUTATION_TESTS mutation_test.cpp)
  recrash_gather(FIXTURE_MAKERS ${arg_FIXTURE_SOURCES})
  foreach(optional "FIXTURE_MAKERS;fixtures.cpp" "BENCHMARKS;benchmark.cpp" "PLACEMENT_TESTS;placement_test.cpp"
                   "PYTHON;${family}.py" "PYTHON;${family}_swaps.py")
    list(GET optional 1 file)
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
      recrash_gather(${optional})
    endif()
  endforeach()
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/fixtures.cpp")
    set_property(GLOBAL APPEND PROPERTY RECRASH_WITH_FIXTURES ${family})
  endif()

  if(arg_KERNELS)
    recrash_family_kernels(${arg_KERNELS})
  endif()
  if(arg_ORIGINALS)
    recrash_family_originals()
  endif()
  recrash_ptxas_reports(reports ${arg_KERNELS} ${arg_ORIGINALS})
  add_custom_target(${family}_ptxas DEPENDS ${reports})
  if(NOT arg_KERNELS AND NOT arg_ORIGINALS AND NOT arg_DRIVERS) # its originals are all in upstream/packages.toml
    return()
  endif()
  list(TRANSFORM arg_USES APPEND _ptxas OUTPUT_VARIABLE their_reports)
  recrash_family_plug_in(host ${family}_ptxas ${their_reports})
  if(RECRASH_CUDA)
    recrash_family_plug_in(cuda)
    add_dependencies(gpu_programs part-${family}-cuda)
  endif()
endfunction()
