cmake_minimum_required(VERSION 3.25)

include(cmake/compiler.cmake)
xfuture_pick_compiler()
project(xfuture VERSION 0.1.0 DESCRIPTION "Networking on one cancellable future" LANGUAGES CXX)
xfuture_check_compiler()

option(XFUTURE_BUILD_PROGRAMS "Build the tools and the examples" ${PROJECT_IS_TOP_LEVEL})
option(XFUTURE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(XFUTURE_BUILD_BENCH "Build the load generator and the servers that the benchmark compares with" OFF)
option(XFUTURE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(XFUTURE_USE_URING "Build the io_uring driver if liburing is found" ON)
option(XFUTURE_USE_BROTLI "Support the content coding br if libbrotli is found" ON)
option(XFUTURE_USE_ZSTD "Support the content coding zstd if libzstd is found" ON)
option(XFUTURE_USE_REDIS "Build xfuture::redis if hiredis is found" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(core)
add_subdirectory(net)
add_subdirectory(tls)
add_subdirectory(http)
add_subdirectory(websocket)
add_subdirectory(conf)

if(XFUTURE_BUILD_PROGRAMS)
  xfuture_require(CLI11 libcli11-dev)
  add_subdirectory(tools/xfetch)
  add_subdirectory(tools/xfserve)
  add_subdirectory(examples)
endif()

if(XFUTURE_BUILD_PROGRAMS OR XFUTURE_BUILD_TESTS)
  xfuture_require(CLI11 libcli11-dev)
  add_subdirectory(tests/testbed)
endif()

if(XFUTURE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(XFUTURE_BUILD_BENCH)
  add_subdirectory(bench)
endif()

if(XFUTURE_INSTALL)
  include(cmake/package.cmake)
endif()
