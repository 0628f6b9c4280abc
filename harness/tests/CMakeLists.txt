set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# The unit tests that each folder has beside its code.
recrash_gathered(unit_tests UNIT_TESTS)
recrash_gathered(mutation_tests MUTATION_TESTS)
recrash_test(harness_test SOURCES ${unit_tests} ${mutation_tests} LIBRARIES fixture_makers recrash_search_command recrash_worker)
target_compile_options(harness_test PRIVATE -O1)
set_target_properties(harness_test PROPERTIES UNITY_BUILD ON)
recrash_gathered(reports FAMILIES)
list(TRANSFORM reports APPEND _ptxas)
add_dependencies(harness_test ${reports})

recrash_test(checked_ops_test SOURCES checked_test_main.cpp ../worker/host_device.cpp
  LIBRARIES ops_tests recrash_checked_ops recrash_host
  DISCOVER TEST_PREFIX Checked. TEST_FILTER "*Properties.*/cpu:HostChecks.*")
target_link_options(checked_ops_test PRIVATE ${host_check_link_flag})
set_target_properties(checked_ops_test PROPERTIES UNITY_BUILD ON)
add_subdirectory(fuzz)

# A plug-in whose one kernel has a defect planted in it.
recrash_host_kernels(planted_host_kernel hostcuda_checked planted.cu)
recrash_plug_in(planted-host sparse host "${PROJECT_BINARY_DIR}/tests/planted" planted_host_kernel)

# A real plug-in, with one line of a fixed op made faulty.
set(sound_source "${PROJECT_SOURCE_DIR}/ops/boxes/kernels.cu")
set(launch "box_overlap<T><<<")
file(READ "${sound_source}" source)
string(REPLACE "${launch}" "const auto held = plant_defect(&iou); ${launch}" source "${source}")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/faulty/next" "#include \"harness/tests/defects.hpp\"\n${source}")
file(COPY_FILE "${CMAKE_CURRENT_BINARY_DIR}/faulty/next" "${CMAKE_CURRENT_BINARY_DIR}/faulty/kernels.cu" ONLY_IF_DIFFERENT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${sound_source}")
recrash_rewrite(faulty "${CMAKE_CURRENT_BINARY_DIR}/faulty" "${CMAKE_CURRENT_BINARY_DIR}/faulty_kernels" faulty kernels.cu)
set_source_files_properties(${faulty} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
recrash_plug_in(faulty-host boxes host "${PROJECT_BINARY_DIR}/tests/faulty" hostcuda_checked boxes_calls_host
  assignment_kernels_host boxes_originals_host)
target_sources(faulty-host PRIVATE ${faulty})

set(suites aten_builder bad_input baseline ci_gpu commands compare ctest dashboard doctor faults fit fit_command gpu_choice hazards jobs
  junit labels layers limits new_case originals own_fixtures planted_faults released_formats repeat run sanitizer
  shards shrink snapshots terminal virtual_hazards workspace)
if(RECRASH_CUDA)
  list(APPEND suites virtual_device)
  recrash_cuda_kernels(planted_cuda_kernel planted.cu)
  recrash_plug_in(planted-cuda sparse cuda "${PROJECT_BINARY_DIR}/tests/planted" planted_cuda_kernel)
  add_dependencies(gpu_programs planted-cuda)
endif()

recrash_pytest(EndToEnd SUITES ${suites} FOLDER . NEEDS h5py pytest GPU_SUITES planted_faults SLOTS 8)
recrash_pytest(EndToEnd SUITES build capture_deaths host_semantics import_capture import_files install many_tensors tutorial
  users_op warm_python own_cases own_family FOLDER . NEEDS h5py pytest torch GPU_SUITES users_op SLOTS 8)
recrash_pytest(EndToEnd SUITES upstream FOLDER . NEEDS h5py pytest torch)
recrash_pytest(EndToEnd SUITES verdicts FOLDER . NEEDS h5py pytest scipy torch)
recrash_pytest(EndToEnd SUITES healthy_peers healthy_training FOLDER . NEEDS h5py mmcv pytest scipy torchvision)
recrash_pytest(EndToEnd SUITES triage triage_detector FOLDER . NEEDS h5py mmcv pytest torchvision)
recrash_pytest(EndToEnd SUITES fit_garpn FOLDER . NEEDS h5py pytest)
recrash_pytest(EndToEnd SUITES build_mmcv FOLDER . NEEDS h5py mmcv pytest torchvision)
set_property(TEST EndToEnd.fit_garpn EndToEnd.build_mmcv APPEND PROPERTY LABELS slow)
