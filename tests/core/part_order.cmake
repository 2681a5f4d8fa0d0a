target_sources(sync_test PRIVATE sync_order_test.cpp)
