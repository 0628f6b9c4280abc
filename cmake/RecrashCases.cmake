# For other projects: find_package(recrash) includes this, or include it yourself.
#
#   recrash_add_cases(FOLDER [IMPL name...] [IMPL_FROM_CASE] [PYTHON python] [DEVICE auto|host|virtual|cuda]
#                     [WORKING_DIRECTORY folder] [OPTIONS option...])
#
# FOLDER is a case, or a folder of cases. Each scenario becomes the test CASE/SCENARIO. docs/own-ops.md has the rest.
# With RECRASH_REQUIRE_GPU on, here or in ctest's environment, an auto or cuda test fails without a real GPU.
cmake_policy(VERSION 3.24)

function(recrash_add_cases folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg IMPL_FROM_CASE "PYTHON;DEVICE;WORKING_DIRECTORY" "IMPL;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "recrash_add_cases: unknown, or lacking a value: ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  get_filename_component(cases "${folder}" ABSOLUTE)
  get_filename_component(working_directory "${arg_WORKING_DIRECTORY}" ABSOLUTE)
  if(NOT IS_DIRECTORY "${cases}")
    message(FATAL_ERROR "recrash_add_cases: ${cases} is not a folder")
  endif()
  set(only "")
  if(EXISTS "${cases}/case.toml")
    get_filename_component(only "${cases}" NAME)
    get_filename_component(cases "${cases}" DIRECTORY)
  endif()
  find_program(RECRASH_PROGRAM recrash PATHS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/.." REQUIRED) # else the launcher

  set(options "")
  list(JOIN arg_IMPL , impls)
  if(impls)
    string(APPEND options " --impl [==[${impls}]==]")
  endif()
  if(arg_IMPL_FROM_CASE)
    string(APPEND options " --impl-from-case")
  endif()
  if(arg_PYTHON)
    string(APPEND options " --python [==[${arg_PYTHON}]==]")
  endif()
  if(arg_DEVICE)
    string(APPEND options " --device [==[${arg_DEVICE}]==]")
  endif()
  foreach(option IN LISTS arg_OPTIONS)
    string(APPEND options " [==[${option}]==]")
  endforeach()

  # The scenarios are listed each time that ctest starts, so a new one needs no configuring.
  string(SHA1 key "${cases}/${only} ${options}")
  set(script "${CMAKE_CURRENT_BINARY_DIR}/recrash/${key}.cmake")
  file(WRITE "${script}" "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RecrashCaseTests.cmake]==])
set(RECRASH_REQUIRE_GPU [==[${RECRASH_REQUIRE_GPU}]==])
set(RECRASH_CMAKE [==[${CMAKE_COMMAND}]==])
set(RECRASH_MERGED [==[${CMAKE_BINARY_DIR}/recrash]==])
recrash_case_tests([==[${RECRASH_PROGRAM}]==] [==[${cases}]==] [==[${only}]==] [==[${working_directory}]==]
                   [==[${CMAKE_CURRENT_BINARY_DIR}/recrash/runs]==] [==[${arg_DEVICE}]==] ${options})\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${script}")
endfunction()
