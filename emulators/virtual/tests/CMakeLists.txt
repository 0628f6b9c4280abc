recrash_pytest(Virtual SUITES faults libraries mmcv_hazards races unwritten FOLDER . NEEDS pytest)
recrash_pytest(Virtual SUITES exact instructions FOLDER instructions NEEDS numpy pytest GPU_SUITES instructions SLOTS 1)

# Wheels come with no compiled Python, so what they compile is kept, and away from the sources.
set(pytest -m pytest -q -rs -p no:cacheprovider)
set(variables "RECRASH_BUILD=set:${PROJECT_BINARY_DIR}" "PYTHONPYCACHEPREFIX=set:${CMAKE_CURRENT_BINARY_DIR}/pycache"
    "RECRASH_MMCV_SOURCES=set:${RECRASH_MMCV_SOURCES}")
function(add_virtual_test name)
  add_test(NAME Virtual.${name} COMMAND ${ARGN})
  set_tests_properties(Virtual.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS host ENVIRONMENT_MODIFICATION
    "${variables}")
endfunction()

add_virtual_test(pytorch "${RECRASH_PYTHON}" ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/test_pytorch.py")
add_virtual_test(forms recrash run -- "${RECRASH_PYTHON}" ${pytest} -m gpu "${CMAKE_CURRENT_SOURCE_DIR}/instructions")
set_property(TEST Virtual.mmcv_hazards APPEND PROPERTY ENVIRONMENT "RECRASH_MMCV_SOURCES=${RECRASH_MMCV_SOURCES}")
foreach(folder extensions torch wheels)
  add_virtual_test(${folder} sh -c [[
    test -n "$RECRASH_CUDA_PYTHON" || exec sh -c 'echo "skipped: RECRASH_CUDA_PYTHON is not set" && exit 77'
    exec "$0" run --gpus 2 -- "$RECRASH_CUDA_PYTHON" "$@"]]
    $<TARGET_FILE:recrash> ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/${folder}")
endforeach()
