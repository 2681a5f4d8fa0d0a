# Outside programs are built without the flags that a sanitizer or another standard library would need.
if(XFUTURE_INSTALL AND XFUTURE_BUILD_PROGRAMS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|-stdlib")
  set(run_package_test
      ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} XFUTURE_BUILD=${PROJECT_BINARY_DIR}
      ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_package.py)
  xfuture_command_test(package.packed COMMAND ${run_package_test} PackedTest TIMEOUT 900)
  xfuture_command_test(package.fetched COMMAND ${run_package_test} FetchedTest TIMEOUT 900)
  set_tests_properties(package.packed package.fetched PROPERTIES COST 100) # the longest start first
endif()

# Never built: it gives the outside programs compile commands, for clang-tidy and for editors.
add_library(xfuture_package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp consumer/service.cpp)
xfuture_configure(xfuture_package_consumer)
target_link_libraries(xfuture_package_consumer PRIVATE xfuture::conf xfuture::websocket)
