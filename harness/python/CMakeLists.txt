# The package is put together in the build folder's python/, beside the libraries that it loads.
set(package "${PROJECT_BINARY_DIR}/python/recrash")
file(CONFIGURE OUTPUT nothing.cpp CONTENT "") # CMake wants a source besides the linked objects
foreach(variant "" _avx2 _avx512)
  add_library(python_ops${variant} SHARED "${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp")
  target_link_libraries(python_ops${variant} PRIVATE ops_library${variant})
  target_link_options(python_ops${variant} PRIVATE LINKER:--no-undefined)
  set_target_properties(python_ops${variant} PROPERTIES OUTPUT_NAME recrash_ops${variant}
                        LIBRARY_OUTPUT_DIRECTORY "${package}")
endforeach()
recrash_part(package "the Python package" python_ops python_ops_avx2 python_ops_avx512)
add_dependencies(gpu_programs part-package)

file(GLOB earlier "${package}/*.py" "${package}/_families/*.py")
file(REMOVE "${package}/none" ${earlier})
file(MAKE_DIRECTORY "${package}/_families")
recrash_gathered(families PYTHON)
foreach(file IN LISTS families)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/_families/${name}" SYMBOLIC)
endforeach()
set(own __init__.py _library.py _patching.py _registering.py bench capture.py)
list(TRANSFORM own PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/recrash/")
recrash_gathered(modules PYTHON_MODULES)
foreach(file IN LISTS own modules)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

file(STRINGS "${TORCH_INCLUDE}/torch/headeronly/version.h" defines REGEX "define TORCH_VERSION_(MAJOR|MINOR) ")
string(REGEX MATCHALL "[0-9]+" numbers "${defines}")
list(JOIN numbers . torch_version)
file(CONFIGURE OUTPUT "${package}/torch_version.txt" CONTENT "${torch_version}\n")

recrash_pytest(Python SUITES torch_library peers patch sparse_layers manual bench capture FOLDER tests NEEDS pytest torch
  GPU_SUITES torch_library peers capture SLOTS 2)
