xfuture_test(kernel_test SOURCES dual_stack_test.cpp iowait_test.cpp LINK xfuture::net THREADED EACH_DRIVER)
