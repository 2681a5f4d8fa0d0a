# Streams and listeners that are written on the public API alone. kinds.cpp holds them to the conformance suite.
xfuture_test(transport_test
  SOURCES asio_stream_test.cpp kinds.cpp own_listener_test.cpp own_stream_test.cpp serving_test.cpp
  LINK xfuture_stream_suite xfuture::websocket OpenSSL::SSL THREADED)
xfuture_use_asio_coroutines(transport_test)

xfuture_script_test(example.own_transport test_example.py)
