# Runs COMMAND and keeps what it prints in REPORT. An nvcc that cannot compile the file, perhaps because
# it is too old, must not stop a build for the host: the model then uses its labelled estimate.
cmake_path(GET REPORT PARENT_PATH folder)
file(MAKE_DIRECTORY "${folder}")
execute_process(COMMAND ${COMMAND} OUTPUT_FILE "${REPORT}" ERROR_FILE "${REPORT}" RESULT_VARIABLE failed)
if(failed)
  string(REPLACE " " "\\ " escaped "${REPORT}")
  file(WRITE "${REPORT}.d" "${escaped}:\n")
  message(WARNING "nvcc failed, so these kernels' local memory will be estimated. See ${REPORT}")
endif()
