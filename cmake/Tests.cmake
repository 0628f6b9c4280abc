include(GoogleTest)
enable_testing()

# A replay on a GPU holds the memory that it is not given, so tests that may use one take turns.
set(gpu_lock "")
if(RECRASH_CUDA)
  set(gpu_lock gpu)
endif()

# recrash_test(NAME SOURCES ... LIBRARIES ... [DISCOVER gtest_discover_tests's options]) adds a GoogleTest suite.
function(recrash_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DISCOVER")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} deps::gtest)
  target_compile_definitions(${name} PRIVATE "RECRASH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  set(properties TIMEOUT 600)
  if(gpu_lock AND recrash_ops IN_LIST arg_LIBRARIES)
    list(APPEND properties RESOURCE_LOCK ${gpu_lock})
  endif()
  gtest_discover_tests(${name} ${arg_DISCOVER} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES ${properties})
endfunction()

# recrash_pytest(GROUP FOLDER f SUITES ... NEEDS ...) adds f/test_SUITE.py as GROUP.SUITE.
# A runner that builds from the bundle may lack a Python package that they need. That is a skip, with its reason.
function(recrash_pytest group)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" FOLDER "SUITES;NEEDS")
  set(missing)
  foreach(package IN LISTS arg_NEEDS)
    recrash_python_package(folder ${package})
    if(NOT folder)
      set(missing ${package})
    endif()
  endforeach()
  foreach(suite IN LISTS arg_SUITES)
    set(name ${group}.${suite})
    if(missing)
      add_test(NAME ${name} COMMAND sh -c "echo 'skipped: this Python has no ${missing}'; exit 77")
    else()
      add_test(NAME ${name} COMMAND "${RECRASH_PYTHON}" -B -m pytest -q -rs -p no:cacheprovider
                                    "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}/test_${suite}.py")
    endif()
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK "${gpu_lock}" ENVIRONMENT_MODIFICATION
      "RECRASH_BUILD=set:${PROJECT_BINARY_DIR};PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python")
  endforeach()
endfunction()

configure_file(cmake/Scenarios.cmake.in Scenarios.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/Scenarios.cmake")
