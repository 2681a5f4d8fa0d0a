# The conformance suite. A program that links it defines transports(), which transports.hpp declares.
add_library(xfuture_stream_suite OBJECT
  dns_server.cpp ending_suite.cpp helpers.cpp order_suite.cpp relay_suite.cpp transfer_suite.cpp)
xfuture_configure(xfuture_stream_suite)
xfuture_compile_by_folder(xfuture_stream_suite)
target_link_libraries(xfuture_stream_suite PUBLIC xfuture_test_settings xfuture::net)

xfuture_test(net_test
  SOURCES dial_test.cpp listener_test.cpp resolver_test.cpp search_test.cpp serve_and_driver_test.cpp
          socket_order_test.cpp test_network_test.cpp udp_test.cpp
  LINK xfuture_stream_suite xfuture_test_allocations THREADED EACH_DRIVER)
# udp_test.cpp makes the first call find no room, and serve_and_driver_test.cpp has the second make small queues.
target_link_options(net_test PRIVATE LINKER:--wrap=sendto,--wrap=io_uring_queue_init_params)

xfuture_script_test(net_examples test_examples.py EACH_DRIVER)

xfuture_test(kernel_test SOURCES closing_test.cpp dual_stack_test.cpp iowait_test.cpp LINK xfuture::net THREADED EACH_DRIVER)
