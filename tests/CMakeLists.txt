find_package(Catch2 REQUIRED)

add_library(xfuture_test_main STATIC support/main.cpp)
xfuture_configure(xfuture_test_main)
target_include_directories(xfuture_test_main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(xfuture_test_main PUBLIC Catch2::Catch2)

# xfuture_test(<name> SOURCES <files>... LINK <targets>... [THREADED] [EACH_DRIVER])
# THREADED tests also run under ThreadSanitizer. EACH_DRIVER tests run once on io_uring and once on Asio.
function(xfuture_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "THREADED;EACH_DRIVER" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  xfuture_configure(${name})
  target_link_libraries(${name} PRIVATE xfuture_test_main ${arg_LINK})
  add_test(NAME ${name} COMMAND ${name})
endfunction()
