xfuture_test(http_ending_test
  SOURCES half_close_test.cpp shutdown_test.cpp
  LINK http_test_site THREADED EACH_DRIVER)
