# The conformance suite. A program that links it defines transports(), which transports.hpp declares.
add_library(xfuture_stream_suite OBJECT ending_suite.cpp helpers.cpp transfer_suite.cpp)
xfuture_configure(xfuture_stream_suite)
target_link_libraries(xfuture_stream_suite PUBLIC xfuture_test_settings xfuture::net)

xfuture_test(net_test
  SOURCES listener_test.cpp serve_and_driver_test.cpp
  LINK xfuture_stream_suite xfuture_test_allocations THREADED EACH_DRIVER)
