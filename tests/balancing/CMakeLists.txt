xfuture_test(balancing_test
  SOURCES choice_test.cpp health_test.cpp relay_test.cpp sub_path_test.cpp ../net/dns_server.cpp ../net/helpers.cpp
  LINK xfuture::http xfuture_test_allocations THREADED)
