xfuture_test(http_access_log_test SOURCES access_log_test.cpp LINK xfuture::http THREADED)
