# The virtual GPU: a stand-in for CUDA's driver and runtime, which interprets PTX. It needs no CUDA toolkit.
function(add_virtual_layer name)
  add_library(virtual_${name} OBJECT ${ARGN})
  target_link_libraries(virtual_${name} PRIVATE deps::json deps::lz4 deps::zstd)
  target_include_directories(virtual_${name} SYSTEM PRIVATE "${fmt_INCLUDE}")
  target_compile_definitions(virtual_${name} PRIVATE FMT_HEADER_ONLY)
  # A register is read as whatever type each instruction says.
  target_compile_options(virtual_${name} PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math
                         $<$<BOOL:${RECRASH_AVX2}>:-mfma -mbmi -mbmi2 -mlzcnt -mprfchw>)
  set_target_properties(virtual_${name} PROPERTIES UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

add_virtual_layer(ptx ptx/body.cpp ptx/contraction.cpp ptx/cubin.cpp ptx/declarations.cpp ptx/fatbin.cpp ptx/module.cpp
                  ptx/tokens.cpp)

set(machine addressing device_memory emitter execute frame_layout linker local_arrays operands origins thread_block
    warp warp_waits)
list(TRANSFORM machine REPLACE ".+" "machine/\\0.cpp")
add_virtual_layer(machine ${machine})

set(instructions asynchronous_copies atomics bits comparisons control conversions device_library float_formats floats integers
    loads_and_stores matrices moves warp_operations)
list(TRANSFORM instructions REPLACE ".+" "machine/instructions/\\0.cpp")
add_virtual_layer(instructions ${instructions})

set(checks bounds diagnosis known_harmless places site_roles sync wraps
    race/access_page race/block_order race/block_races race/check race/conflict race/spare_loads race/vector_clock
    streams/footprint streams/kernel_footprint streams/stream_order
    unwritten/block_memory unwritten/block_taints unwritten/check unwritten/lane_rules unwritten/library_calls
    unwritten/warp_rules unwritten/written_memory)
list(TRANSFORM checks REPLACE ".+" "checks/\\0.cpp")
add_virtual_layer(checks ${checks})

set(runtime aliases blas blas_call blas_refusals checked_work copies devices driver errors host_faults kernel_limits launch libraries log lookup
    memory modules pages registration streams)
list(TRANSFORM runtime REPLACE ".+" "runtime/\\0.cpp")
# It is loaded into other people's programs, so it has its own copy of what it needs from the folders above.
set(shared base/sizes.cpp base/text.cpp events/kernel_names.cpp events/outcome.cpp)
list(TRANSFORM shared PREPEND "${PROJECT_SOURCE_DIR}/harness/")
add_virtual_layer(runtime ${runtime} ${shared})
target_compile_options(virtual_runtime PRIVATE -O1)
add_virtual_layer(products runtime/blas_product.cpp)

if(NOT RECRASH_FUZZ)
  foreach(layer machine instructions checks products)
    target_compile_options(virtual_${layer} PRIVATE -fvect-cost-model=dynamic)
  endforeach()
endif()

# In a folder of its own, where nothing finds it by accident. Its C++ library is its own too, since the program's may
# be older.
add_library(recrash_virtual_gpu SHARED)
target_link_libraries(recrash_virtual_gpu PRIVATE virtual_ptx virtual_machine virtual_instructions virtual_checks
                      virtual_runtime virtual_products deps::lz4 deps::zstd Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(recrash_virtual_gpu PRIVATE -static-libstdc++ -static-libgcc
                    "LINKER:--no-undefined,-Bsymbolic,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/runtime/exports.map")
set_target_properties(recrash_virtual_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin/virtual")
recrash_part(virtual "the virtual GPU" recrash_virtual_gpu)

add_subdirectory(tests)
