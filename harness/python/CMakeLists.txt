# The package is put together in the build folder's python/, beside the libraries that it loads.
set(package "${PROJECT_BINARY_DIR}/python/recrash")
file(CONFIGURE OUTPUT nothing.cpp CONTENT "") # CMake wants a source besides the linked objects
foreach(variant "" _avx2 _avx512)
  add_library(python_ops${variant} SHARED "${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp")
  target_link_libraries(python_ops${variant} PRIVATE ops_library${variant})
  target_link_options(python_ops${variant} PRIVATE LINKER:--no-undefined)
  set_target_properties(python_ops${variant} PROPERTIES OUTPUT_NAME recrash_ops${variant}
                        LIBRARY_OUTPUT_DIRECTORY "${package}")
  add_dependencies(programs python_ops${variant})
  add_dependencies(gpu_programs python_ops${variant})
endforeach()

file(MAKE_DIRECTORY "${package}")
foreach(name __init__.py _autocast.py _autograd.py _fake.py _library.py bench capture.py)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/recrash/${name}" "${package}/${name}" SYMBOLIC)
endforeach()

file(STRINGS "${TORCH_INCLUDE}/torch/headeronly/version.h" defines REGEX "define TORCH_VERSION_(MAJOR|MINOR) ")
string(REGEX MATCHALL "[0-9]+" numbers "${defines}")
list(JOIN numbers . torch_version)
file(CONFIGURE OUTPUT "${package}/torch_version.txt" CONTENT "${torch_version}\n")

recrash_pytest(Python SUITES torch_library peers manual bench capture FOLDER tests NEEDS pytest torch
  GPU_SUITES torch_library peers capture SLOTS 2)
