target_sources(websocket_test PRIVATE order_test.cpp)
