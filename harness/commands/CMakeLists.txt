# The commands that every user needs.
recrash_library(commands COLD SOURCES capture.cpp doctor.cpp gpus.cpp list.cpp merge.cpp new.cpp new_case.cpp output.cpp
  parts.cpp progress.cpp replay.cpp replay_words.cpp report.cpp run/aten_builder.cpp run/command.cpp
  run/observations.cpp run/users_command.cpp show.cpp values.cpp
  USES recrash_report recrash_runner PRIVATE deps::toml)

# CLI11 takes longer to optimise than it will ever take to run.
add_executable(recrash completion.cpp examples.cpp main.cpp)
target_link_libraries(recrash PRIVATE recrash_commands deps::cli11)
target_compile_options(recrash PRIVATE -O0)
set_target_properties(recrash PROPERTIES UNITY_BUILD ON)
recrash_install(recrash)
add_dependencies(programs recrash)
add_dependencies(gpu_programs recrash)

# The part NAME is the library NAME_command, which the program loads.
recrash_library(import_command COLD SOURCES import.cpp show_capture.cpp USES recrash_commands recrash_import)
recrash_part(import "the import command" recrash_import_command)

recrash_library(search_command COLD SOURCES fit/answer.cpp fit/batch.cpp fit/command.cpp fit/fit.cpp fit/step_answer.cpp
  fit/step_run.cpp fit/step_search.cpp shrink/axes.cpp shrink/command.cpp shrink/cutter.cpp shrink/nearest.cpp
  shrink/search.cpp shrink/shrinker.cpp USES recrash_commands)
recrash_part(search "the fit and shrink commands" recrash_search_command)

recrash_library(triage_command COLD SOURCES triage/account.cpp triage/command.cpp triage/replayer.cpp triage/suspects.cpp
  USES recrash_search_command recrash_import)
recrash_part(triage "the triage command" recrash_triage_command)
add_dependencies(gpu_programs part-import part-search part-triage part-virtual)
recrash_gather(UNIT_TESTS fit/fit_test.cpp fit/step_search_test.cpp shrink/search_test.cpp)

add_subdirectory(build)
