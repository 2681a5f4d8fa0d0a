xfuture_test(loop_test
  SOURCES group_test.cpp time_and_signal_test.cpp
  LINK xfuture::core THREADED EACH_DRIVER)
