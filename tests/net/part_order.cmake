target_sources(xfuture_stream_suite PRIVATE order_suite.cpp)
target_sources(net_test PRIVATE socket_order_test.cpp)
