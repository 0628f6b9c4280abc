include(GoogleTest)
enable_testing()

# A replay on a GPU holds the memory that it is not given, so tests that may use one take turns.
set(gpu_lock "")
if(RECRASH_CUDA)
  set(gpu_lock gpu)
endif()

# recrash_test(NAME SOURCES ... LIBRARIES ...) adds a GoogleTest suite.
function(recrash_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} deps::gtest)
  target_compile_definitions(${name} PRIVATE "RECRASH_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  set(properties TIMEOUT 600)
  if(gpu_lock AND recrash_ops IN_LIST arg_LIBRARIES)
    list(APPEND properties RESOURCE_LOCK ${gpu_lock})
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES ${properties})
endfunction()

configure_file(cmake/Scenarios.cmake.in Scenarios.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/Scenarios.cmake")
