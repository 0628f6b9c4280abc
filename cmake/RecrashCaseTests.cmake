# Read by ctest in a project that called recrash_add_cases.
cmake_policy(VERSION 3.24)

# Sets RESULT to 1 or 0. The environment's RECRASH_REQUIRE_GPU, unless it is empty, overrides the CMake variable's VALUE.
# Any value but these is on, so that a misspelling never turns a failure to a skip.
function(recrash_gpu_is_required result value)
  if(NOT "$ENV{RECRASH_REQUIRE_GPU}" STREQUAL "")
    set(value "$ENV{RECRASH_REQUIRE_GPU}")
  endif()
  string(TOLOWER "${value}" value)
  if(value MATCHES "^(0|off|no|false|n)?$")
    set(${result} 0 PARENT_SCOPE)
  else()
    set(${result} 1 PARENT_SCOPE)
  endif()
endfunction()

# Adds, once, the test that runs last and merges the others' runs. Sets RESULT to the folder in which each test of this
# start of ctest is to leave a note, so that no earlier start's run is merged, and no test that died is missed.
function(recrash_dashboard_test result program merged)
  get_property(notes GLOBAL PROPERTY "recrash notes")
  if(NOT notes)
    string(RANDOM LENGTH 12 token)
    set(notes "${merged}/started/${token}")
    set_property(GLOBAL PROPERTY "recrash notes" "${notes}")
    add_test(recrash.Dashboard "${RECRASH_CMAKE}" "-Dprogram=${program}" "-Dnotes=${notes}" "-Dmerged=${merged}"
             -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RecrashDashboard.cmake")
    set_tests_properties(recrash.Dashboard PROPERTIES FIXTURES_CLEANUP recrash LABELS recrash
                         SKIP_REGULAR_EXPRESSION "^-- There is no dashboard")
  endif()
  set(${result} "${notes}" PARENT_SCOPE)
endfunction()

# Adds a test that leaves a note of its name and its RUN's folder, and then becomes the command that follows.
# If ctest is stopped before it merges, an earlier dashboard must not pass for this one's.
function(recrash_noted_test name notes run)
  string(SHA1 note "${name}")
  set(script [[mkdir -p "${0%/*}" && printf '%s\n%s' "$1" "$2" >"$0" && rm -f "$3/run.json" "$3/report.html" && shift 3]])
  add_test("${name}" sh -c "${script} && exec \"$@\"" "${notes}/${note}" "${name}" "${run}" "${RECRASH_MERGED}" ${ARGN})
  set_tests_properties("${name}" PROPERTIES FIXTURES_REQUIRED recrash LABELS recrash)
endfunction()

# Further arguments are options of `replay`.
function(recrash_case_tests program cases only working_directory runs device)
  if(NOT RECRASH_MERGED) # a project that was configured by an earlier release
    set(RECRASH_MERGED "${runs}/..")
    set(RECRASH_CMAKE cmake)
  endif()
  recrash_dashboard_test(notes "${program}" "${RECRASH_MERGED}")
  set(options "")
  recrash_gpu_is_required(required "${RECRASH_REQUIRE_GPU}")
  if(required AND NOT ";${ARGN};" MATCHES ";--device[;=](host|virtual);")
    set(options --require-gpu)
  endif()
  execute_process(COMMAND "${program}" list --json --cases "${cases}" -- ${only} OUTPUT_VARIABLE listing ERROR_QUIET
                  RESULT_VARIABLE failed)
  if(failed) # these tests fail, and say why; the sound cases keep theirs
    if(NOT only STREQUAL "")
      recrash_noted_test("${only}/case.toml" "${notes}" "${notes}" "${program}" list --cases "${cases}" -- "${only}")
      return()
    endif()
    recrash_noted_test(recrash.CasesCanBeListed "${notes}" "${notes}" "${program}" list --cases "${cases}")
    string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${cases}")
    file(GLOB files "${pattern}/*/case.toml")
    foreach(file IN LISTS files)
      string(REGEX REPLACE ".*/([^/]+)/case.toml$" "\\1" case "${file}")
      recrash_case_tests("${program}" "${cases}" "${case}" "${working_directory}" "${runs}" "${device}" ${ARGN})
    endforeach()
    return()
  endif()
  string(JSON count LENGTH "${listing}" cases)
  math(EXPR last_case "${count} - 1")
  foreach(case_index RANGE ${last_case})
    string(JSON case GET "${listing}" cases ${case_index} name)
    string(JSON scenarios GET "${listing}" cases ${case_index} scenarios)
    string(JSON count LENGTH "${scenarios}")
    math(EXPR last "${count} - 1")
    foreach(index RANGE ${last})
      string(JSON scenario GET "${scenarios}" ${index} name)
      string(JSON slow GET "${scenarios}" ${index} slow)
      set(labels recrash)
      if(slow)
        list(APPEND labels slow)
      endif()
      set(name "${case}/${scenario}")
      if(NOT device STREQUAL "")
        string(APPEND name "/${device}")
      endif()
      # The same scenario may be added again, with another implementation.
      get_property(earlier GLOBAL PROPERTY "recrash ${name}")
      set_property(GLOBAL PROPERTY "recrash ${name}" "${earlier}x")
      string(LENGTH "${earlier}x" number)
      if(number GREATER 1)
        string(APPEND name "/${number}")
      endif()
      recrash_noted_test("${name}" "${notes}" "${runs}/${name}" "${program}" replay "${case}/${scenario}"
                         --cases "${cases}" --out "${runs}/${name}" ${ARGN} ${options})
      set_tests_properties("${name}" PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77
                           WORKING_DIRECTORY "${working_directory}")
    endforeach()
  endforeach()
endfunction()
