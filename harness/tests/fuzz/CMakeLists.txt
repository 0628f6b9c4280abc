add_library(fuzz_targets OBJECT device_code.cpp targets.cpp ../../worker/python/listener.cpp)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ON)
target_link_libraries(fuzz_targets PUBLIC recrash_import recrash_report recrash_runner recrash_worker hostcuda_rewriter
  deps::lz4 deps::zstd $<TARGET_OBJECTS:virtual_ptx> $<TARGET_OBJECTS:virtual_machine> $<TARGET_OBJECTS:virtual_instructions>)
add_dependencies(fuzz_targets virtual_ptx virtual_machine virtual_instructions)
recrash_test(fuzzed_inputs_test SOURCES inputs_test.cpp LIBRARIES fuzz_targets)
if(RECRASH_FUZZ)
  add_executable(recrash-fuzz entry.cpp)
  target_link_libraries(recrash-fuzz PRIVATE fuzz_targets)
  target_link_options(recrash-fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_entry OBJECT entry.cpp) # so that every build compiles and lints it
endif()
