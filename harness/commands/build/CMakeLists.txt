recrash_library(build_command COLD SOURCES command.cpp module.cpp request.cpp toolchain.cpp unit.cpp USES recrash_base)
recrash_part(build "the build command" recrash_build_command hostcuda-compile recrash_host recrash_host_unchecked)

execute_process(COMMAND "${RECRASH_PYTHON}" -c "import sysconfig; print(sysconfig.get_path('include'))"
                OUTPUT_VARIABLE python_include OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
recrash_python_package(pybind11_package pybind11)
find_path(PYBIND11_INCLUDE pybind11/pybind11.h HINTS "${TORCH_INCLUDE}" "${pybind11_package}/include")
set(libraries "${TORCH_CPU_LIBRARY}" "${torch_libraries}/libc10.so" "${torch_package}/lib/libtorch_python.so")

# Writes what `recrash build` reads. Relative paths start from that file.
function(write_toolchain file stand_ins runtimes)
  set(includes "${stand_ins}" "$<TARGET_PROPERTY:deps::torch,INTERFACE_INCLUDE_DIRECTORIES>" "${python_include}"
    "${PYBIND11_INCLUDE}" "${fmt_INCLUDE}")
  list(APPEND host_check_flags ${host_assembly_flags})
  foreach(words source_flags source_macros cuda_macros check_flags)
    list(JOIN host_${words} [[", "]] ${words})
  endforeach()
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/${file}" CONTENT "{
\"compiler\": \"${CMAKE_CXX_COMPILER}\",
\"ccache\": \"$<$<BOOL:${RECRASH_CCACHE}>:${RECRASH_CCACHE}>\",
\"python\": \"${RECRASH_PYTHON}\",
\"torch\": \"${torch_package}\",
\"includes\": [\"$<JOIN:${includes},\"$<COMMA> \">\"],
\"libraries\": [\"$<JOIN:${libraries},\"$<COMMA> \">\"],
\"source_flags\": [\"${source_flags}\"],
\"source_macros\": [\"${source_macros}\"],
\"cuda_macros\": [\"${cuda_macros}\"],
\"check_flags\": [\"${check_flags}\"],
\"check_link_flag\": \"${host_check_link_flag}\",
\"checked_runtime\": \"${runtimes}/$<TARGET_FILE_NAME:recrash_host>\",
\"unchecked_runtime\": \"${runtimes}/$<TARGET_FILE_NAME:recrash_host_unchecked>\"
}
")
endfunction()
write_toolchain(toolchain.json "$<TARGET_PROPERTY:hostcuda_fast,INTERFACE_INCLUDE_DIRECTORIES>" bin)
write_toolchain(install/toolchain.json emulators/host/include ../../libexec/recrash)

# This target only gives clang-tidy a compile command for the header that binds upstream's functions.
file(CONFIGURE OUTPUT binding.cpp CONTENT "#include \"harness/python/upstream/binding.hpp\"\n")
add_library(binding_for_lint OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/binding.cpp")
target_link_libraries(binding_for_lint PRIVATE deps::torch)
target_include_directories(binding_for_lint SYSTEM PRIVATE ${python_include})
target_include_directories(binding_for_lint PRIVATE "${PROJECT_SOURCE_DIR}")
