cmake_minimum_required(VERSION 3.24)
project(recrash VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)
include(cmake/Tests.cmake)

add_subdirectory(hostcuda)
add_subdirectory(ops)
add_subdirectory(harness)
include(cmake/Install.cmake)
