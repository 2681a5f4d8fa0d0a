cmake_minimum_required(VERSION 3.25)
project(xfuture VERSION 0.1.0 DESCRIPTION "Networking on one cancellable future" LANGUAGES CXX)

option(XFUTURE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(core)

if(XFUTURE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
