cmake_minimum_required(VERSION 3.24)
project(recrash VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)
include(cmake/Tests.cmake)
include(cmake/Parts.cmake)
include(cmake/Family.cmake)

# A folder may use only those before it. ci/layers reads this list, and checks every include against it.
set(layers
  harness/base
  harness/events
  emulators/host
  emulators/virtual
  ops
  harness/memory
  harness/model
  harness/fixture
  harness/import
  harness/worker
  harness/runner
  harness/report
  harness/commands
  harness/python
  harness/tests
)
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()
include(cmake/Install.cmake)
