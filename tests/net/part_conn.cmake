xfuture_test(net_closing_test SOURCES closing_test.cpp LINK xfuture::net THREADED EACH_DRIVER)
