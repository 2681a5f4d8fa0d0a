xfuture_test(websocket_test
  SOURCES every_adapter_test.cpp frame_test.cpp frames.cpp handshake_test.cpp hub_test.cpp memory_test.cpp
          order_test.cpp resource_test.cpp socket_test.cpp topic_reader_test.cpp
  LINK testbed_routes PkgConfig::XFUTURE_ZLIB xfuture_test_allocations THREADED)

if(XFUTURE_BUILD_PROGRAMS)
  xfuture_program(websocket_echo_client echo_client.cpp)
  target_compile_options(websocket_echo_client PRIVATE -O0)
  target_link_libraries(websocket_echo_client PRIVATE xfuture::websocket CLI11::CLI11)
endif()

xfuture_use_python_with(websockets)
xfuture_script_test(websocket.interop test_interop.py EACH_DRIVER)
xfuture_script_test(websocket.browser test_browser.py TIMEOUT 400)
