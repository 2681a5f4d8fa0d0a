target_sources(net_test PRIVATE search_test.cpp)
