# What `cmake --install` and a wheel hold. The program finds its parts from its own place, so the prefix can be moved.
include(CMakePackageConfigHelpers)

set(programs libexec/recrash)
set(data share/recrash)
set(package lib/recrash/python/recrash)
if(SKBUILD)
  set(package "${SKBUILD_PLATLIB_DIR}/recrash")
endif()

# Libraries stay where the build found them. Pip's copy of PyTorch is gone by then, and the bundle is in the checkout.
get_property(folders GLOBAL PROPERTY RECRASH_LIBRARY_FOLDERS)
if(NOT SKBUILD OR NOT torch_libraries STREQUAL "${torch_package}/lib")
  list(PREPEND folders "${torch_libraries}")
endif()
list(APPEND folders ${CUDAToolkit_LIBRARY_DIR})
list(REMOVE_DUPLICATES folders)
list(FILTER folders EXCLUDE REGEX "^(/usr)?/lib(64|/x86_64-linux-gnu)?$")
if("${RECRASH_BUNDLE}/lib" IN_LIST folders)
  list(REMOVE_ITEM folders "${RECRASH_BUNDLE}/lib")
  list(APPEND folders "$ORIGIN/../../lib/recrash" "$ORIGIN/../.." "$ORIGIN/_prefix/lib/recrash")
  install(DIRECTORY "${RECRASH_BUNDLE}/lib/" DESTINATION lib/recrash)
  install(FILES "${RECRASH_BUNDLE}/CONTENTS.txt" DESTINATION lib/recrash)
endif()

get_property(executables GLOBAL PROPERTY RECRASH_INSTALLED)
set(ops python_ops python_ops_avx2 python_ops_avx512)
set_target_properties(${executables} ${ops} PROPERTIES INSTALL_RPATH "$ORIGIN;${folders}")
install(TARGETS ${executables} DESTINATION ${programs})
list(TRANSFORM folders REPLACE "^\\$ORIGIN" "$ORIGIN/.." OUTPUT_VARIABLE from_below)
set_target_properties(recrash_virtual_gpu PROPERTIES INSTALL_RPATH "${from_below}")
install(TARGETS recrash_virtual_gpu DESTINATION ${programs}/virtual)
install(TARGETS ${ops} DESTINATION "${package}")
install(DIRECTORY harness/python/recrash/ DESTINATION "${package}" PATTERN __pycache__ EXCLUDE)
recrash_gathered(families PYTHON)
install(FILES ${families} DESTINATION "${package}/_families")
recrash_gathered(modules PYTHON_MODULES)
install(FILES ${modules} DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/python/recrash/torch_version.txt" DESTINATION "${package}")

install(DIRECTORY cases docs fixtures upstream DESTINATION ${data} PATTERN __pycache__ EXCLUDE)
install(FILES README.md "${PROJECT_BINARY_DIR}/install/toolchain.json" DESTINATION ${data})
install(DIRECTORY "${PROJECT_BINARY_DIR}/ptxas" DESTINATION ${data} OPTIONAL FILES_MATCHING PATTERN *.txt)
install(DIRECTORY harness/python/steps harness/python/upstream harness/python/worker DESTINATION ${data}/harness/python
        PATTERN __pycache__ EXCLUDE)
install(FILES harness/python/recrash/capture.py DESTINATION ${data}/harness/python/recrash)
install(DIRECTORY ops DESTINATION ${data} FILES_MATCHING REGEX "\\.cuh?$") # for the lines around a fault
install(FILES harness/commands/build/loader.py DESTINATION ${data}/harness/commands/build)
install(DIRECTORY emulators/host/ DESTINATION ${data}/emulators/host FILES_MATCHING REGEX "\\.(h|hpp|cuh)$" PATTERN rewrite EXCLUDE
        PATTERN checks EXCLUDE PATTERN heap EXCLUDE)
install(DIRECTORY "${PROJECT_BINARY_DIR}/emulators/host/include" DESTINATION ${data}/emulators/host)
# ATen's ops for the virtual GPU are compiled when a PyTorch first needs them.
install(DIRECTORY emulators/virtual/aten DESTINATION ${data}/emulators/virtual FILES_MATCHING REGEX "\\.(h|hpp|cpp)$")
install(FILES emulators/virtual/library_work.hpp DESTINATION ${data}/emulators/virtual)
install(CODE "set(checkout [==[${PROJECT_SOURCE_DIR}]==])")
install(CODE [[
  if(EXISTS "${checkout}/.git")
    execute_process(COMMAND git -C "${checkout}" describe --always --dirty --abbrev=40 --exclude=* ERROR_QUIET
                    OUTPUT_FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share/recrash/commit.txt")
  endif()]])

if(SKBUILD)
  file(WRITE "${PROJECT_BINARY_DIR}/install/from-pip" "")
  install(FILES "${PROJECT_BINARY_DIR}/install/from-pip" DESTINATION ${data})
  install(FILES harness/python/recrash_command.py DESTINATION "${SKBUILD_PLATLIB_DIR}")
  return()
endif()

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/install")
file(CREATE_LINK ../${programs}/recrash "${PROJECT_BINARY_DIR}/install/recrash" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/install/recrash" DESTINATION bin)

# Other projects find the package in a prefix, or in the build folder.
function(write_package folder prefix modules package)
  if(RECRASH_AVX2)
    set(variant _avx2)
  endif()
  configure_file(cmake/recrashConfig.cmake.in "${folder}/recrashConfig.cmake" @ONLY)
  write_basic_package_version_file("${folder}/recrashConfigVersion.cmake" COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
endfunction()
write_package("${PROJECT_BINARY_DIR}" . "${PROJECT_SOURCE_DIR}/cmake" python/recrash)
write_package("${PROJECT_BINARY_DIR}/install/cmake" ../../.. [[${CMAKE_CURRENT_LIST_DIR}]] ${package})
install(DIRECTORY "${PROJECT_BINARY_DIR}/install/cmake/" DESTINATION lib/cmake/recrash)
install(FILES cmake/RecrashCases.cmake cmake/RecrashCaseTests.cmake cmake/RecrashDashboard.cmake DESTINATION lib/cmake/recrash)
