# For g++ 12: it can use libraries that another compiler built, and is stopped from defining a coroutine.
cmake_minimum_required(VERSION 3.25)
project(old_gcc LANGUAGES CXX)

find_package(xfuture REQUIRED)

add_executable(consumer ../consumer/main.cpp)
add_executable(hello ../../../examples/hello.cpp)
target_link_libraries(consumer PRIVATE xfuture::http xfuture::graph)
target_link_libraries(hello PRIVATE xfuture::http)

get_target_property(folder xfuture::http INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB_RECURSE headers RELATIVE ${folder} ${folder}/*.hpp)
list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
string(JOIN "" every_include ${headers})
try_compile(compiled SOURCE_FROM_CONTENT coroutine.cpp "${every_include} xf::xfuture<int> f() { co_return 1; }"
            LINK_LIBRARIES xfuture::http NO_CACHE OUTPUT_VARIABLE output)

# One error, so the headers themselves have none.
string(REGEX MATCHALL "error: [^\n;]*" errors "${output}")
if(NOT errors MATCHES "^error: static assertion failed: g\\+\\+ 12 and older[^;]*$")
  message(FATAL_ERROR "a coroutine after every header should give just the static assertion:\n${output}")
endif()
