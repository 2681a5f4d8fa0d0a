# It forks, which ThreadSanitizer does not follow.
xfuture_test(log_test SOURCES log_test.cpp LINK xfuture::core)
