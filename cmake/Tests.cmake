# Host tests are added here, and are shown no GPU. Scenarios and GPU tests are added by ListTests.cmake, when ctest runs.
include(GoogleTest)
enable_testing()

set(on_host LABELS host ENVIRONMENT CUDA_VISIBLE_DEVICES=)
set(this_python "RECRASH_BUILD=set:${PROJECT_BINARY_DIR}" "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python")

# `gpu_programs` is all that the GPU tests need. Each entry of GPU_TESTS is a line for ctest to run.
add_custom_target(gpu_programs)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/ListTests.cmake" CONTENT "\
cmake_policy(VERSION 3.24)
set(build [==[${PROJECT_BINARY_DIR}]==])
set(with_cuda [==[${RECRASH_CUDA}]==])
set(require_gpu [==[${RECRASH_REQUIRE_GPU}]==])
set(this_python [==[${this_python}]==])
include([==[${PROJECT_SOURCE_DIR}/cmake/ListTests.cmake]==])
$<JOIN:$<TARGET_PROPERTY:gpu_programs,GPU_TESTS>,\n>
")
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/ListTests.cmake")

# recrash_test(NAME [GPU] SOURCES ... LIBRARIES ... [DISCOVER gtest_discover_tests's options]) adds a GoogleTest suite.
# GPU says that, in a CUDA build, some of its tests have a parameter that starts with cuda.
function(recrash_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg GPU "" "SOURCES;LIBRARIES;DISCOVER")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} deps::gtest)
  target_compile_definitions(${name} PRIVATE "RECRASH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  if(arg_GPU AND RECRASH_CUDA)
    list(APPEND arg_DISCOVER TEST_FILTER "-*/cuda*")
    set_property(TARGET gpu_programs APPEND PROPERTY GPU_TESTS "add_gpu_gtests([==[${PROJECT_BINARY_DIR}/tests/${name}]==])")
    add_dependencies(gpu_programs ${name})
  endif()
  gtest_discover_tests(${name} ${arg_DISCOVER} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600 ${on_host})
endfunction()

# recrash_pytest(GROUP FOLDER f SUITES ... NEEDS ... [GPU_SUITES ... SLOTS n]) adds f/test_SUITE.py as GROUP.SUITE, and
# in a CUDA build its tests that are marked gpu as GROUP.SUITE/cuda.
# A runner that builds from the bundle may lack a Python package that they need. That is a skip, with its reason.
function(recrash_pytest group)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;SLOTS" "SUITES;GPU_SUITES;NEEDS")
  set(pytest "${RECRASH_PYTHON}" -B -m pytest -q -rs -p no:cacheprovider)
  foreach(package IN LISTS arg_NEEDS)
    recrash_python_package(folder ${package})
    if(NOT folder)
      set(pytest sh -c "echo 'skipped: this Python has no ${package}' && exit 77")
    endif()
  endforeach()
  foreach(suite IN LISTS arg_SUITES)
    set(name ${group}.${suite})
    set(command ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}/test_${suite}.py")
    add_test(NAME ${name} COMMAND ${command} -m "not gpu")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ${on_host} ENVIRONMENT_MODIFICATION "${this_python}")
    if(RECRASH_CUDA AND suite IN_LIST arg_GPU_SUITES)
      list(JOIN command "]==] [==[" words)
      set_property(TARGET gpu_programs APPEND PROPERTY GPU_TESTS
                   "add_gpu_pytest(${name}/cuda ${arg_SLOTS} [==[${words}]==] -m gpu)")
    endif()
  endforeach()
endfunction()
