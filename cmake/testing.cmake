# Builds only the tests that carry the label "threaded".
add_custom_target(xfuture_threaded_tests)

# xfuture_command_test(<name> COMMAND <program> <arguments>... [THREADED] [EACH_DRIVER] [TIMEOUT <seconds>])
# Registers a command, such as a script. <program> is a path, not a target's name.
#   THREADED     also runs under ThreadSanitizer
#   EACH_DRIVER  becomes <name>.uring and <name>.asio; the first is skipped where there is no io_uring.
#                Under a sanitizer that holds only for the layers that know a driver, since the others take long there.
function(xfuture_command_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "THREADED;EACH_DRIVER" "TIMEOUT" "COMMAND")
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND NOT CMAKE_CURRENT_SOURCE_DIR MATCHES "/(core|net|tls)$")
    set(arg_EACH_DRIVER FALSE)
  endif()
  if(arg_EACH_DRIVER)
    set(runs ${name}.uring ${name}.asio)
    add_test(NAME ${name}.uring COMMAND xfuture_if_uring ${arg_COMMAND})
    add_test(NAME ${name}.asio COMMAND ${arg_COMMAND})
    # Not by exit code: Catch2's is the number of failures, which may be any number.
    set_tests_properties(${name}.uring PROPERTIES ENVIRONMENT XFUTURE_DRIVER=uring
                                                  SKIP_REGULAR_EXPRESSION "^if_uring: skipped")
    set_tests_properties(${name}.asio PROPERTIES ENVIRONMENT XFUTURE_DRIVER=asio)
  else()
    set(runs ${name})
    add_test(NAME ${name} COMMAND ${arg_COMMAND})
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 180)
  endif()
  set_tests_properties(${runs} PROPERTIES TIMEOUT ${arg_TIMEOUT})
  if(arg_THREADED)
    set_tests_properties(${runs} PROPERTIES LABELS threaded)
  endif()
endfunction()

# xfuture_test(<name> SOURCES <files>... LINK <targets>... [THREADED] [EACH_DRIVER] [TIMEOUT <seconds>])
# Builds and registers a Catch2 program. The options are those of xfuture_command_test.
function(xfuture_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "THREADED;EACH_DRIVER" "TIMEOUT" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  xfuture_configure(${name})
  xfuture_compile_by_folder(${name})
  target_link_libraries(${name} PRIVATE xfuture_test_main ${arg_LINK})
  target_precompile_headers(${name} REUSE_FROM xfuture_test_headers)
  if(arg_THREADED)
    list(APPEND test_options THREADED)
    add_dependencies(xfuture_threaded_tests ${name})
  endif()
  if(arg_EACH_DRIVER)
    list(APPEND test_options EACH_DRIVER)
    add_dependencies(${name} xfuture_if_uring)
  endif()
  xfuture_command_test(${name} COMMAND $<TARGET_FILE:${name}> TIMEOUT ${arg_TIMEOUT} ${test_options})
endfunction()

# xfuture_script_test(<name> <script> [THREADED] [EACH_DRIVER] [TIMEOUT <seconds>])
# Registers a Python test of the built programs, which may import the modules of tests/support.
function(xfuture_script_test name script)
  if(XFUTURE_BUILD_PROGRAMS)
    xfuture_command_test(${name} ${ARGN}
      COMMAND ${CMAKE_COMMAND} -E env XFUTURE_BIN=${PROJECT_BINARY_DIR}/bin PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support
              ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  endif()
endfunction()
